"""Every change of a job's state. The row is the truth; no worker holds anything it lacks."""

import logging
import secrets
from collections.abc import Iterable
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from webapp.chunks import chunks
from webapp.errors import AttemptsSpent, Conflict
from webapp.jobs import references, results, walks
from webapp.jobs.models import Job, Kind, State, Worker
from webapp.maps.models import current_map
from webapp.photos import overrides, standing
from webapp.photos.models import Photo, Status
from webapp.projects.models import Project

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
LEASE = timedelta(seconds=60)
_UNFINISHED = [State.QUEUED, State.RUNNING]


@transaction.atomic
def enqueue(project: Project, photo_ids: Iterable[int]) -> int:
    """Locate these photos afresh, or leave them waiting if there is no map. Returns how many."""
    # Read here, not taken from the caller: either may have changed during a slow upload.
    project.refresh_from_db(fields=["options"])
    overhead, count = current_map(project), 0
    areas = overhead and overrides.Areas(overhead)
    for ids in chunks(photo_ids):
        photos = project.photos.filter(pk__in=ids).only("project", "options", "description")
        earlier = Job.objects.filter(photo__in=ids, is_latest=True)
        earlier.filter(state__in=_UNFINISHED).update(state=State.CANCELLED)
        earlier.update(is_latest=False)
        if overhead and areas:
            Job.objects.bulk_create(
                Job(photo=photo, map=overhead, options=_options(photo, areas))
                for photo in photos.order_by("id")
            )
        standing.restate(project, ids)
        count += photos.count()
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
        unfinished.update(state=State.CANCELLED, is_latest=False)
        done = Job.objects.filter(photo__in=stopped, map__is_current=True, result__isnull=False)
        last = list(done.values("photo").annotate(last=Max("id")).values_list("last", flat=True))
        withdrawn = Job.leans_on.through.objects.filter(job__in=last, decision__standing_for=None)
        Job.objects.filter(pk__in=last).exclude(pk__in=withdrawn.values("job")).update(
            is_latest=True
        )
        standing.restate(project, stopped)
        count += len(stopped)
    return count


def _options(photo: Photo, areas: overrides.Areas) -> dict[str, Any]:
    return asdict(overrides.camera_options(photo)) | {"area_px": areas.of(photo)}


@transaction.atomic
def claim(worker: Worker) -> Job | None:
    # A worker runs one job at a time, so one that asks again has lost the last.
    release_all(worker, "the worker dropped the job")
    for lapsed in _running().filter(lease_expires_at__lt=timezone.now()):
        release(lapsed, "the worker stopped answering")
    queued = Job.objects.select_for_update(skip_locked=True).filter(state=State.QUEUED)
    if not queued.exists():
        walks.plan()
    job = queued.order_by("kind", "id").first()
    if job is None:
        return None
    # Counted now, because a job that kills its worker never reports back.
    job.attempts += 1
    job.attempt_token = secrets.token_urlsafe(24)
    job.worker = worker
    job.lease_expires_at = timezone.now() + LEASE
    _move(job, State.RUNNING)
    return job


def held_job(worker: Worker, job_id: int, attempt_token: str) -> Job:
    """The job, if this attempt still holds it. Call it in a transaction, which locks the row."""
    job = _running().filter(pk=job_id, worker=worker, attempt_token=attempt_token).first()
    if job is None:
        raise Conflict("This attempt no longer holds the job.", "Drop it and claim another.")
    return job


def heartbeat(job: Job, progress: dict[str, Any] | None) -> None:
    job.lease_expires_at = timezone.now() + LEASE
    job.progress = progress
    job.save(update_fields=["lease_expires_at", "progress"])


def finish_walk(job: Job, reported: dict[int, dict[str, Any]]) -> None:
    walks.store(job, reported)
    job.finished_at = timezone.now()
    _move(job, State.DONE)


def finish(job: Job, result: dict[str, Any]) -> None:
    if not references.all_stand(result.get("references", ())):
        enqueue(job.photo.project, [job.photo_id])
        return
    results.store(job, result)
    job.finished_at = timezone.now()
    _move(job, State.DONE)
    log.info("%r: %s", job.photo.name, result["status"])


@transaction.atomic
def release_all(worker: Worker, reason: str, *, counts: bool = True) -> None:
    """Take back what a worker holds. An orderly shutdown is no fault of the job's."""
    for job in _running().filter(worker=worker):
        if not counts:
            job.attempts -= 1
        release(job, reason)


def release(job: Job, reason: str) -> None:
    if job.attempts < MAX_ATTEMPTS:
        _move(job, State.QUEUED)
        return
    if job.kind == Kind.WALK:
        log.warning("Gave up on a walk, whose photos keep their own results: %s", reason)
        return finish_walk(job, {})
    error = AttemptsSpent(
        f"Gave up after {job.attempts} attempts. On the last one {reason}.",
        "The server's log may say more. If memory ran out, free some and locate the photo again.",
    )
    finish(job, {"status": Status.FAILED, "notes": [], "error": error.to_json()})


def _running() -> QuerySet[Job]:
    return Job.objects.select_for_update().filter(state=State.RUNNING)


def _move(job: Job, state: str) -> None:
    job.state, job.progress = state, None
    job.save()
    if job.kind == Kind.LOCATE:
        standing.restate(job.photo.project, [job.photo_id])
