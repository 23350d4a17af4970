"""Sends what is due, signed as standardwebhooks.com describes, and tries again if need be."""

import logging
import threading
from datetime import timedelta

import httpx
import standardwebhooks
from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from inference.version import VERSION
from localization.errors import CrossfixError
from webapp.webhooks.addresses import require_allowed
from webapp.webhooks.models import Delivery, Webhook

log = logging.getLogger(__name__)

# About a day and a half in all.
PAUSES_S = (5, 30, 300, 1800, 7200, 18_000, 36_000, 72_000)
_TIMEOUT_S = 10
# Another server takes a delivery over once its sender has been silent for this long.
_HELD_FOR = timedelta(seconds=60)
_KEPT_FOR = timedelta(days=7)
_AT_ONCE = 8


class Sender:
    """One thread for each webhook with something due, so a slow receiver delays only itself."""

    def __init__(self) -> None:
        self._threads: dict[int, threading.Thread] = {}

    def start_due(self) -> None:
        self._threads = {pk: each for pk, each in self._threads.items() if each.is_alive()}
        waiting = Webhook.objects.filter(Exists(_due().filter(webhook=OuterRef("pk"))))
        free = waiting.exclude(pk__in=self._threads).order_by("?")
        for webhook in free[: _AT_ONCE - len(self._threads)]:
            self._threads[webhook.pk] = threading.Thread(target=_run, args=[webhook], daemon=True)
            self._threads[webhook.pk].start()


def send_due(webhook: Webhook) -> None:
    """Stops at the first failure, so that a receiver that is down is not flooded."""
    # No redirect is followed, since it could lead to an address that nobody allowed.
    with httpx.Client(timeout=_TIMEOUT_S, follow_redirects=False) as client:
        while delivery := _due().filter(webhook=webhook).order_by("due_at", "id").first():
            row = Delivery.objects.filter(pk=delivery.pk)
            if not row.filter(due_at=delivery.due_at).update(due_at=timezone.now() + _HELD_FOR):
                continue
            problem, tries, now = _post(client, webhook, delivery), delivery.tries, timezone.now()
            if not problem:
                row.update(tries=tries + 1, due_at=None, delivered_at=now, problem="")
                continue
            again = now + timedelta(seconds=PAUSES_S[tries]) if tries < len(PAUSES_S) else None
            row.update(tries=tries + 1, due_at=again, problem=problem[:300])
            return


def forget_old() -> None:
    Delivery.objects.filter(due_at=None, created_at__lt=timezone.now() - _KEPT_FOR).delete()


def _due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__lte=timezone.now(), webhook__project__deletion=None)


def _run(webhook: Webhook) -> None:
    try:
        send_due(webhook)
    except Exception:
        log.exception("Sending to the webhook %s failed", webhook.pk)
    finally:
        connection.close()


def _post(client: httpx.Client, webhook: Webhook, delivery: Delivery) -> str:
    """What went wrong, or nothing."""
    name, now = f"msg_{delivery.key.hex}", timezone.now()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"Crossfix/{VERSION}",
        "webhook-id": name,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(
            name, now, delivery.body
        ),
    }
    try:
        require_allowed(webhook.url)
        # The reply's body is never read, however long it is.
        with client.stream("POST", webhook.url, content=delivery.body, headers=headers) as reply:
            return "" if reply.is_success else f"It answered {reply.status_code}."
    except CrossfixError as error:
        return error.message
    except (httpx.HTTPError, UnicodeError) as error:
        return f"It could not be reached: {error or type(error).__name__}"
