"""The server's side of the worker protocol; docs/api.md describes it."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, cast

from django.db import transaction
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework import serializers
from rest_framework.decorators import api_view, authentication_classes
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.jobs import queue, references, walks
from webapp.jobs.models import Job, Kind, Worker
from webapp.jobs.results import ReportedResult
from webapp.jobs.workers import WorkerToken
from webapp.photos.models import Photo
from webapp.shapes import Id, parse
from webapp.storage import send_file

HEARTBEAT_S = 1.0


class Progress(serializers.Serializer):
    label = serializers.CharField(max_length=200)  # type: ignore[assignment]
    done = serializers.IntegerField(min_value=0)
    total = serializers.IntegerField(min_value=0)


class Heartbeat(serializers.Serializer):
    progress = Progress(allow_null=True, default=None)


class Member(serializers.Serializer):
    id = Id()


class MemberResult(Member):
    result = ReportedResult()


class WalkResults(serializers.Serializer):
    members = MemberResult(many=True)


class Release(serializers.Serializer):
    reason = serializers.CharField(max_length=1000)


@api_view(["POST"])
@authentication_classes([WorkerToken])
def claim(request: Request) -> Response:
    job = queue.claim(cast(Worker, request.user))
    return Response(_assignment(job)) if job else Response(status=204)


def attempt_view(
    method: str,
) -> Callable[[Callable[[Request, Job], HttpResponseBase | None]], Callable[..., HttpResponseBase]]:
    """A call that only the attempt now holding the job may make."""

    def wrap(act: Callable[[Request, Job], HttpResponseBase | None]) -> Callable[..., Any]:
        @api_view([method])
        @authentication_classes([WorkerToken])
        @transaction.atomic
        def view(request: Request, job_id: int) -> HttpResponseBase:
            token = request.headers.get("Crossfix-Attempt", "")
            job = queue.held_job(cast(Worker, request.user), job_id, token)
            return act(request, job) or Response(status=204)

        return view

    return wrap


@attempt_view("GET")
def photo(request: Request, job: Job) -> HttpResponseBase:
    if job.kind == Kind.WALK:
        job = get_object_or_404(walks.members_of(job), pk=parse(Member, request.query_params)["id"])
    return send_file(job.photo.original_path, "application/octet-stream")


@attempt_view("GET")
def reference(request: Request, job: Job) -> HttpResponseBase:
    """Also one that was withdrawn meanwhile: a result that leans on it is not stored."""
    decided = Photo.everything.filter(project=job.photo.project)
    found = get_object_or_404(decided, decisions=parse(Member, request.query_params)["id"])
    return send_file(found.original_path, "application/octet-stream")


@attempt_view("GET")
def overhead_map(request: Request, job: Job) -> HttpResponseBase:
    return send_file(job.map.path, "image/tiff")


@attempt_view("POST")
def heartbeat(request: Request, job: Job) -> None:
    queue.heartbeat(job, parse(Heartbeat, request.data)["progress"])


@attempt_view("POST")
def result(request: Request, job: Job) -> None:
    if job.kind == Kind.WALK:
        members = parse(WalkResults, request.data)["members"]
        queue.finish_walk(job, {member["id"]: member["result"] for member in members})
    else:
        queue.finish(job, parse(ReportedResult, request.data))


@attempt_view("POST")
def release(request: Request, job: Job) -> None:
    queue.release(job, parse(Release, request.data)["reason"])


def _assignment(job: Job) -> dict[str, Any]:
    def url(name: str) -> str:
        return reverse(f"worker-{name}", args=[job.pk])

    def source(of: Job, query: str = "") -> dict[str, Any]:
        own, position = of.photo, of.photo.position_on(job.map)
        file = {"url": url("photo") + query, "sha256": own.sha256, "name": own.name}
        return file | {"position": position and asdict(position)}

    members = sorted(walks.members_of(job), key=lambda member: job.members.index(member.pk))
    return {
        "id": job.pk,
        "kind": job.kind,
        "attempt": job.attempts,
        "attempt_token": job.attempt_token,
        "heartbeat_s": HEARTBEAT_S,
        "lease_s": queue.LEASE.total_seconds(),
        "options": job.options,
        "photo": source(job),
        "members": [{"id": each.pk, **source(each, f"?id={each.pk}")} for each in members],
        "references": [
            references.reference_json(each) | {"url": f"{url('reference')}?id={each.decision_id}"}
            for each in references.offered(job)
        ],
        "map": {
            "url": url("map"),
            "sha256": job.map.sha256,
            "metres_per_pixel": job.map.given_metres_per_pixel,
        },
        "report": {name: url(name) for name in ("heartbeat", "result", "release")},
    }
