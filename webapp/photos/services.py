"""Adds photos and scans to a project: first their files, and then under its lock their rows."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from localization import photos
from localization.errors import BadPhoto
from localization.folders import sha256_of
from localization.images import resize
from localization.scans import files as scans
from localization.scans.files import is_scan, scan_suffix
from localization.scans.reading import read_scan
from webapp import storage
from webapp.jobs import queue
from webapp.maps.models import current_map
from webapp.photos import overrides, standing
from webapp.photos.models import COPY_SIDES_PX, Batch, Photo, Scan, sort_name
from webapp.photos.top_views import draw_scan
from webapp.pictures import encode
from webapp.projects.models import Project


def check_size(name: str, size: int) -> None:
    (scans.check_size if is_scan(name) else photos.check_size)(size)


@contextmanager
def stored(project: Project, source: Path, name: str) -> Iterator[Photo | Scan]:
    """The row that has this content, or else a new one for `enter_photo` or `enter_scan`."""
    size = source.stat().st_size
    check_size(name, size)
    try:
        sha256 = sha256_of(source)
    except PermissionError as error:
        raise BadPhoto("The file may not be read.", "Check its permissions.") from error
    table = Scan if is_scan(name) else Photo
    if twin := table._base_manager.filter(project=project, sha256=sha256).first():
        yield twin
        return
    row = table(project=project, name=name, sha256=sha256, size=size)
    with storage.new_folder(row.folder):
        original = _read_scan(row, source) if isinstance(row, Scan) else _read_photo(row, source)
        shutil.copyfile(source, original)
        storage.flush(original)
        storage.publish(row.folder)
        yield row


def enter_photo(batch: Batch, photo: Photo, name: str) -> tuple[Photo, bool]:
    """Returns the photo and whether it is new. Content tells duplicates; names do not."""
    photo = _twin_or(photo)
    if photo.pk and photo.deletion_id is None:
        return photo, False
    return enter(batch, photo, name), True


def enter(batch: Batch, photo: Photo, name: str) -> Photo:
    """A deleted photo comes back with its decisions."""
    photo.batch, photo.name, photo.sort_name, photo.deletion = batch, name, sort_name(name), None
    standing.set_places([photo], current_map(batch.project))
    proceed = queue.resume if photo.pk else queue.enqueue
    photo.save()
    proceed(batch.project, [photo.pk])
    return photo


def enter_scan(scan: Scan) -> tuple[Scan, bool]:
    """Pairing must follow in the same transaction, to give a new one its place."""
    scan = _twin_or(scan)
    if scan.pk is None:
        scan.save()
    return scan, not scan.photos.exists()


def _twin_or[Row: (Photo, Scan)](row: Row) -> Row:
    """The same content may have arrived twice at once."""
    twins = type(row)._base_manager.filter(project=row.project, sha256=row.sha256)
    if row.pk is None:
        if not twins.exists():
            return row
        storage.remove_after_commit(row.folder)
    return twins.get()


def _read_photo(photo: Photo, source: Path) -> Path:
    read = photos.read_photo(source)
    # Decoding shows up a file that is cut short, which its header does not.
    rgb = read.pixels(max(COPY_SIDES_PX.values()))
    photo.description = read.describe()
    photo.device, photo.taken_s = read.device, read.tags.taken_s
    height, width = rgb.shape[:2]
    for size, side_px in COPY_SIDES_PX.items():
        scale = min(1, side_px / max(width, height))
        copy = resize(rgb, max(1, round(width * scale)), max(1, round(height * scale)))
        photo.copy_path(size).write_bytes(encode(copy).content)
    return photo.original_path


def _read_scan(scan: Scan, source: Path) -> Path:
    read = read_scan(source, scan.name)
    scan.suffix, scan.points = scan_suffix(scan.name), len(read.points_m)
    view = draw_scan(read, overrides.usual_profile(scan.project), COPY_SIDES_PX["thumbnail"])
    scan.thumbnail_path.write_bytes(encode(view).content)
    return scan.path
