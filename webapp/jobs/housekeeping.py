"""What the server tidies by itself: lapsed deletions, abandoned uploads, planner statistics."""

import logging
import threading

from django.db import DatabaseError, connection

from webapp.datasets import trash
from webapp.uploads.services import discard_abandoned

log = logging.getLogger(__name__)

EVERY_S = 600


def tidy() -> None:
    trash.erase_lapsed()
    discard_abandoned()
    # Without statistics, SQLite cannot tell a filter that keeps ten photos from one that keeps all.
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE photos_photo")


def keep_tidy(stopping: threading.Event) -> None:
    while True:
        try:
            tidy()
        except (DatabaseError, OSError):
            log.exception("Could not tidy up")
        connection.close()
        if stopping.wait(EVERY_S):
            return
