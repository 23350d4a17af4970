"""Takes files into a batch, and accounts for every one."""

import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import Count, QuerySet

from localization.archives import Member, open_archive
from localization.errors import BadPhoto
from localization.photos import check_size, why_skipped
from webapp import locks
from webapp.limits import NAME_CHARS
from webapp.photos.models import Batch, Entry, Outcome, Photo
from webapp.photos.services import add_photo

Line = dict[str, Any]
_NOT_ARRIVED = "It has not arrived. Drop it again."
# Short enough for any proxy, and for progress to show.
_UNPACK_S = 2.0


def offer(batch: Batch, name: str, size: int, sha256: str | None = None) -> Line:
    """Settle a file without its content, or say what is needed: its `sha256` or the `file`."""
    if line := refusal(batch, name, size):
        return line
    # Sizes rarely agree by chance, so a first upload hashes next to nothing in the browser.
    alike = batch.project.photos.filter(size=size)
    if sha256 and (twin := alike.filter(sha256=sha256).first()):
        return _note_photo(batch, name, twin, is_new=False)
    if not batch.entries.filter(name=name, size=size).exists():
        _note(batch, name, size, Outcome.FAILED, _NOT_ARRIVED)
    return {"name": name, "needs": "sha256" if not sha256 and alike.exists() else "file"}


def receive(batch: Batch, source: Path, name: str) -> tuple[Photo, Line]:
    try:
        photo, is_new = add_photo(batch, source, name)
    except BadPhoto as error:
        _note(batch, name, source.stat().st_size, Outcome.FAILED, str(error))
        raise
    return photo, _note_photo(batch, name, photo, is_new)


def unpack(batch: Batch, archive: Path, start: int) -> tuple[list[Line], int]:
    """The lines of the next few files in a zip, and how many it holds."""
    lines: list[Line] = []
    with open_archive(archive) as members:
        deadline = time.monotonic() + _UNPACK_S
        for member in members[start:]:
            lines.append(_unpack_one(batch, member, archive.with_name(uuid.uuid4().hex)))
            if time.monotonic() > deadline:
                break
    return lines, len(members)


def unpack_all(batch: Batch, archive: Path, name: str, scratch: Path) -> None:
    try:
        with open_archive(archive) as members:
            for member in members:
                _unpack_one(batch, member, scratch)
    except BadPhoto as error:
        _note(batch, name, archive.stat().st_size, Outcome.FAILED, str(error))


def summaries(batches: Iterable[Batch]) -> list[dict[str, Any]]:
    batches = list(batches)
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    entries = Entry.objects.filter(batch__in=batches).values_list("batch", "outcome")
    for batch_id, outcome, count in entries.annotate(Count("id")):
        counts[batch_id][outcome] = count
    return [
        {
            "id": batch.pk,
            "name": batch.name,
            "created_at": batch.created_at,
            "files": counts[batch.pk].total(),
            **{outcome: counts[batch.pk][outcome] for outcome in Outcome.values},
        }
        for batch in batches
    ]


def exceptions(batch: Batch) -> QuerySet[Entry]:
    """The files that were not accepted."""
    return batch.entries.exclude(outcome=Outcome.ACCEPTED).order_by("outcome", "name")


def _unpack_one(batch: Batch, member: Member, scratch: Path) -> Line:
    name = "".join(filter(str.isprintable, member.name))[-NAME_CHARS:]
    if line := refusal(batch, name, member.size):
        return line
    try:
        member.save(scratch)
        return receive(batch, scratch, name)[1]
    except BadPhoto as error:
        return _note(batch, name, member.size, Outcome.FAILED, str(error))
    finally:
        scratch.unlink(missing_ok=True)


def refusal(batch: Batch, name: str, size: int) -> Line | None:
    if reason := why_skipped(name):
        return _note(batch, name, size, Outcome.SKIPPED, reason)
    try:
        check_size(size)
    except BadPhoto as error:
        return _note(batch, name, size, Outcome.FAILED, str(error))
    return None


@transaction.atomic
def _note_photo(batch: Batch, name: str, photo: Photo, is_new: bool) -> Line:
    """A file that is dropped again stays accepted on the batch's receipt."""
    locks.project(batch.project_id)
    line = {"outcome": Outcome.ACCEPTED, "reason": ""}
    if not is_new:
        line = {"outcome": Outcome.DUPLICATE, "reason": f"It is already here as {photo.name}."}
    batch.entries.filter(name=name, size=photo.size, sha256="").delete()
    enter = batch.entries.update_or_create if is_new else batch.entries.get_or_create
    enter(name=name, size=photo.size, sha256=photo.sha256, defaults=line)
    return {"name": name, **line, "off_map": photo.off_map}


@transaction.atomic
def _note(batch: Batch, name: str, size: int, outcome: Outcome, reason: str) -> Line:
    locks.project(batch.project_id)
    line = {"outcome": outcome, "reason": reason}
    batch.entries.update_or_create(name=name, size=size, sha256="", defaults=line)
    return {"name": name, **line}
