"""Coordinate systems that people choose to see or export positions in."""

from typing import Any

import numpy as np
from pyproj import CRS
from pyproj.exceptions import ProjError

from localization.arrays import Floats
from localization.systems import find_system
from webapp.errors import BadRequest
from webapp.maps.models import Map

_METRES_A_RADIAN = 6_378_137


def find_crs(code: str, overhead: Map) -> CRS:
    if not overhead.crs_wkt:
        raise BadRequest("The map has no place on the globe.", "Use pixels.")
    return find_system(code)


def coordinates(overhead: Map, xy_px: Any, crs: CRS) -> Floats:
    try:
        points = overhead.frame.to_crs(xy_px, crs)
    except ProjError:
        points = np.array(np.nan)
    if not np.isfinite(points).all():
        raise BadRequest(f"{crs.name} does not reach this site.", "Choose another system.")
    return points


def covers(crs: CRS, overhead: Map) -> bool:
    """Whether the site lies where the system is meant to be used."""
    area, centre = crs.area_of_use, overhead.geometry["control_points"][0]
    if area is None:
        return True
    span = (area.east - area.west) % 360 or 360
    return (centre["lon"] - area.west) % 360 <= span and area.south <= centre["lat"] <= area.north


def describe_crs(crs: CRS, overhead: Map) -> dict[str, Any]:
    """What a browser needs to compute in it, and to check itself."""
    xy_px = [(point["x"], point["y"]) for point in overhead.geometry["control_points"]]
    unit = crs.axis_info[0]
    return {
        "code": ":".join(crs.to_authority()),
        "name": crs.name,
        "wkt": crs.to_wkt("WKT2_2019"),
        "unit": unit.unit_name,
        "unit_m": unit.unit_conversion_factor * (_METRES_A_RADIAN if crs.is_geographic else 1),
        "covers_site": covers(crs, overhead),
        "control_points": coordinates(overhead, xy_px, crs).tolist(),
    }
