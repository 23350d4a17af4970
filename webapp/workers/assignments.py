"""All that a worker is told of a job or a single call, as plain data."""

from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.urls import reverse

from webapp.calls.models import SingleCall
from webapp.jobs import references, walks
from webapp.jobs.models import Job
from webapp.maps.models import Map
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
    if work.map_id and not worker.token.is_local:
        own["tile_url"] = f"{base}/tile"
    told: Json = own | {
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
    if worker.protocol == 1:
        for each in (told, *told["references"]):
            each["options"] = _without_mountings(each["options"])
    return told


def _without_mountings(options: Json) -> Json:
    """A worker of the first protocol refuses a profile that has them, and gets no scan."""
    profiles = [
        {name: value for name, value in each.items() if not name.startswith("scan_")}
        for each in options["profiles"]
    ]
    return options | {"profiles": profiles}


def _of_job(job: Job, base: str) -> tuple[Json, list[Photo]]:
    def source(of: Job, query: str = "") -> Json:
        own, position = of.photo, of.photo.position_on(job.map)
        file: Json = {"url": f"{base}/photo{query}", "sha256": own.sha256, "name": own.name}
        if own.scan:
            file |= _scan(f"{base}/scan{query}", own.scan.sha256, own.scan.suffix, own.has_picture)
        return file | {"position": position and asdict(position)}

    unordered = walks.members_of(job) if job.members else ()
    members = sorted(unordered, key=lambda member: job.members.index(member.pk))
    return {
        "kind": job.kind,
        "photo": source(job),
        "members": [{"id": each.pk, **source(each, f"?id={each.pk}")} for each in members],
        "map": _stored_map(base, job.map),
    }, references.for_job(job)


def _of_call(call: SingleCall, base: str) -> tuple[Json, list[Photo]]:
    sha256 = call.photo_sha256 or call.scan_sha256
    photo: Json = {"url": f"{base}/photo", "sha256": sha256, "name": "ground_image"}
    if call.scan_sha256:
        photo |= _scan(f"{base}/scan", call.scan_sha256, call.scan_suffix, bool(call.photo_sha256))
    overhead, known = _map(base, call.map_sha256, call.metres_per_pixel, call.road_map_sha256), []
    # Otherwise the row has all that it takes. A failed attempt may mean that the map has changed.
    if (call.references or call.attempts > 1) and call.map is not None:
        overhead = _stored_map(base, call.map)
        if call.references and call.map.is_current:
            others = references.usable(call.map.project).exclude(sha256=call.photo_sha256)
            known = references.offered(others, call.references["near"])
    return {
        "kind": "call",
        "photo": photo | {"position": call.position},
        "members": [],
        "map": overhead | {"passing": call.map_id is None},
    }, known


def _scan(url: str, sha256: str, suffix: str, has_picture: bool) -> Json:
    return {"scan": {"url": url, "sha256": sha256, "suffix": suffix, "alone": not has_picture}}


def _stored_map(base: str, overhead: Map) -> Json:
    return _map(base, overhead.sha256, overhead.given_metres_per_pixel, overhead.road_map_sha256)


def _map(base: str, sha256: str, metres_per_pixel: float | None, road_map_sha256: str) -> Json:
    told: Json = {"url": f"{base}/map", "sha256": sha256, "metres_per_pixel": metres_per_pixel}
    if road_map_sha256:
        told["road_map"] = {"url": f"{base}/road-map", "sha256": road_map_sha256}
    return told
