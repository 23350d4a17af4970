"""With a bucket, the data folder is only a cache: this keeps the two in step."""

import shutil
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from webapp.files.bucket import Bucket
from webapp.files.inventory import inventory
from webapp.files.models import Removal
from webapp.storage import files_on_disk

# Time enough for a server that was switched off to hear of it.
_REMEMBERED_FOR = timedelta(days=7)
_IN_USE_S = 3600


def carry_out_removals(store: Bucket) -> None:
    for removal in Removal.objects.filter(left_bucket=False).order_by("id"):
        store.remove(Path(settings.MEDIA_ROOT, removal.folder))
        Removal.objects.filter(pk=removal.pk).update(left_bucket=True)


def tidy_cache(store: Bucket) -> None:
    """A file that only this disk has, as from before there was a bucket, goes up first."""
    root = Path(settings.MEDIA_ROOT)
    for folder in Removal.objects.values_list("folder", flat=True):
        shutil.rmtree(root / folder, ignore_errors=True)
    Removal.objects.filter(left_bucket=True, at__lt=timezone.now() - _REMEMBERED_FOR).delete()
    held, cached = store.sizes_under(root), []
    for stored in inventory():
        for path in files_on_disk(root / stored.folder):
            # It may be erased meanwhile.
            with suppress(FileNotFoundError):
                stat = path.stat()
                if held.get(path) != stat.st_size:
                    store.put(path)
                cached.append((stat.st_mtime, stat.st_size, path))
    over = sum(size for _, size, _ in cached) - settings.STORAGE_CACHE_BYTES
    for used_at, size, path in sorted(cached):
        if over > 0 and used_at < time.time() - _IN_USE_S:
            path.unlink(missing_ok=True)
            over -= size
