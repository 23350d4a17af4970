import base64
import secrets
from typing import Any

from django.db.models import Count, Q
from django.shortcuts import get_object_or_404
from django.utils import timezone
from rest_framework import serializers
from rest_framework.response import Response

from webapp import bells, limits
from webapp.errors import Conflict
from webapp.paging import Paged, page_of
from webapp.projects.models import Can, Project
from webapp.routing import SERVER_ADMIN, Call, created, endpoint
from webapp.shapes import Listed, Shape
from webapp.webhooks import addresses, events
from webapp.webhooks.models import EVENTS, AllowedOrigin, Delivery, Webhook

_FAILED = Q(due_at=None, delivered_at=None)


class NewWebhook(Shape):
    url = serializers.CharField(max_length=1000)
    events = Listed(child=serializers.ChoiceField(EVENTS), min_length=1, default=list(EVENTS))


class NewOrigin(Shape):
    origin = serializers.CharField(max_length=1000)


class Deliveries(Paged):
    limit = serializers.IntegerField(min_value=0, max_value=500, default=100)


@endpoint("GET", Can.MANAGE)
def list_webhooks(call: Call) -> dict[str, Any]:
    return {"webhooks": webhooks_json(call.project)}


@endpoint("POST", Can.MANAGE, NewWebhook)
def add_webhook(call: Call) -> Response:
    addresses.require_allowed(call.data["url"])
    if call.project.webhooks.count() >= limits.WEBHOOKS:
        raise Conflict(f"A project may have {limits.WEBHOOKS} webhooks.", "Remove one.")
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    webhook = call.project.webhooks.create(
        user=call.user, url=call.data["url"], events=sorted(set(call.data["events"])), secret=secret
    )
    call.record("added a webhook", str(webhook))
    return created(_webhook_json(webhook) | {"secret": secret})


@endpoint("DELETE", Can.MANAGE)
def remove_webhook(call: Call, webhook_id: int) -> None:
    webhook = _webhook_for(call, webhook_id)
    call.record("removed a webhook", str(webhook))
    webhook.delete()


@endpoint("POST", Can.MANAGE)
def ping_webhook(call: Call, webhook_id: int) -> None:
    events.ping(_webhook_for(call, webhook_id))


@endpoint("POST", Can.MANAGE)
def retry_deliveries(call: Call, webhook_id: int) -> dict[str, Any]:
    undelivered = _webhook_for(call, webhook_id).deliveries.filter(delivered_at=None)
    bells.ring(bells.WEBHOOKS)
    return {"queued": undelivered.exclude(problem="").update(due_at=timezone.now(), tries=0)}


@endpoint("GET", Can.MANAGE, Deliveries)
def list_deliveries(call: Call, webhook_id: int) -> dict[str, Any]:
    rows = _webhook_for(call, webhook_id).deliveries.defer("body").order_by("-id")
    return {
        "deliveries": list(map(_delivery_json, page_of(rows, call.data))),
        "total": rows.count(),
    }


@endpoint("GET", SERVER_ADMIN)
def list_origins(call: Call) -> dict[str, Any]:
    return {"origins": list(AllowedOrigin.objects.order_by("origin").values("id", "origin"))}


@endpoint("POST", SERVER_ADMIN, NewOrigin)
def allow_origin(call: Call) -> Response:
    row, _ = AllowedOrigin.objects.get_or_create(origin=addresses.origin_of(call.data["origin"]))
    call.record("allowed webhooks to", row.origin)
    return created({"id": row.pk, "origin": row.origin})


@endpoint("DELETE", SERVER_ADMIN)
def forbid_origin(call: Call, origin_id: int) -> None:
    row = get_object_or_404(AllowedOrigin, pk=origin_id)
    call.record("stopped webhooks to", row.origin)
    row.delete()


def webhooks_json(project: Project) -> list[dict[str, Any]]:
    return list(map(_webhook_json, project.webhooks.order_by("id")))


def _webhook_json(webhook: Webhook) -> dict[str, Any]:
    counts = webhook.deliveries.aggregate(
        delivered=Count("delivered_at"), pending=Count("due_at"), failed=Count("id", filter=_FAILED)
    )
    last = webhook.deliveries.exclude(problem="").order_by("-id").first()
    fields = {name: getattr(webhook, name) for name in ("id", "url", "events", "created_at")}
    return fields | counts | {"problem": last and last.problem}


def _delivery_json(delivery: Delivery) -> dict[str, Any]:
    fields = ("event", "state", "tries", "created_at", "due_at", "delivered_at")
    return {
        "id": f"msg_{delivery.key.hex}",
        **{name: getattr(delivery, name) for name in fields},
        "problem": delivery.problem or None,
    }


def _webhook_for(call: Call, webhook_id: int) -> Webhook:
    return get_object_or_404(call.project.webhooks, pk=webhook_id)
