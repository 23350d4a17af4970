"""Gives a project its maps, and changes which one is in use."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

from django.db import transaction
from django.db.models import Max

from localization.errors import BadMap
from localization.maps import describe_map, open_map
from webapp import storage
from webapp.errors import Conflict, ScaleNeeded
from webapp.jobs import queue
from webapp.maps.geometry import describe_geometry
from webapp.maps.models import Map, current_map
from webapp.maps.reports import describe_import, describe_photos
from webapp.maps.sidecars import place_sidecars
from webapp.photos import standing
from webapp.projects.models import Project
from webapp.uploads import services as uploads
from webapp.uploads.models import Upload


def require_map(project: Project) -> Map:
    if overhead := current_map(project):
        return overhead
    raise Conflict("The project has no map.", "Add one first.")


def import_upload(
    upload: Upload,
    sidecars: Mapping[str, bytes],
    metres_per_pixel: float | None,
    imagery_date: date | None,
) -> Map:
    """After a refusal the file is still here, so a scale can be given without a new upload."""
    path = uploads.whole(upload)
    try:
        place_sidecars(path, sidecars)
        if describe_map(path, metres_per_pixel)["metres_per_pixel"] is None:
            raise ScaleNeeded(
                f"{upload.name} does not say how large its pixels are on the ground.",
                "Give its scale, or send it with both its world file and its .prj.",
            )
        overhead = import_map(upload.project, path, upload.name, metres_per_pixel, imagery_date)
    except BadMap as error:
        raise BadMap(error.message.replace(path.name, upload.name), error.hint) from error
    uploads.discard(upload)
    return overhead


def import_map(
    project: Project,
    source: Path,
    name: str,
    metres_per_pixel: float | None,
    imagery_date: date | None = None,
) -> Map:
    """Convert the file into the project's next version, and put that into use."""
    overhead = Map(project=project, name=name, imagery_date=imagery_date, is_current=False)
    with open_map(source, metres_per_pixel) as raster, storage.new_folder(overhead.folder):
        raster.write_cog(overhead.path)
        storage.flush(overhead.path)
        frame = raster.frame
        overhead.sha256 = storage.sha256_of(overhead.path)
        overhead.width, overhead.height = frame.width, frame.height
        overhead.affine, overhead.crs_wkt = frame.affine, frame.crs_wkt or ""
        overhead.given_metres_per_pixel = frame.given_metres_per_pixel
        overhead.geometry = describe_geometry(frame)
        with overhead.open() as converted:
            overhead.report = describe_import(raster, converted)
        # The slow part is over before the database is locked.
        with transaction.atomic():
            project.next_revision()
            last = Map.everything.filter(project=project).aggregate(last=Max("version"))["last"]
            overhead.version = (last or 0) + 1
            overhead.save()
            use_map(project, overhead)
            overhead.report["notes"] += describe_photos(project)
            overhead.save(update_fields=["report"])
    return overhead


@transaction.atomic
def use_map(project: Project, overhead: Map | None) -> None:
    """Every photo is located again. Decisions stay, and are carried over by the georeference."""
    Map.everything.filter(project=project).update(is_current=False)
    if overhead is not None:
        overhead.is_current = True
        overhead.save(update_fields=["is_current"])
    photo_ids = list(project.photos.values_list("id", flat=True))
    standing.place_tags(project, photo_ids)
    queue.enqueue(project, photo_ids)
