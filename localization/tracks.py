"""Reads a GPX track, and finds on it the place of each photo's time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import gpxpy
import numpy as np
from gpxpy.gpx import GPX, GPXException
from pyproj import Geod

from localization.arrays import Floats
from localization.errors import BadOption
from localization.texts import read_text

MAX_BYTES = 32 << 20
_GEOD = Geod(ellps="WGS84")
_GPS_ERROR_M = 10.0
_BEYOND_S = 10.0
# Over a longer gap the camera may have gone anywhere, unless the logger merely paused in place.
_GAP_S, _PAUSE_S, _PAUSE_M = 120.0, 1800.0, 30.0
_ZONES_S = np.arange(-12 * 3600, 14 * 3600 + 1, 900)
# Loggers fill these loosely, and gpxpy is strict about them.
_UNUSED = re.compile(r"<(ele|fix|sat|[hvp]dop|speed|course|magvar|geoidheight)>[^<]*</\1>")
_HINT = "Export the recorded track again, as GPX."
_OFFSET_HINT = "Give the clock offset: how far the camera's clock is ahead of UTC"


@dataclass(frozen=True)
class Track:
    name: str
    times_s: Floats
    """In UTC, and in order."""
    lon_lat: Floats

    def match(self, clocks: Sequence[tuple[Any, float | None]], offset_s: float | None) -> Floats:
        """(photos, 3) of lon, lat and error in metres, from each photo's clock and its zone.

        A photo that was taken off the track gets NaN. `offset_s` comes before the zones.
        """
        if not clocks:
            raise BadOption(f"No photo has a time to find on {self.name}.", "Use the originals.")
        taken_s, zones_s = np.array(clocks, float).T
        unzoned = np.isnan(zones_s)
        if offset_s is not None:
            zones_s[:] = offset_s
        elif unzoned.any():
            self._require_utc(taken_s[unzoned])
        fixes = self.at(taken_s - np.nan_to_num(zones_s))
        if np.isnan(fixes).all():
            raise BadOption(
                f"No photo was taken while {self.name} was recorded, {_span(self.times_s)} UTC. "
                f"The camera's clock says {_span(taken_s)}.",
                _offset_hint(self._zones_that_fit(taken_s)),
            )
        return fixes

    def at(self, times_s: Floats) -> Floats:
        after = np.searchsorted(self.times_s, times_s).clip(0, len(self.times_s) - 1)
        before = np.where(self.times_s[after] > times_s, after - 1, after).clip(0)
        start, end = self.lon_lat[before].T, self.lon_lat[after].T
        gap_s, since_s = self.times_s[after] - self.times_s[before], times_s - self.times_s[before]
        bearing, _, gap_m = _GEOD.inv(*start, *end)
        bridged = (gap_s > 0) & ((gap_s <= _GAP_S) | ((gap_s <= _PAUSE_S) & (gap_m <= _PAUSE_M)))
        share = since_s / np.maximum(gap_s, 1e-9)
        near_s = np.minimum(np.abs(since_s), np.abs(gap_s - since_s))
        share = np.where(bridged, share, share.clip(0, 1).round())
        lon, lat, _ = _GEOD.fwd(start[0], start[1], bearing, share * gap_m)
        # Between two points the way may have bent, by more the further they are.
        astray_m = np.where(bridged, np.minimum(share, 1 - share) * gap_m, 1.5 * near_s)
        fixes = np.column_stack([lon, lat, np.hypot(_GPS_ERROR_M, astray_m)])
        return np.where((bridged | (near_s <= _BEYOND_S))[:, None], fixes, np.nan)

    def _zones_that_fit(self, taken_s: Floats) -> list[int]:
        sample = taken_s[:: max(1, len(taken_s) // 500)]
        counts = np.array([np.isfinite(self.at(sample - zone)[:, 0]).sum() for zone in _ZONES_S])
        return list(_ZONES_S[(counts == counts.max()) & (counts > 0)].tolist())

    def _require_utc(self, taken_s: Floats) -> None:
        """A clock with no zone is taken as UTC only where no other whole hour fits as well."""
        zones_s = self._zones_that_fit(taken_s)
        hours_s = [zone for zone in zones_s if zone % 3600 == 0]
        if zones_s and hours_s != [0]:
            raise BadOption(
                f"The photos name no time zone, so their place on {self.name} is in doubt.",
                _offset_hint(zones_s),
            )


def parse_offset(text: str) -> float:
    """Seconds, from +2, -03:30, +02:00:15 or 45s."""
    text = text.strip().replace("−", "-").upper().removeprefix("UTC").strip()
    if found := re.fullmatch(r"([-+]?\d{1,10}(?:\.\d+)?) ?S", text):
        return float(found[1])
    found = re.fullmatch(r"([-+]?)(\d{1,2})(?::([0-5]\d)(?::([0-5]\d))?)?", text)
    if found and (found[3] or int(found[2]) <= 14):
        hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:])
        return (-1 if found[1] == "-" else 1) * (3600.0 * hours + 60 * minutes + seconds)
    raise BadOption(
        f"{text!r} is no clock offset.", "Give one such as +2, -03:30, +02:00:15 or 45s."
    )


def read_track(path: Path, name: str) -> Track:
    gpx = _parse(path, name)
    points = [(point, number) for point, number, *_ in gpx.walk() if point.time]
    if not points:
        cause = "a track with no times" if gpx.get_track_points_no() else "no recorded track"
        raise BadOption(f"{name} holds {cause}, so photos cannot be placed on it.", _HINT)
    table = np.array(
        [(_seconds(each.time), each.longitude, each.latitude, at) for each, at in points]
    )
    if not (np.abs(table[:, 1:3]) <= (180, 90)).all():
        raise BadOption(f"{name} has a point that is not on the globe.", _HINT)
    # Loggers write zeros while they have no fix.
    table = table[table[:, 1:3].any(axis=1)]
    if not len(table):
        raise BadOption(f"{name} was recorded with no GPS fix.", _HINT)
    table = table[np.argsort(table[:, 0], kind="stable")]
    changes = np.flatnonzero(np.diff(table[:, 3]))
    jumps_m = _GEOD.inv(*table[changes, 1:3].T, *table[changes + 1, 1:3].T)[2]
    if len(changes) >= len(set(table[:, 3])) and np.median(jumps_m) > _PAUSE_M:
        raise BadOption(
            f"{name} holds tracks of different places at one time.", "Keep only the camera's."
        )
    return Track(name, table[:, 0], table[:, 1:3])


def describe_track(path: Path) -> dict[str, Any]:
    gpx = _parse(path, str(path))
    times_s = [_seconds(point.time) for point in gpx.walk(only_points=True) if point.time]
    return {
        "track_points": gpx.get_track_points_no(),
        "timed_track_points": len(times_s),
        "route_points": sum(len(route.points) for route in gpx.routes),
        "waypoints": len(gpx.waypoints),
        "span_utc": _span(np.array(times_s)) if times_s else None,
    }


def _parse(path: Path, name: str) -> GPX:
    text = read_text(path, name, MAX_BYTES)
    # No logger declares entities, and they can read other files or expand without end.
    if "<gpx" not in text or "<!ENTITY" in text:
        raise BadOption(f"{name} is not a GPX file.", _HINT)
    try:
        text = re.sub(
            r"<time>([^<]*)",
            lambda found: f"<time>{found[1].strip()}",
            _UNUSED.sub("", text[text.index("<gpx") :]),
        )
        return gpxpy.parse(text)
    except (GPXException, ValueError, OverflowError, RecursionError) as error:
        raise BadOption(f"{name} is damaged or cut short ({str(error)[:200]}).", _HINT) from error


def _seconds(time: datetime) -> float:
    """GPX times with no zone are in UTC."""
    try:
        return (time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp()
    except ValueError as error:
        raise BadOption("A time in the track has an impossible zone.", _HINT) from error


def _span(times_s: Floats) -> str:
    ends = np.array([times_s.min(), times_s.max()]).astype("datetime64[s]")
    return " to ".join(str(end).replace("T", " ") for end in ends)


def _offset_hint(zones_s: list[int]) -> str:
    worded = [
        f"{'+-'[zone < 0]}{abs(zone) // 3600:02}:{abs(zone) % 3600 // 60:02}" for zone in zones_s
    ]
    if not worded:
        return f"{_OFFSET_HINT}."
    fitting = worded[0] if len(worded) == 1 else f"Offsets from {worded[0]} to {worded[-1]}"
    return f"{_OFFSET_HINT}. {fitting} would fit."
