from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework import serializers
from rest_framework.decorators import api_view, parser_classes
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from webapp import limits, storage
from webapp.errors import TooLarge
from webapp.maps import services, tiles, uploads
from webapp.maps.models import Map, MapUpload
from webapp.parsing import parse
from webapp.projects.access import project_for


class NewUpload(serializers.Serializer):
    name = serializers.CharField(max_length=limits.NAME_CHARS)
    size = serializers.IntegerField(min_value=0)


class Chunk(serializers.Serializer):
    offset = serializers.IntegerField(min_value=0)


class Finish(serializers.Serializer):
    metres_per_pixel = serializers.FloatField(allow_null=True, default=None)
    sidecars = serializers.ListField(child=serializers.FileField(), max_length=4, default=list)


def map_json(overhead: Map) -> dict[str, Any]:
    base = reverse("api-map", args=[overhead.project_id])
    return {
        "id": overhead.pk,
        "name": overhead.name,
        "sha256": overhead.sha256,
        "width": overhead.width,
        "height": overhead.height,
        "affine": overhead.affine,
        "crs_wkt": overhead.crs_wkt or None,
        **overhead.geometry,
        "tile_url": f"{base}/tiles/{overhead.sha256}/{{level}}/{{column}}/{{row}}",
        "tile_px": tiles.TILE_PX,
        "levels": tiles.level_count(overhead),
        "file_url": reverse("api-map-file", args=[overhead.project_id]),
    }


@api_view(["GET", "DELETE"])
def overhead_map(request: Request, project_id: int) -> Response:
    if request.method == "GET":
        return Response(map_json(_map_for(request, project_id)))
    services.remove_map(project_for(request, project_id, admin=True))
    return Response(status=204)


@api_view(["GET"])
def map_file(request: Request, project_id: int) -> HttpResponseBase:
    return storage.send_file(_map_for(request, project_id).path, "image/tiff", "map.tif")


@api_view(["GET"])
def tile(
    request: Request, project_id: int, sha256: str, level: int, column: int, row: int
) -> HttpResponse:
    picture = tiles.cut_tile(_map_for(request, project_id, sha256=sha256), level, column, row)
    return HttpResponse(picture.content, picture.content_type, headers=storage.CACHE_PRIVATELY)


@api_view(["POST"])
def begin_upload(request: Request, project_id: int) -> Response:
    project = project_for(request, project_id)
    return Response(_upload_json(uploads.begin(project, **parse(NewUpload, request.data))), 201)


@api_view(["PUT", "DELETE"])
def upload(request: Request, project_id: int, upload_id: int) -> Response:
    pending = _upload_for(request, project_id, upload_id)
    if request.method == "DELETE":
        uploads.discard(pending)
        return Response(status=204)
    chunk = request.read(limits.CHUNK_BYTES + 1)
    if len(chunk) > limits.CHUNK_BYTES:
        raise TooLarge("The chunk is too large.", f"Send {limits.CHUNK_BYTES} bytes at most.")
    uploads.write_chunk(pending, parse(Chunk, request.query_params)["offset"], chunk)
    return Response(_upload_json(pending))


@api_view(["POST"])
@parser_classes([MultiPartParser, JSONParser])
def finish_upload(request: Request, project_id: int, upload_id: int) -> Response:
    pending = _upload_for(request, project_id, upload_id)
    data = parse(Finish, request.data)
    for file in data["sidecars"]:
        if file.size > limits.SIDECAR_BYTES:
            raise TooLarge(f"{file.name} is too large to be a georeference.", "Leave it out.")
    sidecars = {file.name: file.read() for file in data["sidecars"]}
    return Response(map_json(uploads.finish(pending, sidecars, data["metres_per_pixel"])), 201)


def _map_for(request: Request, project_id: int, **conditions: str) -> Map:
    maps = Map.objects.select_related("project")
    return get_object_or_404(maps, project=project_for(request, project_id), **conditions)


def _upload_for(request: Request, project_id: int, upload_id: int) -> MapUpload:
    return get_object_or_404(project_for(request, project_id).map_uploads, pk=upload_id)


def _upload_json(pending: MapUpload) -> dict[str, Any]:
    url = reverse("api-map-upload", args=[pending.project_id, pending.pk])
    return {"url": url, "received": pending.received, "chunk_bytes": limits.CHUNK_BYTES}
