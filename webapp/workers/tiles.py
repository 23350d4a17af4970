"""Lets workers on other machines share the indexing of a map, through the server's cache."""

import io
import zipfile
from pathlib import Path

from django.http import Http404, HttpResponse, HttpResponseBase
from rest_framework import serializers
from rest_framework.request import Request

from localization import stores
from localization.folders import replacing
from webapp.errors import BadRequest
from webapp.shapes import parse
from webapp.workers.leases import Work
from webapp.workers.protocol import attempt_view

_MOST_BYTES = 16 << 20


class TileName(serializers.Serializer):
    layer = serializers.RegexField(r"^[a-z0-9][a-z0-9.+-]{0,63}\Z")
    column = serializers.IntegerField(min_value=0, max_value=10**6)
    row = serializers.IntegerField(min_value=0, max_value=10**6)


@attempt_view("POST", "PUT")
def tile(request: Request, work: Work) -> HttpResponseBase | None:
    path = _path_of(request, work)
    if request.method == "PUT":
        content = request.read(_MOST_BYTES)
        if not zipfile.is_zipfile(io.BytesIO(content)):
            raise BadRequest("The tile is no whole .npz file.", "Send the cached file as it is.")
        if not path.exists():
            with replacing(path) as scratch:
                scratch.write_bytes(content)
        stores.release(path)
        return None
    if path.exists():
        return HttpResponse(path.read_bytes(), "application/octet-stream")
    return None if stores.claim(path) else HttpResponse(status=202)


def _path_of(request: Request, work: Work) -> Path:
    """Where the server's own worker keeps it too."""
    if work.map is None:
        raise Http404
    name = parse(TileName, request.query_params)
    folder = stores.maps_folder() / work.map.frame.fingerprint([work.map.sha256]) / name["layer"]
    return stores.tile_path(folder, (name["column"], name["row"]))
