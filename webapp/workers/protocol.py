"""The server's side of the worker protocol; docs/workers.md describes it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import timezone
from rest_framework import serializers
from rest_framework.decorators import api_view, authentication_classes
from rest_framework.request import Request
from rest_framework.response import Response

from webapp import bells, limits, storage
from webapp.calls.models import SingleCall
from webapp.errors import Unavailable
from webapp.jobs import walks
from webapp.jobs.models import QUEUES, Job, Kind
from webapp.jobs.results import ReportedResult
from webapp.photos.models import Photo
from webapp.shapes import Finite, Id, parse
from webapp.storage import send_file
from webapp.waiting import Answer, ForNow, Reply
from webapp.workers import leases, model_files
from webapp.workers.assignments import assignment
from webapp.workers.dispatching import faster_is_idle
from webapp.workers.fleet import TokenBearer, WorkerBearer
from webapp.workers.leases import Work
from webapp.workers.models import Worker

View = Callable[..., HttpResponseBase]
_TABLES: dict[str, type[Work]] = {"jobs": Job, "calls": SingleCall}
_BYTES = "application/octet-stream"
_ATTACHED_BYTES = 16 << 20


def _text() -> serializers.CharField:
    return serializers.CharField(max_length=200, required=False)


class Speaker(serializers.Serializer):
    protocol = serializers.IntegerField(min_value=1, max_value=1000, default=1)


class Hello(Speaker):
    queue = serializers.ChoiceField(QUEUES)
    host, version, provider, precision, search, model = (_text() for _ in range(6))
    jobs = Id(default=0)
    photo_s = Finite(min_value=0, allow_null=True, default=None)


class Claim(Speaker):
    stay_ms = serializers.IntegerField(min_value=0, max_value=limits.WAIT_MS, default=0)
    attach = serializers.BooleanField(default=False)
    queue = serializers.ChoiceField(QUEUES, required=False)
    wait_ms = serializers.IntegerField(min_value=0, max_value=limits.WAIT_MS, default=0)


class Model(serializers.Serializer):
    id = _text()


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


def worker_view(*methods: str) -> Callable[[Callable[..., HttpResponseBase | None]], View]:
    def wrap(act: Callable[..., HttpResponseBase | None]) -> View:
        @api_view(list(methods))
        @authentication_classes([WorkerBearer])
        def view(request: Request, **ids: Any) -> HttpResponseBase:
            return act(request, cast(Worker, request.user), **ids) or Response(status=204)

        return view

    return wrap


def attempt_view(
    *methods: str,
) -> Callable[[Callable[[Request, Work], HttpResponseBase | None]], View]:
    """A call that only the attempt now holding the work may make."""

    def wrap(act: Callable[[Request, Work], HttpResponseBase | None]) -> View:
        def view(request: Request, worker: Worker, table: str, pk: int) -> HttpResponseBase | None:
            if table not in _TABLES:
                raise Http404
            token = request.headers.get("Crossfix-Attempt", "")
            return act(request, leases.held(_TABLES[table], pk, worker, token))

        return worker_view(*methods)(view)

    return wrap


@worker_view("POST", "DELETE")
def hello(request: Request, worker: Worker) -> None:
    rows = Worker.objects.filter(pk=worker.pk)
    if request.method == "DELETE":
        leases.release_all(worker, "the worker was stopped", counts=False)
        rows.delete()
        return
    facts = parse(Hello, request.data)
    columns = {name: facts.pop(name) for name in ("queue", "protocol")}
    rows.update(**columns, facts=facts, last_seen_at=timezone.now())


@api_view(["GET"])
@authentication_classes([TokenBearer])
def model(request: Request) -> Response:
    offer = model_files.offer(parse(Model, request.query_params).get("id"))
    return Response(offer) if offer else Response(status=202)


@api_view(["GET"])
@authentication_classes([TokenBearer])
def model_file(request: Request, sha256: str) -> HttpResponseBase:
    wanted = parse(Model, request.query_params).get("id")
    return send_file(model_files.path_of(wanted, sha256), _BYTES)


@worker_view("POST")
def claim(request: Request, worker: Worker) -> HttpResponseBase:
    asked = parse(Claim, request.data)
    # Its first claim may be ahead of its first hello.
    said = asked.get("queue", worker.queue), asked["protocol"]
    if said != (worker.queue, worker.protocol):
        worker.queue, worker.protocol = said
        worker.save(update_fields=["queue", "protocol"])

    def given(work: Work) -> Answer:
        return Answer(200, assignment(work, worker), _attachable(work) if asked["attach"] else b"")

    def look(tidy_first: bool = False) -> Answer | None:
        """If its token is revoked during the wait, the foreign key refuses the claim."""
        if call := leases.claim_call(worker):
            return given(call)
        if tidy_first:
            # A worker runs one job at a time, so one that asks again has lost the last.
            leases.take_back_lapsed(worker)
            return look() or (look() if walks.plan() else None)
        job = leases.claim_job(worker)
        return given(job) if job else None

    if answer := look(tidy_first=True):
        return Reply(answer)
    bells.ring(bells.IDLE)
    may_stay = asked["stay_ms"] > asked["wait_ms"] and not faster_is_idle(worker)
    wait_ms = asked["stay_ms" if may_stay else "wait_ms"]
    return ForNow(Answer(204), bells.WORK, wait_ms / 1000, look)


def _attachable(work: Work) -> bytes:
    """Otherwise the worker asks for the photo by itself, and hears what is wrong."""
    with suppress(OSError, Unavailable):
        if isinstance(work, SingleCall):
            return storage.local(work.query_path).read_bytes()
        # Not from a bucket: the lease runs, and the worker cannot renew it until it has the job.
        if work.kind == Kind.LOCATE and work.photo.size <= _ATTACHED_BYTES:
            return work.photo.original_path.read_bytes()
    return b""


@attempt_view("GET")
def photo(request: Request, work: Work) -> HttpResponseBase:
    if isinstance(work, SingleCall):
        return send_file(work.query_path, _BYTES)
    return send_file(_photo_of(request, work).original_path, _BYTES)


@attempt_view("GET")
def scan(request: Request, work: Work) -> HttpResponseBase:
    if isinstance(work, SingleCall):
        return send_file(work.scan_path, _BYTES)
    if (found := _photo_of(request, work).scan) is None:
        raise Http404
    return send_file(found.path, _BYTES)


def _photo_of(request: Request, job: Job) -> Photo:
    if job.kind == Kind.WALK:
        wanted = parse(Member, request.query_params)["id"]
        job = get_object_or_404(walks.members_of(job), pk=wanted)
    return job.photo


@attempt_view("GET")
def reference(request: Request, work: Work) -> HttpResponseBase:
    """Also one that was withdrawn meanwhile: a result that leans on it is not stored."""
    if work.map is None:
        raise Http404
    decided = Photo.everything.filter(project=work.map.project_id)
    found = get_object_or_404(decided, decisions=parse(Member, request.query_params)["id"])
    return send_file(found.original_path, _BYTES)


@attempt_view("GET")
def overhead_map(request: Request, work: Work) -> HttpResponseBase:
    if work.map is None:
        return send_file(work.map_path, _BYTES)
    return send_file(work.map.path, "image/tiff")


@attempt_view("GET")
def road_map(request: Request, work: Work) -> HttpResponseBase:
    if work.map is None:
        raise Http404
    return send_file(work.map.road_map_path, "image/tiff")


@attempt_view("POST")
def heartbeat(request: Request, work: Work) -> None:
    leases.heartbeat(work, parse(Heartbeat, request.data)["progress"])


@attempt_view("POST")
def result(request: Request, work: Work) -> None:
    if isinstance(work, Job) and work.kind == Kind.WALK:
        members = parse(WalkResults, request.data)["members"]
        leases.finish_walk(work, {member["id"]: member["result"] for member in members})
    else:
        leases.finish(work, parse(ReportedResult, request.data))


@attempt_view("POST")
def release(request: Request, work: Work) -> None:
    leases.release(work, parse(Release, request.data)["reason"])
