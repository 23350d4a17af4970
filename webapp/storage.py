"""Keeps the files under the data folder in step with their rows, and sends them out.

With a bucket, a new folder is `publish`ed before its row is saved, and readers go through `local`.
"""

import asyncio
import os
import shutil
import threading
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError, transaction
from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header

from localization.errors import full_disk
from localization.folders import replacing
from webapp.files.bucket import bucket
from webapp.files.models import Removal
from webapp.limits import MIB

UNFINISHED = ".unfinished"
# Only for URLs whose content never changes.
CACHE_PRIVATELY = {"Cache-Control": "private, max-age=86400, immutable"}
# The tiles of one view would otherwise each fetch their map.
_FETCHING = [threading.Lock() for _ in range(256)]


@contextmanager
def new_folder(folder: Path, marked: bool = True) -> Iterator[None]:
    """Make a folder that is gone again if the block fails, or is swept up after a kill."""
    folder.mkdir(parents=True)
    try:
        if marked:
            (folder / UNFINISHED).touch()
        yield
    except BaseException as error:
        # A commit that was cut off may have gone through. The sweep finds out.
        if not isinstance(error, OperationalError | InterfaceError) or full_disk(error):
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(DatabaseError):
                remove_after_commit(folder)
        raise
    (folder / UNFINISHED).unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Put a file on the disk, so that a power cut cannot leave a row without it."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def publish(folder: Path) -> None:
    if store := bucket():
        marker = folder / UNFINISHED
        # A long upload writes nothing here, and would look abandoned to the sweep.
        still_here = partial(os.utime, marker) if marker.exists() else None
        for path in files_on_disk(folder):
            store.put(path, on_progress=still_here)


def local(path: Path) -> Path:
    """The same path, with the file on this disk."""
    if store := bucket():
        with _FETCHING[hash(path) % len(_FETCHING)]:
            if not path.exists():
                store.get(path, path)
            # The cache keeps what was used last.
            os.utime(path)
    return path


def files_under(folder: Path) -> list[Path]:
    store = bucket()
    return sorted({*files_on_disk(folder), *(store.sizes_under(folder) if store else ())})


def copy_out(path: Path, to: Path) -> None:
    """Without filling the cache."""
    if not path.exists() and (store := bucket()):
        return store.get(path, to)
    with replacing(to) as scratch:
        shutil.copyfile(path, scratch)


def link(source: Path, target: Path) -> None:
    """A hard link takes no space, and keeps the file when its source is erased."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:  # exFAT and some network shares have no hard links.
        shutil.copyfile(source, target)


def remove_after_commit(folder: Path) -> None:
    if bucket():
        Removal.objects.create(folder=folder.relative_to(settings.MEDIA_ROOT).as_posix())
    transaction.on_commit(lambda: shutil.rmtree(folder, ignore_errors=True))


def send_file(path: Path, content_type: str, save_as: str | None = None) -> StreamingHttpResponse:
    """Under ASGI, FileResponse would hold the whole file in memory."""
    try:
        size = local(path).stat().st_size
    except FileNotFoundError:
        raise Http404 from None
    response = send_stream(blocks_of(path), content_type, save_as)
    response["Content-Length"] = str(size)
    return response


def send_stream(
    blocks: Iterable[bytes], content_type: str, save_as: str | None = None
) -> StreamingHttpResponse:
    """The blocks are made in other threads, so making them must not touch the database."""
    headers = {"Cache-Control": "private, no-cache"}
    if save_as is not None:
        headers["Content-Disposition"] = content_disposition_header(True, save_as) or "attachment"
    return StreamingHttpResponse(_pulled(iter(blocks)), content_type=content_type, headers=headers)


def files_on_disk(folder: Path) -> Iterator[Path]:
    # Unlike rglob, this goes on when a folder is erased under it.
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".partial-")]
        yield from (Path(parent, name) for name in names if name != UNFINISHED)


def blocks_of(path: Path) -> Iterator[bytes]:
    with local(path).open("rb") as file:
        while block := file.read(MIB):
            yield block


async def _pulled(blocks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (block := await asyncio.to_thread(next, blocks, None)) is not None:
        yield block
