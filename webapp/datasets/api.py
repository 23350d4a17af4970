from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from pyproj import CRS
from rest_framework import serializers
from rest_framework.response import Response

from webapp import storage
from webapp.datasets import formats, training, trash, zips
from webapp.datasets.models import TrainingSet
from webapp.datasets.tables import Table
from webapp.errors import BadRequest
from webapp.maps import systems
from webapp.maps.models import Map
from webapp.maps.services import require_map
from webapp.paging import Paged, page_of
from webapp.photos.selection import Filters, describe, select
from webapp.projects.access import deletions_of
from webapp.projects.models import NAME_CHARS, Can
from webapp.routing import Call, created, endpoint
from webapp.shapes import Finite, Shape

_PIXELS, _WGS84 = "pixels", "EPSG:4326"


class Export(Filters):
    format = serializers.ChoiceField([*formats.CONTENT_TYPES, "photos"], default="csv")
    table = serializers.ChoiceField(["photos", "marks"], default="photos")
    crs = serializers.CharField(max_length=40, required=False)
    uncertain = serializers.BooleanField(default=False)
    check = serializers.BooleanField(default=False)


class NewTrainingSet(Shape):
    name = serializers.CharField(max_length=NAME_CHARS)
    block_m = Finite(min_value=1, max_value=100_000, default=50)
    filters = Filters(default=dict)


@endpoint("GET", Can.VIEW, Export)
def export(call: Call) -> HttpResponseBase | None:
    kind, table = call.data["format"], call.data["table"]
    photos, overhead = select(call.project, call.data), require_map(call.project)
    crs = _crs_for(kind, call.data.get("crs"), overhead)
    # A browser shows nothing of a download's refusal, so a page asks first.
    if call.data["check"]:
        return None
    if call.request.method == "GET":
        call.record("exported", f"{table} as {kind}: {describe(photos.count(), call.data)}")
    if kind == "photos":
        archive = zips.tagged_copies(photos, overhead)
        return storage.send_stream(archive, "application/zip", f"{call.project} photos.zip")
    content = formats.write(Table.of(table, photos, overhead, crs, call.data["uncertain"]), kind)
    disposition = content_disposition_header(True, f"{call.project} {table}.{kind}") or ""
    headers = {"Content-Disposition": disposition, "Cache-Control": "private, no-cache"}
    return HttpResponse(content, formats.CONTENT_TYPES[kind], headers=headers)


@endpoint("GET", Can.VIEW, Paged)
def list_training_sets(call: Call) -> dict[str, Any]:
    sets = call.project.training_sets.order_by("id")
    return {"training_sets": list(map(_set_json, page_of(sets, call.data))), "total": sets.count()}


@endpoint("POST", Can.MANAGE, NewTrainingSet, slow=True)
def freeze(call: Call) -> Response:
    photos, overhead = select(call.project, call.data["filters"]), require_map(call.project)
    frozen = training.freeze(overhead, photos, call.user, call.data["name"], call.data["block_m"])
    call.record("froze a training set", f"{frozen}, with {frozen.counts['photos']} photos")
    return created(_set_json(frozen))


@endpoint("GET", Can.MANAGE)
def download_training_set(call: Call, set_id: int) -> HttpResponseBase:
    frozen = get_object_or_404(call.project.training_sets, pk=set_id)
    call.record("exported", f"the training set {frozen}")
    archive = zips.folder_zip(frozen.folder, frozen.name)
    return storage.send_stream(archive, "application/zip", f"{frozen}.zip")


@endpoint("DELETE", Can.MANAGE)
def delete_training_set(call: Call, set_id: int) -> None:
    frozen = get_object_or_404(call.project.training_sets, pk=set_id)
    trash.delete(frozen, call.project, call.user, f"the training set {frozen}")


@endpoint("GET", None, Paged)
def list_deletions(call: Call) -> dict[str, Any]:
    fields = ("id", "project_id", "subject", "at", "kept_until")
    rows = deletions_of(call.user)
    page = [{name: getattr(row, name) for name in fields} for row in page_of(rows, call.data)]
    return {"deletions": page, "total": rows.count()}


@endpoint("POST", None)
def restore(call: Call, deletion_id: int) -> None:
    trash.restore(get_object_or_404(deletions_of(call.user), pk=deletion_id), call.user)


@endpoint("DELETE", None)
def erase(call: Call, deletion_id: int) -> None:
    trash.erase(get_object_or_404(deletions_of(call.user), pk=deletion_id), call.user)


def _crs_for(kind: str, code: str | None, overhead: Map) -> CRS | None:
    if kind in ("kml", "photos"):
        crs = systems.find_crs(_WGS84, overhead)
        if code and (code.lower() == _PIXELS or systems.find_crs(code, overhead) != crs):
            raise BadRequest(f"KML and GPS tags are always in {_WGS84}.", "Leave the system out.")
        return crs
    code = code or (_WGS84 if overhead.crs_wkt else _PIXELS)
    if code.lower() == _PIXELS:
        return None
    crs = systems.find_crs(code, overhead)
    systems.coordinates(overhead, (overhead.width / 2, overhead.height / 2), crs)
    return crs


def _set_json(frozen: TrainingSet) -> dict[str, Any]:
    return {name: getattr(frozen, name) for name in ("id", "name", "counts", "created_at")}
