"""Receives a file in chunks, so that no request has to hold a whole one."""

import shutil
from datetime import timedelta
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from webapp import limits, storage
from webapp.accounts.models import User
from webapp.errors import BadRequest, Conflict, TooLarge
from webapp.projects.models import Project
from webapp.uploads.models import Upload

ABANDONED_AFTER = timedelta(days=1)


def begin(project: Project, user: User, name: str, size: int, fingerprint: str) -> Upload:
    if size > limits.UPLOAD_BYTES:
        most = limits.UPLOAD_BYTES // 2**30
        raise TooLarge(f"A map or a zip may have {most} GiB.", "Crop the map, or split the zip.")
    fields = {"user": user, "name": name, "size": size, "fingerprint": fingerprint}
    if fingerprint and (earlier := project.uploads.filter(**fields).first()):
        return earlier
    upload = Upload(project=project, **fields)
    with storage.new_folder(upload.folder):
        if shutil.disk_usage(upload.folder).free < size:
            raise TooLarge("The server has no room for this file.", "Free some space on it.")
        upload.path.touch()
        upload.save()
    return upload


def write_chunk(upload: Upload, offset: int, chunk: bytes) -> None:
    """A chunk may be sent again, as after a lost reply."""
    if offset > upload.received:
        raise Conflict("A chunk is missing.", f"Go on from byte {upload.received}.")
    if offset + len(chunk) > upload.size:
        raise BadRequest("The file is larger than stated.", "Begin the upload again.")
    upload.folder.mkdir(parents=True, exist_ok=True)
    upload.path.touch()
    with upload.path.open("r+b") as file:
        file.seek(offset)
        file.write(chunk)
    upload.save(update_fields=["touched_at"])


def whole(upload: Upload) -> Path:
    if upload.received < upload.size:
        raise Conflict("The file has not all arrived.", f"Go on from byte {upload.received}.")
    upload.save(update_fields=["touched_at"])
    return upload.path


@transaction.atomic
def discard(upload: Upload) -> None:
    storage.remove_after_commit(upload.folder)
    upload.delete()


def discard_abandoned() -> None:
    for old in Upload.objects.filter(touched_at__lt=timezone.now() - ABANDONED_AFTER):
        discard(old)
