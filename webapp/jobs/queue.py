"""Every change of a job's state. The row is the truth; no worker holds anything it lacks."""

import logging
import secrets
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from webapp.errors import AttemptsSpent, Conflict
from webapp.jobs import results, walks
from webapp.jobs.models import Job, Kind, State, Worker
from webapp.maps.models import Map
from webapp.photos.models import Photo, Status
from webapp.projects.models import Project

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
LEASE = timedelta(seconds=60)


@transaction.atomic
def enqueue(project: Project, photos: QuerySet[Photo]) -> int:
    """Locate these photos afresh, or leave them waiting if there is no map. Returns how many."""
    earlier = Job.objects.filter(photo__in=photos, is_latest=True)
    earlier.filter(state__in=[State.QUEUED, State.RUNNING]).update(state=State.CANCELLED)
    earlier.update(is_latest=False)
    # Read here, not taken from the caller: either may have changed during a slow upload.
    overhead = Map.objects.filter(project=project).select_related("project").first()
    if overhead is not None:
        Job.objects.bulk_create(
            Job(photo_id=photo_id, map=overhead, options=overhead.project.options)
            for photo_id in photos.order_by("id").values_list("id", flat=True)
        )
    status = Status.QUEUED if overhead else Status.WAITING
    return photos.update(status=status, revision=project.next_revision())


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
    _move(job, State.RUNNING, Status.RUNNING)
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
    results.store(job, result)
    job.finished_at = timezone.now()
    _move(job, State.DONE, result["status"])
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
        _move(job, State.QUEUED, Status.QUEUED)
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


def _move(job: Job, state: str, photo_status: str | None = None) -> None:
    job.state, job.progress = state, None
    job.save()
    if job.kind == Kind.WALK:
        return
    revision = job.photo.project.next_revision()
    Photo.objects.filter(pk=job.photo_id).update(status=photo_status, revision=revision)
