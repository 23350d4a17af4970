from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from django.db.models import Q
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework import serializers
from rest_framework.decorators import api_view, parser_classes
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from localization.levels import Levels
from localization.photos import read_photo
from localization.rendering import expected_photo
from webapp import limits, storage
from webapp.jobs import queue
from webapp.jobs.models import Job
from webapp.jobs.results import result_json
from webapp.parsing import parse
from webapp.photos import services
from webapp.photos.models import COPY_SIDES_PX, Photo, Status
from webapp.pictures import encode
from webapp.projects.access import project_for
from webapp.projects.models import Project

PAGE_SIZE = 500


class NewPhoto(serializers.Serializer):
    # The reader has a better message for an empty file.
    file = serializers.FileField(allow_empty_file=True)
    # Django strips the folders from an upload's own name.
    name = serializers.CharField(max_length=limits.NAME_CHARS, required=False)


class Changes(serializers.Serializer):
    after = serializers.RegexField(r"^[0-9]{1,18}-[0-9]{1,18}$", default="0-0")


class Selection(serializers.Serializer):
    status = serializers.ChoiceField(Status.values)


@api_view(["GET", "POST"])
@parser_classes([MultiPartParser])
def photos(request: Request, project_id: int) -> Response:
    project = project_for(request, project_id)
    if request.method == "GET":
        return Response(_changes(project, parse(Changes, request.query_params)["after"]))
    data = parse(NewPhoto, request.data)
    source, name = Path(data["file"].temporary_file_path()), data.get("name", data["file"].name)
    added, is_new = services.add_photo(project, source, name)
    return Response(_photos_json([added])[0] | {"duplicate": not is_new}, 201 if is_new else 200)


@api_view(["GET", "DELETE"])
def photo(request: Request, project_id: int, photo_id: int) -> Response:
    found = _photo_for(request, project_id, photo_id)
    if request.method == "GET":
        return Response(_photos_json([found])[0])
    services.remove_photo(found)
    return Response(status=204)


@api_view(["POST"])
def locate_one(request: Request, project_id: int, photo_id: int) -> Response:
    project = _photo_for(request, project_id, photo_id).project
    return Response({"queued": queue.enqueue(project, project.photos.filter(pk=photo_id))}, 202)


@api_view(["POST"])
def locate_many(request: Request, project_id: int) -> Response:
    project = project_for(request, project_id)
    chosen = project.photos.filter(**parse(Selection, request.data))
    return Response({"queued": queue.enqueue(project, chosen)}, 202)


@api_view(["GET"])
def original(request: Request, project_id: int, photo_id: int) -> HttpResponseBase:
    found = _photo_for(request, project_id, photo_id)
    save_as = PurePosixPath(found.name).name
    return storage.send_file(found.original_path, "application/octet-stream", save_as)


@api_view(["GET"])
def copy(
    request: Request, project_id: int, photo_id: int, sha256: str, size: str
) -> HttpResponseBase:
    found = _photo_for(request, project_id, photo_id)
    if size not in COPY_SIDES_PX or sha256 != found.sha256:
        raise Http404
    response = storage.send_file(found.copy_path(size), "image/jpeg")
    response["Cache-Control"] = storage.CACHE_PRIVATELY["Cache-Control"]
    return response


@api_view(["GET"])
def expected(request: Request, project_id: int, photo_id: int, rank: int) -> HttpResponse:
    """The view that the map leads one to expect from a candidate."""
    found = _photo_for(request, project_id, photo_id)
    job = get_object_or_404(found.jobs, is_latest=True)
    result = result_json(job, found.name)
    if result is None or not 1 <= rank <= len(result["candidates"]):
        raise Http404
    with job.map.open() as overhead:
        source, candidate = read_photo(found.original_path), result["candidates"][rank - 1]
        picture = encode(expected_photo(Levels(overhead), source, result["camera"], candidate, 640))
    return HttpResponse(picture.content, picture.content_type)


def _photo_for(request: Request, project_id: int, photo_id: int) -> Photo:
    return get_object_or_404(project_for(request, project_id).photos, pk=photo_id)


def _changes(project: Project, after: str) -> dict[str, Any]:
    revision, photo_id = map(int, after.split("-"))
    later = project.photos.filter(Q(revision__gt=revision) | Q(revision=revision, id__gt=photo_id))
    page = list(later.order_by("revision", "id")[:PAGE_SIZE])
    return {
        "photos": _photos_json(page),
        "next": f"{page[-1].revision}-{page[-1].pk}" if page else after,
        "more": len(page) == PAGE_SIZE,
        "total": project.photos.count(),
    }


def _photos_json(page: Sequence[Photo]) -> list[dict[str, Any]]:
    latest = Job.objects.filter(photo__in=page, is_latest=True).prefetch_related("candidates")
    jobs = {job.photo_id: job for job in latest}
    return [_photo_json(found, jobs.get(found.pk)) for found in page]


def _photo_json(found: Photo, job: Job | None) -> dict[str, Any]:
    ids = [found.project_id, found.pk]
    result = result_json(job, found.name) if job else None
    return {
        "id": found.pk,
        "name": found.name,
        "sha256": found.sha256,
        "width": found.description["width"],
        "height": found.description["height"],
        # The job is read after the photo, and may have ended in between.
        "status": result["status"] if result else found.status,
        "attempts": job.attempts if job else 0,
        "result": result,
        "url": reverse("api-photo", args=ids),
        "original_url": reverse("api-photo-original", args=ids),
        **{
            f"{size}_url": reverse("api-photo-copy", args=[*ids, found.sha256, size])
            for size in COPY_SIDES_PX
        },
    }
