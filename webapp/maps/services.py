"""Gives a project its map, and takes it away."""

from pathlib import Path

from django.db import transaction

from localization.maps import open_map
from webapp import storage
from webapp.errors import Conflict
from webapp.jobs import queue
from webapp.maps.geometry import describe_geometry
from webapp.maps.models import Map
from webapp.projects.models import Project


def require_no_map(project: Project) -> None:
    if Map.objects.filter(project=project).exists():
        raise Conflict("The project already has a map.", "Remove it in the settings first.")


def import_map(project: Project, source: Path, name: str, metres_per_pixel: float | None) -> Map:
    """Convert the file, then queue the photos that were waiting for it."""
    require_no_map(project)
    overhead = Map(project=project, name=name)
    with open_map(source, metres_per_pixel) as raster, storage.new_folder(overhead.folder):
        raster.write_cog(overhead.path)
        storage.flush(overhead.path)
        frame = raster.frame
        overhead.sha256 = storage.sha256_of(overhead.path)
        overhead.width, overhead.height = frame.width, frame.height
        overhead.affine, overhead.crs_wkt = frame.affine, frame.crs_wkt or ""
        overhead.given_metres_per_pixel = frame.given_metres_per_pixel
        overhead.geometry = describe_geometry(frame)
        # The slow part is over before the database is locked.
        with transaction.atomic():
            require_no_map(project)
            overhead.save()
            queue.enqueue(project, project.photos.all())
    return overhead


@transaction.atomic
def remove_map(project: Project) -> None:
    """Its results go with it, being in its pixels. The photos stay and wait for the next."""
    for overhead in Map.objects.filter(project=project):
        storage.remove_after_commit(overhead.folder)
        overhead.delete()
        queue.enqueue(project, project.photos.all())
