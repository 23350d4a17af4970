"""Hands work to workers and takes it back. The row is the truth; no worker holds what it lacks.

Each change of state is one conditional update, which fails if another got there first.
"""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import OperationalError, transaction
from django.utils import timezone

from webapp import bells, direct, locks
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
_CLAIM_PATIENCE_S = 1.0
_GRACE_S = 5.0
_PROJECT = "(SELECT project_id FROM maps_map WHERE id = own.map_id) AS project_id"
_grace_ends = 0.0


class Lost(Conflict):
    def __init__(self) -> None:
        super().__init__("This attempt no longer holds the job.", "Drop it and claim another.")


def claim_call(worker: Worker) -> SingleCall | None:
    waiting = "WHERE state = 'queued' AND queue IN ('', %s) AND protocol <= %s ORDER BY id"
    while call := direct.first(SingleCall, waiting, worker.queue, worker.protocol):
        with suppress(Lost):
            _begin(call, worker)
            return call
    return None


def claim_job(worker: Worker) -> Job | None:
    """Photos go before walks. A project in the middle of a long change is passed over."""
    busy: list[int] = []
    while found := _next_job(worker, busy):
        project_id = _project_of(found)
        try:
            with suppress(Lost), transaction.atomic():
                locks.project(project_id, _CLAIM_PATIENCE_S)
                # Others may have taken it and more, while this one waited for the lock.
                if (job := _next_job(worker, busy)) and _project_of(job) == project_id:
                    _begin(job, worker)
                    return job
        except OperationalError as error:
            if not locks.was_refused(error):
                raise
            busy.append(project_id)
    return None


def held(table: type[Work], pk: int, worker: Worker, attempt_token: str) -> Work:
    holding = "WHERE id = %s AND state = 'running' AND worker_id = %s AND attempt_token = %s"
    values, more = (pk, worker.pk, attempt_token), _PROJECT if table is Job else ""
    if pk < 2**63 and (work := direct.first(table, holding, *values, more=more)):
        return work
    raise Lost


def heartbeat(work: Work, progress: dict[str, Any] | None) -> None:
    """It takes no lock, so a long change to a project lets no lease lapse."""
    _change(work, lease_expires_at=_lease_end(), progress=progress)


def finish(work: Work, result: dict[str, Any]) -> None:
    with _turn_for(work):
        if not references.all_stand(result.get("references", ())):
            _move(work, State.QUEUED, attempts=work.attempts - 1)
            if isinstance(work, Job):
                queue.enqueue(work.photo.project, [work.photo_id])
            return
        if isinstance(work, Job):
            _finish_job(work, result)
        else:
            _move(work, State.DONE, result=calls.kept_of(result))
            calls.announce(work)
    RESULTS.labels(result["status"]).inc()


def finish_walk(job: Job, reported: dict[int, dict[str, Any]]) -> None:
    with _turn_for(job):
        _move(job, State.DONE)
        events.photos_finished(job.map.project_id, walks.store(job, reported))


def release(work: Work, reason: str, *, counts: bool = True) -> None:
    """An orderly shutdown is no fault of the job's, and does not count."""
    if work.attempts < MAX_ATTEMPTS or not counts:
        with _turn_for(work):
            _move(work, State.QUEUED, attempts=work.attempts - (not counts))
            _restate(work)
    elif isinstance(work, Job) and work.kind == Kind.WALK:
        finish_walk(work, {})
        log.warning("Gave up on a walk, whose photos keep their own results: %s", reason)
    else:
        error = AttemptsSpent(
            f"Gave up after {work.attempts} attempts. On the last one {reason}.",
            "The log may say more. If memory ran out, free some and locate the photo again.",
        )
        finish(work, {"status": Status.FAILED, "notes": [], "error": error.to_json()})


def release_all(worker: Worker, reason: str, *, counts: bool = True) -> None:
    _take_back("worker_id = %s", (worker.pk,), reason, counts)


def take_back_lapsed(asking: Worker | None = None) -> None:
    lapsed_by = timezone.now() if time.monotonic() >= _grace_ends else None
    lost = "worker_id IS NULL OR worker_id = %s OR lease_expires_at < %s"
    _take_back(lost, (asking and asking.pk, lapsed_by), "the worker stopped answering", True)


def grant_grace() -> None:
    """After a time in which no heartbeat could have arrived, let the next ones in."""
    global _grace_ends
    _grace_ends = time.monotonic() + _GRACE_S


def busy_workers() -> set[int]:
    running = (table.objects.filter(state=State.RUNNING) for table in TABLES)
    return {pk for rows in running for pk in rows.values_list("worker", flat=True)}


def _take_back(which: str, values: tuple[Any, ...], reason: str, counts: bool) -> None:
    for table in TABLES:
        for work in direct.every(table, f"WHERE state = 'running' AND ({which})", *values):
            with suppress(Lost):
                release(work, reason, counts=counts)


def _next_job(worker: Worker, busy_projects: list[int]) -> Job | None:
    elsewhere = " AND map_id NOT IN (SELECT id FROM maps_map WHERE project_id = %s)"
    waiting = "WHERE state = 'queued' AND queue = %s AND protocol <= %s"
    waiting += f"{elsewhere * len(busy_projects)} ORDER BY kind, id"
    # One query for each queue, so that neither reads past the jobs of another.
    firsts = (
        direct.first(Job, waiting, name, worker.protocol, *busy_projects, more=_PROJECT)
        for name in ("", worker.queue)
    )
    return min(filter(None, firsts), key=lambda job: (job.kind, job.pk), default=None)


def _begin(work: Work, worker: Worker) -> None:
    # Counted now, because a job that kills its worker never reports back.
    attempt = {"attempts": work.attempts + 1, "attempt_token": secrets.token_urlsafe(24)}
    _move(work, State.RUNNING, worker_id=worker.pk, lease_expires_at=_lease_end(), **attempt)
    if isinstance(work, Job) and work.kind == Kind.LOCATE:
        standing.note_running(work.photo)


def _project_of(job: Job) -> int:
    return getattr(job, "project_id", None) or job.map.project_id


def _finish_job(job: Job, result: dict[str, Any]) -> None:
    _move(job, State.DONE, **results.columns_of(result))
    results.store_rows(job, result)
    _restate(job)
    events.photos_finished(_project_of(job), [job])
    fields = {"photo": job.photo.name, "status": result["status"], "job": job.pk}
    log.info("%(photo)r: %(status)s", fields, extra=fields)


@contextmanager
def _turn_for(work: Work) -> Iterator[None]:
    """A job changes together with its photo. A single call is one row, and needs no lock."""
    if isinstance(work, SingleCall):
        yield
        return
    with transaction.atomic():
        locks.project(_project_of(work))
        yield


def _move(work: Work, state: str, **changes: Any) -> None:
    finished_at = timezone.now() if state == State.DONE else None
    usual = {"worker_id": None, "progress": None, "finished_at": finished_at}
    _change(work, state=state, **usual | changes)
    if state == State.QUEUED:
        bells.ring(bells.WORK)


def _change(work: Work, **changes: Any) -> None:
    if not direct.swap(work, {"state": work.state, "attempt_token": work.attempt_token}, changes):
        raise Lost


def _restate(work: Work) -> None:
    if isinstance(work, Job) and work.kind == Kind.LOCATE:
        standing.restate(work.photo.project, [work.photo_id])


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_S)
