"""Keeps the files under the data folder in step with their rows, and sends them out."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import transaction
from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header

from webapp.limits import MIB

UNFINISHED = ".unfinished"
# Only for URLs whose content never changes.
CACHE_PRIVATELY = {"Cache-Control": "private, max-age=86400, immutable"}


@contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """Make a folder that is gone again if the block fails, or is swept up after a kill."""
    folder.mkdir(parents=True)
    try:
        (folder / UNFINISHED).touch()
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / UNFINISHED).unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Put a file on the disk, so that a power cut cannot leave a row without it."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def remove_after_commit(folder: Path) -> None:
    transaction.on_commit(lambda: shutil.rmtree(folder, ignore_errors=True))


def send_file(path: Path, content_type: str, save_as: str | None = None) -> StreamingHttpResponse:
    """Under ASGI, FileResponse would hold the whole file in memory."""
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        raise Http404 from None
    response = send_stream(_blocks(path), content_type, save_as)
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


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(MIB):
            yield block


async def _pulled(blocks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (block := await asyncio.to_thread(next, blocks, None)) is not None:
        yield block
