"""Puts photos into the queue and takes them out. `webapp.workers.leases` does the rest."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import Max

from webapp import bells, locks
from webapp.chunks import chunks
from webapp.jobs.models import Job, State, protocol_for
from webapp.maps.models import current_map
from webapp.photos import overrides, standing
from webapp.photos.models import Photo
from webapp.projects.models import Project

_UNFINISHED = [State.QUEUED, State.RUNNING]


@transaction.atomic
def enqueue(project: Project, photo_ids: Iterable[int]) -> int:
    """Locate these photos afresh, or leave them waiting if there is no map. Returns how many."""
    locks.project(project.pk)
    # Read here, not taken from the caller: they may have changed during a slow upload.
    project.refresh_from_db(fields=["options", "queue"])
    overhead, count = current_map(project), 0
    areas = overhead and overrides.Areas(overhead)
    for ids in chunks(photo_ids):
        chosen = project.photos.filter(pk__in=ids).order_by("id")
        photos = list(chosen.only("project", "options", "description", "scan"))
        if (earlier := Job.objects.filter(photo__in=ids, is_latest=True)).exists():
            earlier.filter(state__in=_UNFINISHED).update(state=State.CANCELLED, worker=None)
            earlier.update(is_latest=False)
        if overhead and areas:
            Job.objects.bulk_create(
                Job(
                    photo=photo,
                    map=overhead,
                    options=_options(photo, areas),
                    queue=project.queue,
                    protocol=protocol_for(bool(photo.scan_id) or overhead.has_road_map),
                )
                for photo in photos
            )
        standing.restate(project, ids)
        count += len(photos)
    if count:
        bells.ring(bells.WORK)
    return count


@transaction.atomic
def resume(project: Project, photo_ids: Iterable[int]) -> None:
    """Locate those of the photos that have no job on the current map."""
    current = Job.objects.filter(is_latest=True, map__is_current=True)
    for ids in chunks(photo_ids):
        served = set(current.filter(photo__in=ids).values_list("photo", flat=True))
        if served:
            standing.restate(project, served)
        enqueue(project, sorted(set(ids) - served))


@transaction.atomic
def cancel(project: Project, photo_ids: Iterable[int]) -> int:
    """A photo that was being located again gets its earlier result back. Returns how many."""
    count = 0
    for ids in chunks(photo_ids):
        unfinished = Job.objects.filter(photo__in=ids, state__in=_UNFINISHED)
        stopped = list(unfinished.filter(is_latest=True).values_list("photo", flat=True))
        unfinished.update(state=State.CANCELLED, is_latest=False, worker=None)
        done = Job.objects.filter(photo__in=stopped, map__is_current=True, result__isnull=False)
        last = list(done.values("photo").annotate(last=Max("id")).values_list("last", flat=True))
        withdrawn = Job.leans_on.through.objects.filter(job__in=last, decision__standing_for=None)
        Job.objects.filter(pk__in=last).exclude(pk__in=withdrawn.values("job")).update(
            is_latest=True
        )
        standing.restate(project, stopped)
        count += len(stopped)
    return count


def reroute(project: Project, queue: str) -> None:
    """Have only one kind of worker run the project's jobs, or with "" any."""
    Project.objects.filter(pk=project.pk).update(queue=queue)
    Job.objects.filter(map__project=project, state__in=_UNFINISHED).update(queue=queue)
    bells.ring(bells.WORK)


def _options(photo: Photo, areas: overrides.Areas) -> dict[str, Any]:
    return asdict(overrides.camera_options(photo)) | {"area_px": areas.of(photo)}
