from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework import serializers
from rest_framework.response import Response

from webapp import limits
from webapp.errors import TooLarge
from webapp.projects.models import Can
from webapp.routing import Call, created, endpoint
from webapp.shapes import Id, Shape
from webapp.uploads import services
from webapp.uploads.models import Upload


class NewUpload(Shape):
    name = serializers.CharField(max_length=limits.NAME_CHARS)
    size = serializers.IntegerField(min_value=0)
    fingerprint = serializers.CharField(max_length=200, default="")


class Chunk(Shape):
    offset = Id()


def upload_for(call: Call, upload_id: int) -> Upload:
    return get_object_or_404(call.project.uploads, pk=upload_id, user=call.user)


@endpoint("POST", Can.OPERATE, NewUpload)
def begin(call: Call) -> Response:
    return created(_upload_json(services.begin(call.project, call.user, **call.data)))


@endpoint("PUT", Can.OPERATE, Chunk, slow=True, raw=True)
def put_chunk(call: Call, upload_id: int) -> dict[str, Any]:
    upload, chunk = upload_for(call, upload_id), call.request.read(limits.CHUNK_BYTES + 1)
    if len(chunk) > limits.CHUNK_BYTES:
        raise TooLarge("The chunk is too large.", f"Send {limits.CHUNK_BYTES} bytes at most.")
    services.write_chunk(upload, call.data["offset"], chunk)
    return _upload_json(upload)


@endpoint("DELETE", Can.OPERATE)
def discard(call: Call, upload_id: int) -> None:
    services.discard(upload_for(call, upload_id))


def _upload_json(upload: Upload) -> dict[str, Any]:
    url = reverse("api-upload", args=[upload.project_id, upload.pk])
    return {
        "id": upload.pk,
        "url": url,
        "received": upload.received,
        "chunk_bytes": limits.CHUNK_BYTES,
    }
