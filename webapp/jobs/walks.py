"""Jobs that place photos taken in a row together, once each has a result of its own."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from localization.timelines import group_walks
from webapp.jobs import results
from webapp.jobs.models import Job, Kind, State
from webapp.photos.models import Photo, Status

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
        placed = latest.filter(map_id=map_id).exclude(photo__status=Status.FAILED)
        jobs = placed.select_related("photo").defer("result").order_by("photo__name")
        shots = {
            job: (job.photo.description["device"], job.photo.description["taken_s"]) for job in jobs
        }
        for walk in group_walks(shots):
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


def members_of(walk: Job) -> QuerySet[Job]:
    """Those whose photos have not been removed or located again since."""
    return Job.objects.filter(pk__in=walk.members, is_latest=True).select_related("photo__project")


def store(walk: Job, reported: dict[int, dict[str, Any]]) -> None:
    """Each result becomes its photo's latest. The photo's own result stays on record."""
    for member in members_of(walk):
        result, photo = reported.get(member.pk), member.photo
        if result is None or result["status"] == Status.FAILED:
            continue
        Job.objects.filter(pk=member.pk).update(is_latest=False)
        job = Job.objects.create(
            photo=photo,
            map=walk.map,
            options=walk.options,
            state=State.DONE,
            attempts=member.attempts,
            walked=True,
            finished_at=timezone.now(),
        )
        results.store(job, result)
        job.save()
        Photo.objects.filter(pk=photo.pk).update(
            status=result["status"], revision=photo.project.next_revision()
        )
