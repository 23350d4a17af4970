"""What a browser needs to draw on a map, and to check its own projection."""

import math
from typing import Any

from pyproj import CRS

from localization.frames import MapFrame, corners


def describe_geometry(frame: MapFrame) -> dict[str, Any]:
    return {
        "metres_per_pixel": list(frame.metres_per_pixel),
        "ground_from_pixel": frame.ground_from_pixel[:2, :2].ravel().tolist(),
        "crs_name": CRS.from_wkt(frame.crs_wkt).name if frame.crs_wkt else None,
        "control_points": _control_points(frame) if frame.crs_wkt else [],
    }


def _control_points(frame: MapFrame) -> list[dict[str, float]]:
    # Inside the edges, because a world map's corners lie on the poles.
    inner = corners(0.1, 0.1, 0.9, 0.9) * (frame.width, frame.height)
    points = []
    for x, y in [(frame.width / 2, frame.height / 2), *inner.tolist()]:
        lon, lat = frame.to_lon_lat(x, y)
        if math.isfinite(lon + lat):
            points.append({"x": x, "y": y, "lon": lon, "lat": lat})
    return points
