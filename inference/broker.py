"""The Celery app that server and workers share.

A message says only that there is work. The job table decides who gets what, so a message that is
lost, late or doubled can cost a moment and never a result.
"""

import os
import ssl
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from inference.connections import ca_file
from localization.errors import BadOption

if TYPE_CHECKING:
    from celery import Celery

WORK_TASK = "crossfix.work"
# All that a Redis user needs to be allowed.
KEY_PREFIX = "crossfix:"


def broker_url() -> str | None:
    """Celery reads this variable by itself, ahead of any setting."""
    url = os.environ.get("CELERY_BROKER_URL")
    if url and not url.startswith(("redis://", "rediss://")):
        raise BadOption(
            "CELERY_BROKER_URL does not name a Redis server.",
            "Give rediss://USER:PASSWORD@HOST:PORT/0, or redis:// on a trusted network.",
        )
    return url or None


def broker_name() -> str:
    """Without the password."""
    return urlsplit(broker_url() or "").netloc.rpartition("@")[2]


def celery_app() -> "Celery":
    from celery import Celery

    app = Celery("crossfix", fixups=[], set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        # A busy worker must not take the message that an idle one is waiting for.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "global_keyprefix": KEY_PREFIX,
            # Nothing is gained by redelivering a wake-up, and Redis users then need no scripts.
            "ack_emulation": False,
            "socket_connect_timeout": 5,
            "socket_timeout": 10,
            "socket_keepalive": True,
            "health_check_interval": 10,
        },
    )
    if (broker_url() or "").startswith("rediss://"):
        # Left alone, Celery accepts any certificate.
        app.conf.broker_use_ssl = {
            "ssl_cert_reqs": ssl.CERT_REQUIRED,
            "ssl_check_hostname": True,
            "ssl_ca_certs": ca_file(),
        }
    return app


def check_broker() -> None:
    """Raises BadOption unless Redis takes these credentials, and lets them read a queue."""
    try:
        with celery_app().connection_for_read() as connection:
            connection.ensure_connection(max_retries=0)
            connection.default_channel.queue_declare("cpu")
    except Exception as error:  # Redis's, kombu's and the system's.
        raise BadOption(
            f"Cannot use Redis at {broker_name()}: {str(error).rstrip('.')}.",
            "Check CELERY_BROKER_URL. For a private certificate authority, set CROSSFIX_CA_FILE.",
        ) from error
