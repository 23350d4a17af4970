"""Adds photos to a project, and removes them."""

import shutil
from pathlib import Path

from django.db import IntegrityError, transaction

from localization.images import resize
from localization.photos import read_photo
from webapp import limits, storage
from webapp.errors import TooLarge
from webapp.jobs import queue
from webapp.photos.models import COPY_SIDES_PX, Photo
from webapp.pictures import encode
from webapp.projects.models import Project


def add_photo(project: Project, source: Path, name: str) -> tuple[Photo, bool]:
    """Returns the photo and whether it is new. Content tells duplicates; names do not."""
    if source.stat().st_size > limits.PHOTO_BYTES:
        most = limits.PHOTO_BYTES // limits.MIB
        raise TooLarge(f"A photo may have {most} MiB.", "Save a smaller copy.")
    photo = Photo(project=project, name=name, sha256=storage.sha256_of(source))
    twins = project.photos.filter(sha256=photo.sha256)
    if twin := twins.first():
        return twin, False
    try:
        with storage.new_folder(photo.folder):
            _store_files(photo, source)
            with transaction.atomic():
                photo.save()
                queue.enqueue(project, twins)
    except IntegrityError:
        # The same content arrived twice at once, or the project was deleted meanwhile.
        return twins.get(), False
    photo.refresh_from_db()
    return photo, True


def _store_files(photo: Photo, source: Path) -> None:
    read = read_photo(source)
    # Decoding shows up a file that is cut short, which its header does not.
    rgb = read.pixels(max(COPY_SIDES_PX.values()))
    photo.description = read.describe()
    height, width = rgb.shape[:2]
    for size, side_px in COPY_SIDES_PX.items():
        scale = min(1, side_px / max(width, height))
        copy = resize(rgb, max(1, round(width * scale)), max(1, round(height * scale)))
        photo.copy_path(size).write_bytes(encode(copy).content)
    shutil.copyfile(source, photo.original_path)
    storage.flush(photo.original_path)


@transaction.atomic
def remove_photo(photo: Photo) -> None:
    storage.remove_after_commit(photo.folder)
    photo.delete()
