"""Receives a map in chunks, so that no request has to hold a whole one."""

import shutil
from collections.abc import Mapping
from datetime import timedelta
from pathlib import PurePath

from django.db import transaction
from django.utils import timezone

from localization.errors import BadMap
from localization.maps import describe_map
from webapp import limits, storage
from webapp.errors import BadRequest, Conflict, DiskFull, ScaleNeeded, TooLarge
from webapp.maps import services
from webapp.maps.models import Map, MapUpload
from webapp.maps.sidecars import place_sidecars
from webapp.projects.models import Project

ABANDONED_AFTER = timedelta(days=1)


def begin(project: Project, name: str, size: int) -> MapUpload:
    services.require_no_map(project)
    if size > limits.MAP_BYTES:
        raise TooLarge(f"A map may have {limits.MAP_BYTES // 2**30} GiB.", "Crop it to the site.")
    for old in MapUpload.objects.filter(created_at__lt=timezone.now() - ABANDONED_AFTER):
        discard(old)
    suffix = ".mbtiles" if PurePath(name).suffix.lower() == ".mbtiles" else ".raster"
    upload = MapUpload(project=project, name=name, suffix=suffix, size=size)
    with storage.new_folder(upload.folder):
        if shutil.disk_usage(upload.folder).free < size:
            raise DiskFull("The server has no room for this map.", "Free some space on it.")
        upload.path.touch()
        upload.save()
    return upload


def write_chunk(upload: MapUpload, offset: int, chunk: bytes) -> None:
    """A chunk may be sent again, as after a lost reply."""
    if offset > upload.received:
        raise Conflict("A chunk is missing.", f"Go on from byte {upload.received}.")
    if offset + len(chunk) > upload.size:
        raise BadRequest("The map is larger than stated.", "Begin the upload again.")
    with upload.path.open("r+b") as file:
        file.seek(offset)
        file.write(chunk)


def finish(upload: MapUpload, sidecars: Mapping[str, bytes], metres_per_pixel: float | None) -> Map:
    """After a refusal the file is still here, so a scale can be given without a new upload."""
    if upload.received < upload.size:
        raise Conflict("The map has not all arrived.", f"Go on from byte {upload.received}.")
    try:
        place_sidecars(upload.path, sidecars)
        if describe_map(upload.path, metres_per_pixel)["metres_per_pixel"] is None:
            raise ScaleNeeded(
                f"{upload.name} does not say how large its pixels are on the ground.",
                "Give its scale, or send it with both its world file and its .prj.",
            )
        overhead = services.import_map(upload.project, upload.path, upload.name, metres_per_pixel)
    except BadMap as error:
        raise BadMap(error.message.replace(upload.path.name, upload.name), error.hint) from error
    for leftover in upload.project.map_uploads.all():
        discard(leftover)
    return overhead


@transaction.atomic
def discard(upload: MapUpload) -> None:
    storage.remove_after_commit(upload.folder)
    upload.delete()
