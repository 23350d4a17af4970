"""Photos by place: gathered for a view of the map, or those that show one spot."""

import math
from collections.abc import Iterator
from typing import Any

from django.db import connection
from django.db.models import Avg, Count, F, Func, IntegerField, Min, QuerySet, Sum
from django.db.models.functions import Cast, Floor

from localization.arrays import Floats
from webapp.chunks import chunks
from webapp.maps.models import Map
from webapp.photos import standing
from webapp.photos.models import Photo

MAX_CELLS = 64


def clusters(
    photos: QuerySet[Photo], box: list[float], cell_px: float, x: F | Func, y: F | Func
) -> list[dict[str, Any]]:
    """One entry for each cell that holds photos. The cells stay put when the box moves."""
    cell_px = max(cell_px, (box[2] - box[0]) / MAX_CELLS, (box[3] - box[1]) / MAX_CELLS)
    x0, y0 = (math.floor(edge / cell_px) * cell_px for edge in box[:2])
    x1, y1 = (math.ceil(edge / cell_px) * cell_px for edge in box[2:])
    placed = photos.alias(at_x=x, at_y=y)
    # SQLite's cast cuts, and PostgreSQL's rounds.
    whole: Any = Floor if connection.vendor == "postgresql" else lambda value: value
    column, row = (
        Cast(whole((F(name) - start) / cell_px), IntegerField())
        for name, start in (("at_x", x0), ("at_y", y0))
    )
    cells = (
        placed.filter(at_x__gte=x0, at_x__lt=x1, at_y__gte=y0, at_y__lt=y1)
        .values(cell=column * 2 * MAX_CELLS + row)
        .annotate(
            count=Count("*"),
            sure=Sum(Cast("trusted", IntegerField())),
            mean_x=Avg("at_x"),
            mean_y=Avg("at_y"),
            first=Min("id"),
            heading=Min("theta"),
        )
    )
    return [
        {
            "x": round(cell["mean_x"], 2),
            "y": round(cell["mean_y"], 2),
            "count": cell["count"],
            "trusted": cell["sure"],
            **({"photo": cell["first"], "theta": cell["heading"]} if cell["count"] == 1 else {}),
        }
        for cell in cells
    ]


def showing(
    photos: QuerySet[Photo], overhead: Map, x: float, y: float
) -> Iterator[tuple[Photo, Floats]]:
    """Each photo with a trusted pose that has the spot in view, and where; the newest first."""
    across, down = F("x") - x, F("y") - y
    near = photos.alias(spare=F("reach_px") * F("reach_px") - across * across - down * down).filter(
        x__gte=-1e9, trusted=True, spare__gte=0
    )
    times = near.values_list("id", "taken_s")
    newest = sorted(times, key=lambda row: (row[1] is None, -(row[1] or 0), row[0]))
    for ids in chunks((pk for pk, _ in newest), 100):
        found = overhead.project.photos.in_bulk(ids)
        for photo in filter(None, map(found.get, ids)):
            posed = standing.posed(photo, overhead)
            if posed and (uv := posed.uv_of((x, y))) is not None:
                yield photo, uv
