"""Gives a map its georeference, or corrects it, from points whose coordinates are known."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pyproj import CRS, Transformer

from localization.arrays import Floats
from localization.errors import BadOption
from localization.frames import MapFrame, transform
from localization.maps import check_frame
from localization.positions import is_far_off
from localization.tables import read_table

MAX_POINTS = 100
# A click and a handheld GPS are each about this good.
_CLICK_PX, _SURVEY_M = 2.0, 1.0
_WORST_SHARE, _WORST_M = 0.01, 10.0
_LEAST_SPREAD_SHARE = 0.02
_MOST_STRETCH = 3.0
_HINT = "Check each point, and that easting or longitude comes first."


@dataclass(frozen=True)
class Fit:
    frame: MapFrame
    kind: str
    misses_m: list[float]


def read_controls(path: Path) -> tuple[Floats, Floats, str | None]:
    """Pixels, coordinates, and the code of their system if the table says it."""
    layouts = [("x_px", "y_px", "lon", "lat"), ("x_px", "y_px", "easting", "northing")]
    rows = read_table(path, layouts)
    in_degrees = bool(rows) and "lon" in rows[0].columns
    table = []
    for row in rows:
        values = [row.number(name, -1e9, 1e9) for name in layouts[1][: 2 if in_degrees else 4]]
        if in_degrees:
            values += [row.degrees("lon", -180, 360, "EW"), row.degrees("lat", -90, 90, "NS")]
        if None in values:
            raise row.fault("a value is empty")
        table.append(values)
    points = np.array(table, float).reshape(-1, 4)
    codes = {"EPSG:4326"} if in_degrees else {row.cells.get("crs", "") for row in rows} - {""}
    if len(codes) > 1:
        raise BadOption(f"{path} names several coordinate systems.", "Give all points in one.")
    return points[:, :2], points[:, 2:], next(iter(codes), None)


def fit_controls(frame: MapFrame, xy_px: Floats, coordinates: Floats, crs: CRS) -> Fit:
    """The simplest change that the points bear out: a shift, then a turn and scale, then a skew."""
    least = 1 if frame.crs_wkt else 2
    if not least <= len(xy_px) <= MAX_POINTS:
        raise BadOption(f"This map needs {least} to {MAX_POINTS} control points.", "Add more.")
    if not ((xy_px >= 0) & (xy_px <= (frame.width, frame.height))).all():
        raise BadOption(
            "A point lies outside the image.", "Count x and y from its top left, y down."
        )
    lon, lat = Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(
        *coordinates.T.tolist()
    )
    if not (np.abs(np.column_stack([lon, lat])) <= (360, 90)).all():
        raise BadOption(f"A point is no place in {crs.name}.", _HINT)
    start = frame
    if frame.crs_wkt is None or is_far_off(frame, frame.ground_of(lon[0], lat[0])):
        # Swapped coordinates fit one point or two without a miss.
        if frame.crs_wkt and len(xy_px) < 3:
            raise BadOption(
                "These points would move the map by over 10 km.",
                f"{_HINT} If the map is that far out, give three.",
            )
        start, least = _provisional(frame, lon[0], lat[0]), 2
    here_m = transform(start.ground_from_pixel, xy_px)
    true_m = transform(start.ground_from_pixel, start.from_lon_lat(np.array(lon), np.array(lat)))
    if not np.isfinite(true_m).all():
        raise BadOption("A point lies far from the others, or from the map.", _HINT)
    spreads = np.linalg.svd(here_m - here_m.mean(axis=0), compute_uv=False)
    spread_out = int((spreads > _LEAST_SPREAD_SHARE * start.size_m.max()).sum())
    kinds = [("shift", _shift), ("turn and scale", _similarity), ("skew", _affine)]
    # Three points fit any skew exactly, so a mistake in one would go unseen.
    kinds = kinds[least - 1 : 1 + min(spread_out, 1 + (len(xy_px) > 3))]
    if not kinds:
        raise BadOption("The points are too close together.", "Choose some far apart on the map.")
    for kind, solve in kinds:
        change = solve(here_m, true_m)
        misses_m = np.linalg.norm(transform(change, here_m) - true_m, axis=1)
        pixel_m = np.linalg.svd((change @ start.ground_from_pixel)[:2, :2], compute_uv=False)
        fit = Fit(_changed(start, change), kind, misses_m.round(2).tolist())
        if misses_m.max() <= _SURVEY_M + _CLICK_PX * pixel_m[0]:
            break
    extent_m = pixel_m[0] * math.hypot(frame.width, frame.height)
    if misses_m.max() > max(_WORST_M, _WORST_SHARE * extent_m):
        worst = int(misses_m.argmax()) + 1
        raise BadOption(
            f"The points disagree: number {worst} is {misses_m.max():.0f} m out.", _HINT
        )
    stretch = np.linalg.svd(change[:2, :2], compute_uv=False)
    if np.linalg.det(change) <= 0 or stretch[0] > _MOST_STRETCH * stretch[1]:
        raise BadOption("These points would mirror or crush the map.", _HINT)
    check_frame(fit.frame, "By these points, the map")
    return fit


def _provisional(frame: MapFrame, lon: float, lat: float) -> MapFrame:
    """Metre pixels, north up, in the UTM zone of the first point."""
    crs = CRS.from_epsg((32601 if lat >= 0 else 32701) + int((lon + 180) % 360 // 6))
    east, north = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(lon, lat)
    affine = (1, 0, east - frame.width / 2, 0, -1, north + frame.height / 2)
    return MapFrame(frame.width, frame.height, affine, crs.to_wkt("WKT2_2019"))


def _changed(frame: MapFrame, change: Floats) -> MapFrame:
    affine = frame.crs_from_pixel @ frame.pixel_from_ground @ change @ frame.ground_from_pixel
    return replace(frame, affine=tuple(affine[:2].ravel().tolist()))


def _shift(here: Floats, there: Floats) -> Floats:
    change = np.eye(3)
    change[:2, 2] = (there - here).mean(axis=0)
    return change


def _similarity(here: Floats, there: Floats) -> Floats:
    spin, shift = np.polyfit(here @ (1, 1j), there @ (1, 1j), 1)
    return np.array(
        [[spin.real, -spin.imag, shift.real], [spin.imag, spin.real, shift.imag], [0, 0, 1]]
    )


def _affine(here: Floats, there: Floats) -> Floats:
    rows = np.linalg.lstsq(np.column_stack([here, np.ones(len(here))]), there, rcond=None)[0].T
    return np.vstack([rows, [0, 0, 1]])
