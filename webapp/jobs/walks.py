"""Jobs that place photos taken in a row together, once each has a result of its own."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Max, Min, QuerySet
from django.utils import timezone

from localization.timelines import LONGEST_S, group_walks
from webapp.jobs import references, results
from webapp.jobs.models import Job, Kind, State
from webapp.photos import standing
from webapp.photos.models import Photo, Review, Status

QUIET = timedelta(seconds=10)
"""A map's walks wait until no photo has come for this long, since an upload may be going on."""


def plan() -> None:
    """Queue a job for each walk that has a new result and a photo in doubt."""
    latest = Job.objects.filter(is_latest=True)
    fresh = latest.filter(walked=False)
    for map_id in set(fresh.values_list("map_id", flat=True)):
        own = fresh.filter(map_id=map_id)
        busy = own.exclude(state=State.DONE) | own.filter(created_at__gt=timezone.now() - QUIET)
        if busy.exists():
            continue
        for walk in _walks(latest.filter(map_id=map_id), own):
            doubted = any(job.photo.status == Status.UNCERTAIN for job in walk)
            if doubted and not all(job.walked for job in walk):
                first, members = walk[0], [job.pk for job in walk]
                Job.objects.create(
                    kind=Kind.WALK,
                    photo=first.photo,
                    map_id=map_id,
                    options=first.options,
                    is_latest=False,
                    members=members,
                )
        own.update(walked=True)


def _walks(latest: QuerySet[Job], fresh: QuerySet[Job]) -> Iterator[list[Job]]:
    """Those near in time to a fresh result. A walk's photos share their options."""
    timed = fresh.filter(photo__taken_s__isnull=False).values_list(
        "photo__project", "photo__device"
    )
    for project_id, device, first_s, last_s in timed.annotate(
        Min("photo__taken_s"), Max("photo__taken_s")
    ):
        photos = Photo.objects.filter(
            project=project_id,
            project__deletion=None,
            device=device,
            taken_s__range=(first_s - LONGEST_S, last_s + LONGEST_S),
        )
        jobs = latest.filter(photo__in=photos.exclude(status=Status.FAILED))
        jobs = jobs.select_related("photo").defer("result", "heat").order_by("photo__name")
        yield from group_walks({job: (str(job.options), job.photo.taken_s) for job in jobs})


def members_of(walk: Job) -> QuerySet[Job]:
    """Those whose photos have not been deleted or located again since."""
    members = Job.objects.filter(pk__in=walk.members, is_latest=True, photo__deletion=None)
    return members.select_related("photo__project")


def store(walk: Job, reported: dict[int, dict[str, Any]]) -> None:
    """Each result becomes its photo's latest. The photo's own result stays on record."""
    changed = []
    # A reviewed photo was its own reference in the walk, so that result says nothing.
    for member in members_of(walk).filter(photo__review=Review.PENDING):
        result = reported.get(member.pk)
        if result is None or result["status"] == Status.FAILED:
            continue
        if not references.all_stand(result["references"]):
            continue
        Job.objects.filter(pk=member.pk).update(is_latest=False)
        job = Job.objects.create(
            photo=member.photo,
            map=walk.map,
            options=walk.options,
            state=State.DONE,
            attempts=member.attempts,
            walked=True,
            finished_at=timezone.now(),
        )
        results.store(job, result)
        job.save()
        changed.append(member.photo_id)
    standing.restate(walk.photo.project, changed)
