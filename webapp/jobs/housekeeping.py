"""What the server tidies by itself: lapsed deletions, abandoned files, planner statistics."""

import logging
import shutil
import threading
import time
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection

from webapp.datasets import trash
from webapp.datasets.models import TrainingSet
from webapp.maps.models import Map
from webapp.photos.models import Photo
from webapp.storage import UNFINISHED
from webapp.uploads.models import Upload
from webapp.uploads.services import discard_abandoned

log = logging.getLogger(__name__)

EVERY_S = 600
# An import that is alive writes something more often than this.
IDLE_S = 3600


def tidy() -> None:
    trash.erase_lapsed()
    discard_abandoned()
    sweep_unfinished()
    # Without statistics, SQLite cannot tell a filter that keeps ten photos from one that keeps all.
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE photos_photo")


def sweep_unfinished() -> None:
    """Remove what a killed import left. Only marked folders go, whatever the database lacks."""
    models: dict[str, Any] = {
        "photos": Photo,
        "maps": Map,
        "training": TrainingSet,
        "uploads": Upload,
    }
    for kind, model in models.items():
        known = {key.hex for key in model._base_manager.values_list("key", flat=True)}
        for folder in Path(settings.MEDIA_ROOT).glob(f"*/{kind}/*"):
            if folder.name not in known and (folder / UNFINISHED).exists() and _is_idle(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _is_idle(folder: Path) -> bool:
    return all(path.stat().st_mtime < time.time() - IDLE_S for path in folder.rglob("*"))


def keep_tidy(stopping: threading.Event) -> None:
    while True:
        try:
            tidy()
        except (DatabaseError, OSError):
            log.exception("Could not tidy up")
        connection.close()
        if stopping.wait(EVERY_S):
            return
