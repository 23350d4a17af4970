"""Hands work to workers and takes it back. The row is the truth; no worker holds what it lacks."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from webapp import bells, locks
from webapp.calls import services as calls
from webapp.calls.models import SingleCall
from webapp.errors import AttemptsSpent, Conflict
from webapp.jobs import queue, references, results, walks
from webapp.jobs.models import Job, Kind, State
from webapp.monitoring.counters import RESULTS
from webapp.photos import standing
from webapp.photos.models import Status
from webapp.webhooks import events
from webapp.workers.models import Worker

log = logging.getLogger(__name__)

Work = SingleCall | Job
TABLES: tuple[type[Work], ...] = (SingleCall, Job)
MAX_ATTEMPTS = 3
_GRACE_S = 5.0
_grace_ends = 0.0


def claim(worker: Worker) -> Work | None:
    """Single calls go first, then photos, then walks."""
    while found := _next_for(worker):
        with _locked(found) as rows:
            # Others may have taken it and more, while this one waited for the lock.
            if isinstance(found, Job) and not rows.filter(state=State.QUEUED).exists():
                after = _next_job(worker)
                if after is not None and after.map.project_id == found.map.project_id:
                    rows = _rows(Job).filter(pk=after.pk)
            if (work := rows.filter(state=State.QUEUED).first()) is None:
                continue
            # Counted now, because a job that kills its worker never reports back.
            work.attempts += 1
            work.attempt_token, work.lease_expires_at = secrets.token_urlsafe(24), _lease_end()
            _move(work, State.RUNNING, worker)
            return work
    return None


def held(table: type[Work], pk: int, worker: Worker, attempt_token: str) -> Work:
    if work := _held(table, pk, worker, attempt_token).select_related("map").first():
        return work
    raise _lost()


@contextmanager
def still_held(work: Work) -> Iterator[None]:
    """A transaction in which nothing else can change the work."""
    with _locked(work) as rows:
        if not rows.filter(state=State.RUNNING, attempt_token=work.attempt_token).exists():
            raise _lost()
        yield


def heartbeat(work: Work, progress: dict[str, Any] | None) -> None:
    """It takes no lock, so a long change to a project lets no lease lapse."""
    rows = _held(type(work), work.pk, work.worker_id, work.attempt_token)
    if not rows.update(lease_expires_at=_lease_end(), progress=progress):
        raise _lost()


def finish(work: Work, result: dict[str, Any]) -> None:
    if not references.all_stand(result.get("references", ())):
        if isinstance(work, Job):
            queue.enqueue(work.photo.project, [work.photo_id])
        else:
            work.attempts -= 1
            _move(work, State.QUEUED)
        return
    if isinstance(work, Job):
        results.store(work, result)
    else:
        calls.store(work, result)
    _move(work, State.DONE)
    transaction.on_commit(RESULTS.labels(result["status"]).inc)
    if isinstance(work, Job):
        events.photos_finished(work.map.project_id, [work])
        fields = {"photo": work.photo.name, "status": result["status"], "job": work.pk}
        log.info("%(photo)r: %(status)s", fields, extra=fields)


def finish_walk(job: Job, reported: dict[int, dict[str, Any]]) -> None:
    events.photos_finished(job.map.project_id, walks.store(job, reported))
    _move(job, State.DONE)


def release(work: Work, reason: str) -> None:
    if work.attempts < MAX_ATTEMPTS:
        return _move(work, State.QUEUED)
    if isinstance(work, Job) and work.kind == Kind.WALK:
        log.warning("Gave up on a walk, whose photos keep their own results: %s", reason)
        return finish_walk(work, {})
    error = AttemptsSpent(
        f"Gave up after {work.attempts} attempts. On the last one {reason}.",
        "The server's log may say more. If memory ran out, free some and locate the photo again.",
    )
    finish(work, {"status": Status.FAILED, "notes": [], "error": error.to_json()})


def release_all(worker: Worker, reason: str, *, counts: bool = True) -> None:
    """Take back what a worker holds. An orderly shutdown is no fault of the job's."""
    _take_back(Q(worker=worker), reason, counts)


def take_back_lapsed(asking: Worker | None = None) -> None:
    """A worker runs one job at a time, so one that asks for another has lost the last."""
    lost = Q(worker=None) | Q(worker=asking)
    if time.monotonic() >= _grace_ends:
        lost |= Q(lease_expires_at__lt=timezone.now())
    _take_back(lost, "the worker stopped answering", True)


def grant_grace() -> None:
    """After a time in which no heartbeat could have arrived, let the next ones in."""
    global _grace_ends
    _grace_ends = time.monotonic() + _GRACE_S


def busy_workers() -> set[int]:
    running = (table.objects.filter(state=State.RUNNING) for table in TABLES)
    return {pk for rows in running for pk in rows.values_list("worker", flat=True)}


def _take_back(which: Q, reason: str, counts: bool) -> None:
    for table in TABLES:
        for found in table.objects.filter(which, state=State.RUNNING):
            with _locked(found) as rows:
                same = Q(state=State.RUNNING, attempt_token=found.attempt_token)
                if work := rows.filter(which, same).first():
                    work.attempts -= not counts
                    release(work, reason)


def _next_for(worker: Worker) -> Work | None:
    queued = SingleCall.objects.filter(state=State.QUEUED, queue__in=["", worker.queue])
    return queued.order_by("id").only("id").first() or _next_job(worker)


def _next_job(worker: Worker) -> Job | None:
    # One query for each queue, so that neither reads past the jobs of another.
    queued = Job.objects.filter(state=State.QUEUED).select_related("map").order_by("kind", "id")
    firsts = (
        queued.filter(queue=name).only("kind", "map__project").first()
        for name in ("", worker.queue)
    )
    return min(filter(None, firsts), key=lambda job: (job.kind, job.pk), default=None)


@contextmanager
def _locked(work: Work) -> Iterator[QuerySet[Any]]:
    """Yields its row, to be read afresh."""
    with transaction.atomic():
        if isinstance(work, Job):
            locks.project(work.map.project_id)
        yield _rows(type(work)).filter(pk=work.pk)


def _rows(table: type[Work]) -> QuerySet[Any]:
    return table.objects.select_for_update()


def _held(table: type[Work], pk: int, worker: Any, attempt_token: str) -> QuerySet[Any]:
    return table.objects.filter(
        pk=pk, state=State.RUNNING, worker=worker, attempt_token=attempt_token
    )


def _lost() -> Conflict:
    return Conflict("This attempt no longer holds the job.", "Drop it and claim another.")


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_S)


def _move(work: Work, state: str, worker: Worker | None = None) -> None:
    work.state, work.worker, work.progress = state, worker, None
    work.finished_at = timezone.now() if state == State.DONE else None
    # Not all: `walked` and `queue` may have changed since the row was read.
    changed = ["state", "worker", "progress", "finished_at", "result", "attempts", "attempt_token"]
    own = ["heat"] if isinstance(work, Job) else []
    work.save(update_fields=[*changed, "lease_expires_at", *own])
    if state == State.QUEUED:
        bells.ring(bells.WORK)
    if isinstance(work, Job) and work.kind == Kind.LOCATE:
        standing.restate(work.photo.project, [work.photo_id])
