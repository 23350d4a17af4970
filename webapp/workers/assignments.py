"""All that a worker is told of a job or a single call, as plain data."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.urls import reverse

from webapp.calls.models import SingleCall
from webapp.jobs import references, walks
from webapp.jobs.models import Job
from webapp.photos.models import Photo
from webapp.registry.models import in_use_on
from webapp.workers import model_files
from webapp.workers.leases import MAX_ATTEMPTS, Work
from webapp.workers.models import Worker

Json = dict[str, Any]
HEARTBEAT_S = 1.0


def assignment(work: Work, worker: Worker) -> Json:
    base = reverse("worker-photo", args=["jobs" if isinstance(work, Job) else "calls", work.pk])
    base = base.removesuffix("/photo")
    own, known = _of_job(work, base) if isinstance(work, Job) else _of_call(work, base)
    model = in_use_on(work.map_id) if work.map_id else None
    if model and worker.token.is_local:
        own["model_folder"] = str(model.on_disk())
    return own | {
        "id": work.pk,
        "attempt": work.attempts,
        "attempts_left": MAX_ATTEMPTS - work.attempts,
        "attempt_token": work.attempt_token,
        "heartbeat_s": HEARTBEAT_S,
        "lease_s": settings.LEASE_S,
        "options": work.options,
        "model": model_files.id_of(model),
        "references": [
            references.reference_json(each) | {"url": f"{base}/reference?id={each.decision_id}"}
            for each in known
        ],
        "report": {name: f"{base}/{name}" for name in ("heartbeat", "result", "release")},
    }


def _of_job(job: Job, base: str) -> tuple[Json, list[Photo]]:
    def source(of: Job, query: str = "") -> Json:
        own, position = of.photo, of.photo.position_on(job.map)
        file = {"url": f"{base}/photo{query}", "sha256": own.sha256, "name": own.name}
        return file | {"position": position and asdict(position)}

    members = sorted(walks.members_of(job), key=lambda member: job.members.index(member.pk))
    return {
        "kind": job.kind,
        "photo": source(job),
        "members": [{"id": each.pk, **source(each, f"?id={each.pk}")} for each in members],
        "map": _map(base, job.map.sha256, job.map.given_metres_per_pixel),
    }, references.for_job(job)


def _of_call(call: SingleCall, base: str) -> tuple[Json, list[Photo]]:
    photo = {"url": f"{base}/photo", "sha256": call.photo_sha256, "name": "ground_image"}
    overhead, known = _map(base, call.map_sha256, call.metres_per_pixel), []
    # Otherwise the row has all that it takes. A failed attempt may mean that the map has changed.
    if (call.references or call.attempts > 1) and call.map is not None:
        overhead = _map(base, call.map.sha256, call.map.given_metres_per_pixel)
        if call.references and call.map.is_current:
            others = references.usable(call.map.project).exclude(sha256=call.photo_sha256)
            known = references.offered(others, call.references["near"])
    return {
        "kind": "call",
        "photo": photo | {"position": call.position},
        "members": [],
        "map": overhead | {"passing": call.map_id is None},
    }, known


def _map(base: str, sha256: str, metres_per_pixel: float | None) -> Json:
    return {"url": f"{base}/map", "sha256": sha256, "metres_per_pixel": metres_per_pixel}
