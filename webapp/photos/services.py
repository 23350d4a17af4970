"""Adds photos to a project."""

import shutil
from pathlib import Path

from django.db import IntegrityError, transaction

from localization.errors import BadPhoto
from localization.folders import sha256_of
from localization.images import resize
from localization.photos import check_size, read_photo
from webapp import locks, storage
from webapp.jobs import queue
from webapp.photos import standing
from webapp.photos.models import COPY_SIDES_PX, Batch, Photo, sort_name
from webapp.pictures import encode


def add_photo(batch: Batch, source: Path, name: str) -> tuple[Photo, bool]:
    """Returns the photo and whether it is new. Content tells duplicates; names do not."""
    project, size = batch.project, source.stat().st_size
    check_size(size)
    try:
        sha256 = sha256_of(source)
    except PermissionError as error:
        raise BadPhoto("The file may not be read.", "Check its permissions.") from error
    twins = Photo.everything.filter(project=project, sha256=sha256)
    twin = twins.first()
    if twin is not None and twin.deletion_id is None:
        return twin, False
    # A deleted photo comes back with its decisions.
    photo = twin or Photo(project=project, sha256=sha256, size=size)
    photo.batch, photo.name, photo.sort_name, photo.deletion = batch, name, sort_name(name), None
    try:
        if twin is None:
            with storage.new_folder(photo.folder):
                _store_files(photo, source)
                _enter(photo)
        else:
            _enter(photo, update_fields=["batch", "name", "sort_name", "deletion"])
    except IntegrityError:
        # The same content arrived twice at once, or the project was erased meanwhile.
        return twins.get(), False
    return project.photos.get(pk=photo.pk), True


@transaction.atomic
def _enter(photo: Photo, update_fields: list[str] | None = None) -> None:
    locks.project(photo.project_id)
    # It may have been deleted during a slow upload.
    Batch.objects.get(pk=photo.batch_id, project__deletion=None)
    photo.save(update_fields=update_fields)
    standing.place_tags(photo.project, [photo.pk])
    queue.resume(photo.project, [photo.pk])


def _store_files(photo: Photo, source: Path) -> None:
    read = read_photo(source)
    # Decoding shows up a file that is cut short, which its header does not.
    rgb = read.pixels(max(COPY_SIDES_PX.values()))
    photo.description = read.describe()
    photo.device, photo.taken_s = read.device, read.tags.taken_s
    height, width = rgb.shape[:2]
    for size, side_px in COPY_SIDES_PX.items():
        scale = min(1, side_px / max(width, height))
        copy = resize(rgb, max(1, round(width * scale)), max(1, round(height * scale)))
        photo.copy_path(size).write_bytes(encode(copy).content)
    shutil.copyfile(source, photo.original_path)
    storage.flush(photo.original_path)
    storage.publish(photo.folder)
