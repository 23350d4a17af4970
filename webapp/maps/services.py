"""Gives a project its maps, and changes which one is in use."""

import math
import uuid
from collections.abc import Mapping, Sequence
from datetime import date

from django.db import transaction
from django.db.models import Max

from localization.converting import MapFile, copy_with_frame, open_source, write_map
from localization.folders import sha256_of
from localization.frames import MapFrame
from localization.maps import describe_map
from localization.sidecars import shared_out
from localization.tiles import Progress
from webapp import locks, storage
from webapp.errors import Conflict
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.maps.geometry import describe_geometry
from webapp.maps.models import Map, current_map
from webapp.maps.reports import describe_photos
from webapp.photos import standing
from webapp.projects.models import Project
from webapp.uploads import services as uploads
from webapp.uploads.models import Upload

# Results that were found at a scale further out than this are not worth keeping.
_SAME_SCALE = 0.1


def require_map(project: Project) -> Map:
    if overhead := current_map(project):
        return overhead
    raise Conflict("The project has no map.", "Add one first.")


def import_uploads(
    parts: Sequence[Upload],
    sidecars: Mapping[str, bytes],
    metres_per_pixel: float | None,
    imagery_date: date | None,
    unscaled: bool,
) -> Map:
    """After a refusal the files are still here, so a scale can be given without a new upload."""
    shares = shared_out([part.name for part in parts], sidecars)
    files = [
        MapFile(uploads.whole(part), part.name, own)
        for part, own in zip(parts, shares, strict=True)
    ]
    first = files[0]
    if (
        unscaled
        and describe_map(first.path, metres_per_pixel, first.sidecars, first.name)[
            "metres_per_pixel"
        ]
    ):
        unscaled = False
    overhead = import_map(parts[0].project, files, metres_per_pixel, imagery_date, unscaled)
    for part in parts:
        uploads.discard(part)
    return overhead


def import_map(
    project: Project,
    files: Sequence[MapFile],
    metres_per_pixel: float | None,
    imagery_date: date | None = None,
    unscaled: bool = False,
    progress: Progress = lambda *_: None,
) -> Map:
    """Make the project's next version, and put it into use unless it still awaits its scale."""
    name = files[0].name or files[0].path.name
    name = f"{name[:400]} and {len(files) - 1} more" if len(files) > 1 else name
    overhead = Map(project=project, name=name, imagery_date=imagery_date, is_current=False)
    overhead.is_scaled = not unscaled
    with (
        open_source(files, 1.0 if unscaled else metres_per_pixel) as source,
        storage.new_folder(overhead.folder),
    ):
        share = write_map(source, overhead.path, progress=progress)
        overhead.report = {"source": source.source_format, "imagery_share": round(share, 3)}
        _take_frame(overhead, source.frame)
        # The slow part is over before the database is locked.
        with transaction.atomic():
            locks.project(project.pk)
            last = Map.everything.filter(project=project).aggregate(last=Max("version"))["last"]
            overhead.version = (last or 0) + 1
            overhead.save()
            if overhead.is_scaled:
                _use_first_time(overhead)
    return overhead


def reframe(overhead: Map, frame: MapFrame) -> Map:
    """Give a map another scale or georeference. Poses stay as they are, being in its pixels."""
    before, project = Map.objects.get(pk=overhead.pk), overhead.project
    # A new file, since a training set may share the old one.
    overhead.key, overhead.is_scaled = uuid.uuid4(), True
    overhead.first_sha256 = before.first_sha256 or before.sha256
    with storage.new_folder(overhead.folder):
        copy_with_frame(storage.local(before.path), overhead.path, frame)
        _take_frame(overhead, frame)
        with transaction.atomic():
            locks.project(project.pk)
            now = Map.objects.filter(pk=overhead.pk, key=before.key).first()
            if now is None:
                raise Conflict("The map was changed meanwhile.", "Reload the page.")
            overhead.is_current = now.is_current
            overhead.save()
            storage.remove_after_commit(before.folder)
            ids = list(project.photos.values_list("id", flat=True))
            scales = zip(frame.metres_per_pixel, before.frame.metres_per_pixel, strict=True)
            rescaled = not all(math.isclose(*each, rel_tol=_SAME_SCALE) for each in scales)
            if rescaled:
                # Deleted, so that no cancelling or restoring can bring those results back.
                Job.objects.filter(map=overhead).delete()
            if not before.is_scaled:
                _use_first_time(overhead)
            elif rescaled and overhead.is_current:
                use_map(project, overhead)
            else:
                standing.place_tags(project, ids)
                standing.restate(project, ids)
    return overhead


@transaction.atomic
def use_map(project: Project, overhead: Map | None) -> None:
    """Every photo is located again. Decisions stay, and are carried over by the georeference."""
    if overhead is not None and not overhead.is_scaled:
        raise Conflict(f"{overhead} has no scale yet.", "Give it one, or control points.")
    Map.everything.filter(project=project).update(is_current=False)
    if overhead is not None:
        overhead.is_current = True
        overhead.save(update_fields=["is_current"])
    photo_ids = list(project.photos.values_list("id", flat=True))
    standing.place_tags(project, photo_ids)
    queue.enqueue(project, photo_ids)


def _use_first_time(overhead: Map) -> None:
    use_map(overhead.project, overhead)
    overhead.report["photos"] = describe_photos(overhead.project)
    overhead.save(update_fields=["report"])


def _take_frame(overhead: Map, frame: MapFrame) -> None:
    storage.flush(overhead.path)
    storage.publish(overhead.folder)
    overhead.sha256 = sha256_of(overhead.path)
    overhead.width, overhead.height = frame.width, frame.height
    overhead.affine, overhead.crs_wkt = frame.affine, frame.crs_wkt or ""
    overhead.given_metres_per_pixel = frame.given_metres_per_pixel
    overhead.geometry = describe_geometry(frame)
