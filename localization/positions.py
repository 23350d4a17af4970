"""Where photos were taken, by a table or a track and not by their own tags."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from localization.errors import BadOption, BadPhoto
from localization.frames import MapFrame, PixelPose
from localization.naming import Key, Names
from localization.photos import read_photo
from localization.systems import find_system
from localization.tables import Row, read_table
from localization.tags import Tags
from localization.tracks import read_track

_PAIRS = (("lat", "lon"), ("x_px", "y_px"), ("easting", "northing"), ("x", "y"))
_MAGNETIC = re.compile(r"m|mag.*", re.IGNORECASE)
_FAR_OFF_M = 10_000.0


@dataclass(frozen=True)
class Position:
    """On the globe with a true bearing, or in the pixels of a map that has no georeference."""

    lon: float | None = None
    lat: float | None = None
    heading_deg: float | None = None
    xy_px: tuple[float, float] | None = None
    theta: float | None = None
    error_m: float | None = None

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Position":
        xy_px: Any = values.get("xy_px") and tuple(values["xy_px"])
        return replace(cls(**values), xy_px=xy_px)

    def over(self, tags: Tags) -> Tags:
        """What it does not give stays as the tags have it."""
        if self.lat is not None or self.xy_px is not None:
            place: dict[str, Any] = {"lat": self.lat, "lon": self.lon, "xy_px": self.xy_px}
            tags = replace(tags, **place, position_error_m=self.error_m, no_fix=False)
        if self.heading_deg is not None or self.theta is not None:
            tags = replace(tags, heading_deg=self.heading_deg, theta=self.theta)
        return tags

    def on(self, frame: MapFrame) -> tuple[tuple[float, float] | None, float | None]:
        """Its pixel and theta on a map, as far as it has them there."""
        if self.lon is None or self.lat is None or frame.crs_wkt is None:
            return self.xy_px, self.theta
        xy_m = frame.ground_of(self.lon, self.lat)
        pose = frame.pixel_pose(xy_m, 0)
        if self.heading_deg is None or is_far_off(frame, xy_m):
            return (pose.x, pose.y), None
        heading_rad = frame.ground_heading(self.heading_deg, np.array([pose.x, pose.y]))
        return (pose.x, pose.y), frame.pixel_pose(xy_m, heading_rad).theta


@dataclass(frozen=True)
class Shot:
    """What it takes to find a photo in a table or on a track."""

    name: str
    taken_s: float | None = None
    zone_s: float | None = None
    short_name: str | None = None
    """Tried if the table knows no photo by its `name`, as when it was made on another disk."""


@dataclass
class Found(Generic[Key]):
    positions: dict[Key, Position] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def shot_of(path: Path, name: str, short_name: str | None = None) -> Shot:
    try:
        tags = read_photo(path).tags
    except BadPhoto:  # It gets its message when it is located.
        return Shot(name, short_name=short_name)
    return Shot(name, tags.taken_s, tags.zone_s, short_name)


def is_far_off(frame: MapFrame, xy_m: np.ndarray) -> np.ndarray:
    return np.asarray(
        np.abs(xy_m - frame.size_m / 2).max(axis=-1) > frame.size_m.max() + _FAR_OFF_M
    )


def is_track(name: str) -> bool:
    return name.lower().endswith(".gpx")


def read_positions(
    path: Path,
    shots: Mapping[Key, Shot],
    frame: MapFrame,
    *,
    clock_offset_s: float | None = None,
    name: str | None = None,
    strict: bool = False,
) -> Found[Key]:
    """With `strict`, every line must name a photo and place it near the map."""
    name = name or str(path)
    if is_track(name):
        found = _from_track(path, name, shots, frame, clock_offset_s)
    elif clock_offset_s is not None:
        raise BadOption(f"{name} is no GPX track, so it takes no clock offset.", "Leave that out.")
    else:
        found = _from_table(path, name, shots, frame, strict)
    places = [(each.lon, each.lat) for each in found.positions.values() if each.lat is not None]
    far = is_far_off(frame, frame.ground_of(*np.array(places).T)) if places else np.zeros(0, bool)
    if far.any() and not far.all():
        found.notes.append(f"Positions from {name} that are over 10 km off the map: {far.sum()}.")
    elif far.any():
        raise BadOption(
            f"Every position from {name} is over 10 km off the map.",
            "Check that it is of this site, and that lat and lon are not swapped.",
        )
    if left := len(shots) - len(found.positions):
        found.notes.append(f"{name} gives nothing for {left} of the {len(shots)} photos.")
    return found


def _from_track(
    path: Path, name: str, shots: Mapping[Key, Shot], frame: MapFrame, offset_s: float | None
) -> Found[Key]:
    track = read_track(path, name)
    if frame.crs_wkt is None:
        raise BadOption(
            f"The map has no georeference, so {name} has no place on it.", "Give it one."
        )
    clocks = {key: (s.taken_s, s.zone_s) for key, s in shots.items() if s.taken_s is not None}
    fixes = track.match(list(clocks.values()), offset_s)
    positions = {
        key: Position(lon, lat, error_m=round(error_m, 1))
        for key, (lon, lat, error_m) in zip(clocks, fixes.tolist(), strict=True)
        if not math.isnan(lon)
    }
    return Found(positions)


def _from_table(
    path: Path, name: str, shots: Mapping[Key, Shot], frame: MapFrame, strict: bool
) -> Found[Key]:
    rows = read_table(path, [("photo", *pair) for pair in _PAIRS], name)
    names, found, strangers = Names({key: s.name for key, s in shots.items()}), Found[Key](), []
    if not any(names.matches(row.cells.get("photo", "")) for row in rows):
        names = Names({key: shot.short_name or shot.name for key, shot in shots.items()})
    for row in rows:
        photo = row.cells.get("photo", "")
        if not strict and not names.matches(photo):
            strangers.append(photo)
            continue
        try:
            key = names.find(photo)
        except LookupError as error:
            raise row.fault(error.args[0]) from error
        position = _position(row, frame)
        if frame.crs_wkt and _MAGNETIC.fullmatch(row.cells.get("heading_reference", "")):
            position = _from_magnetic(position, shots[key], frame)
        if strict:
            _require_near(row, position, frame)
        if position != Position() and found.positions.setdefault(key, position) != position:
            raise row.fault(f"{photo} has another pose on an earlier line")
    if strangers:
        found.notes.append(
            f"Lines of {name} that name no photo here: {len(strangers)}, such as {strangers[0]!r}."
        )
    if not (found.positions or strict):
        raise BadOption(
            f"{name} places none of the photos.",
            " ".join([*found.notes, "Check its photo column."]),
        )
    return found


def _from_magnetic(position: Position, shot: Shot, frame: MapFrame) -> Position:
    compass = Tags(magnetic_deg=position.heading_deg, taken_s=shot.taken_s)
    middle = frame.to_lon_lat(frame.width / 2, frame.height / 2)
    return replace(position, heading_deg=compass.heading_at(*middle))


def _require_near(row: Row, position: Position, frame: MapFrame) -> None:
    if position.lon is not None and position.lat is not None:
        if is_far_off(frame, frame.ground_of(position.lon, position.lat)):
            raise row.fault("the position is over 10 km off the map; lat and lon may be swapped")
    elif position.xy_px is None:
        raise row.fault("its position is empty")


def _position(row: Row, frame: MapFrame) -> Position:
    first, second = next(pair for pair in _PAIRS if set(pair) <= set(row.columns))
    heading_deg = row.degrees("heading_deg", -360, 360)
    heading_deg = None if heading_deg is None else heading_deg % 360
    error_m = row.number("error_m", 0, 1e5) or None
    if first == "lat":
        y, x, system = row.degrees("lat", -90, 90, "NS"), row.degrees("lon", -180, 360, "EW"), None
    else:
        x, y = (row.number(column, -1e9, 1e9) for column in (first, second))
        system = "pixels" if first == "x_px" else row.cells.get("crs", "").lower()
    if (x is None) != (y is None):
        raise row.fault(f"one of {first} and {second} is empty")
    # As in the tags, zeros are what a receiver writes when it has no fix.
    if x is None or y is None or (system is None and x == y == 0):
        on_globe = system != "pixels" and frame.crs_wkt is not None
        return Position(heading_deg=heading_deg if on_globe else None)
    if system == "pixels":
        return _from_pixels(frame, x, y, heading_deg, error_m)
    if frame.crs_wkt is None:
        raise row.fault("it gives coordinates, but the map has no georeference; use x_px and y_px")
    if system is not None:
        if first == "x" and not system:
            raise row.fault("x and y need a crs column, with pixels or a code such as EPSG:4326")
        x, y = _lon_lat(row, system, frame.crs_wkt, x, y)
    return Position(x, y, heading_deg, error_m=error_m)


def _from_pixels(
    frame: MapFrame, x: float, y: float, heading_deg: float | None, error_m: float | None
) -> Position:
    """On the globe where that can be, so that it holds on the map's next version too."""
    pose = PixelPose(x, y, math.radians(heading_deg or 0))
    if frame.crs_wkt is None or not all(map(math.isfinite, lon_lat := frame.to_lon_lat(x, y))):
        return Position(
            None, None, None, (x, y), None if heading_deg is None else pose.theta, error_m
        )
    if heading_deg is not None:
        heading_deg = frame.bearing_deg(np.array([x, y]), pose.theta)
    return Position(*lon_lat, heading_deg, error_m=error_m)


def _lon_lat(row: Row, code: str, own_wkt: str, x: float, y: float) -> tuple[float, float]:
    try:
        lon, lat = _to_wgs84(code, own_wkt).transform(x, y, errcheck=True)
    except (ProjError, BadOption) as error:
        raise row.fault("its coordinates or its crs cannot be used") from error
    if not (abs(lon) <= 360 and abs(lat) <= 90):
        raise row.fault("its coordinates lie outside their system")
    return lon, lat


@lru_cache(16)
def _to_wgs84(code: str, own_wkt: str) -> Transformer:
    crs = find_system(code) if code else CRS.from_wkt(own_wkt)
    return Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
