"""Gives a map its scale or its place on the globe, or corrects them."""

import math
from typing import Any

import numpy as np
from rest_framework import serializers

from localization.controls import MAX_POINTS, fit_controls
from localization.frames import MapFrame
from localization.maps import check_frame, check_scale
from localization.systems import find_system
from localization.tables import parse_degrees
from webapp.errors import BadRequest
from webapp.maps import services
from webapp.maps.api import map_for, map_json, require_say
from webapp.projects.models import Can
from webapp.routing import Call, endpoint
from webapp.shapes import Finite, Pixel, Shape


class ControlPoint(Shape):
    x = Pixel()
    y = Pixel()
    # Text, since people also type degrees, minutes and seconds.
    east = serializers.CharField(max_length=60)
    north = serializers.CharField(max_length=60)


class Placing(Shape):
    metres_per_pixel = Finite(required=False)
    points = serializers.ListField(child=ControlPoint(), max_length=MAX_POINTS, required=False)
    crs = serializers.CharField(max_length=40, default="EPSG:4326")
    check = serializers.BooleanField(default=False, help_text="Only report the fit.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("points" in attrs) == ("metres_per_pixel" in attrs):
            raise serializers.ValidationError("Give either points or metres_per_pixel.")
        return attrs


@endpoint("POST", Can.OPERATE, Placing, slow=True)
def place_map(call: Call, map_id: int) -> dict[str, Any]:
    overhead, reply = map_for(call, map_id), dict[str, Any]()
    require_say(call)
    if "points" in call.data:
        crs, points = find_system(call.data["crs"]), call.data["points"]
        table = np.reshape([_numbers(each, crs.is_geographic) for each in points], (-1, 4))
        fit = fit_controls(overhead.frame, table[:, :2], table[:, 2:], crs)
        frame, reply = fit.frame, {"kind": fit.kind, "misses_m": fit.misses_m}
        if overhead.crs_wkt:
            middle = frame.to_lon_lat(frame.width / 2, frame.height / 2)
            moved_m = overhead.frame.ground_of(*middle) - overhead.frame.size_m / 2
            reply["moved_m"] = round(math.hypot(*moved_m), 2)
    elif overhead.crs_wkt:
        raise BadRequest(
            "The map's georeference gives its scale.", "Correct it with control points."
        )
    else:
        check_scale(call.data["metres_per_pixel"])
        frame = MapFrame(overhead.width, overhead.height, None, None, call.data["metres_per_pixel"])
        check_frame(frame, "At that scale, the map")
    reply["metres_per_pixel"] = frame.metres_per_pixel
    if not call.data["check"]:
        reply["map"] = map_json(services.reframe(overhead, frame))
        call.record(
            "placed a map", f"{overhead}: {call.data.get('points', frame.metres_per_pixel)}"
        )
    return reply


def _numbers(point: dict[str, Any], in_degrees: bool) -> list[float]:
    try:
        east, north = (
            parse_degrees(point[name], sides) if in_degrees else float(point[name])
            for name, sides in (("east", "EW"), ("north", "NS"))
        )
    except ValueError:
        east = north = math.nan
    if not math.isfinite(east + north):
        raise BadRequest(
            f"{point['east']} and {point['north']} are not a pair of coordinates.",
            "Give easting or longitude first, with a point for decimals.",
        )
    return [point["x"], point["y"], east, north]
