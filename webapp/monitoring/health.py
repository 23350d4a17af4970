"""The services that the server depends on, each tried for real."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.db import connection

from inference import broker
from webapp.files.bucket import bucket


def services() -> dict[str, Callable[[], object]]:
    """Each raises if its service does not work."""
    return {"database": _query, "storage": _store} | (
        {"broker": broker.check_broker} if broker.broker_url() else {}
    )


def readiness() -> dict[str, bool]:
    found = {}
    for name, attempt in services().items():
        try:
            attempt()
            found[name] = True
        except Exception:  # Anyone may ask, so the cause is for `crossfix doctor` to give.
            found[name] = False
    return found


def _query() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM projects_project LIMIT 1")


def _store() -> None:
    with tempfile.TemporaryFile(dir=settings.MEDIA_ROOT, buffering=0) as file:
        file.write(b"ready")
    if store := bucket():
        store.sizes_under(Path(settings.MEDIA_ROOT, "none"))
