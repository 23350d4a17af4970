from itertools import islice
from typing import Any

from django.db.models import F
from django.db.models.functions import Coalesce
from rest_framework import serializers

from webapp.maps.services import require_map
from webapp.photos import places
from webapp.photos.describing import brief_json
from webapp.photos.selection import Filters, select
from webapp.projects.models import Can
from webapp.reviews.dashboard import failures
from webapp.routing import Call, endpoint
from webapp.shapes import Box, Finite, Id, Pixel

_PAGE_SIZE = 48


class View(Filters):
    box = Box()
    cell_px = Finite(min_value=1e-3, max_value=1e9)
    failures = serializers.BooleanField(default=False)


class Spot(Filters):
    x = Pixel()
    y = Pixel()
    offset = Id(default=0)


@endpoint("GET", Can.VIEW, View)
def points(call: Call) -> dict[str, Any]:
    photos, view = select(call.project, call.data), (call.data["box"], call.data["cell_px"])
    if call.data["failures"]:
        where = Coalesce("x", "gps_x"), Coalesce("y", "gps_y")
        return {"points": places.clusters(failures(photos), *view, *where)}
    return {"points": places.clusters(photos, *view, F("x"), F("y"))}


@endpoint("GET", Can.VIEW, Spot)
def spot(call: Call) -> dict[str, Any]:
    photos, overhead = select(call.project, call.data), require_map(call.project)
    found, offset = (
        places.showing(photos, overhead, call.data["x"], call.data["y"]),
        call.data["offset"],
    )
    page = list(islice(found, offset, offset + _PAGE_SIZE + 1))
    return {
        "photos": [brief_json(photo) | {"uv": uv.tolist()} for photo, uv in page[:_PAGE_SIZE]],
        "more": len(page) > _PAGE_SIZE,
    }
