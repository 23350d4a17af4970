"""Where a site's photos were really taken: from site.json, or else from truth.csv."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from localization.arrays import Floats
from localization.errors import BadOption
from localization.frames import MapFrame, PixelPose
from localization.sites import Site
from localization.tables import read_table

LABELS = ("camera", "weather", "season")


@dataclass(frozen=True)
class Truth:
    xy_m: Floats
    heading_rad: float | None
    labels: dict[str, str] = field(default_factory=dict)

    @classmethod
    def on_globe(
        cls, frame: MapFrame, lon: float, lat: float, bearing_deg: float | None
    ) -> "Truth":
        xy_m = frame.ground_of(lon, lat)
        if bearing_deg is None or _far_off(frame, xy_m):
            return cls(xy_m, None)
        return cls(xy_m, frame.ground_heading(bearing_deg, frame.from_lon_lat(lon, lat)))


def _far_off(frame: MapFrame, xy_m: Floats) -> bool:
    return bool(np.abs(xy_m - frame.size_m / 2).max() > frame.size_m.max() + 10_000)


def read_truth(site: Site, frame: MapFrame) -> dict[Path, Truth]:
    """Photos that neither file names are left out."""
    names = _Names(site)
    truths = dict(_from_table(site.folder / "truth.csv", names, frame))
    for name, pose in site.poses.items():
        try:
            truths[names.find(name)] = _from_pose(pose, frame)
        except LookupError as error:
            raise BadOption(
                f"In {site.folder / 'site.json'}, the pose of {name!r}: {error.args[0]}.",
                "Mend the file.",
            ) from error
    if not truths:
        raise BadOption(
            f"{site.folder} has no true poses.", "Add truth.csv with photo,lat,lon,heading_deg."
        )
    return dict(sorted(truths.items()))


class _Names:
    """Finds a photo by its name or path, whatever the case or the slashes."""

    def __init__(self, site: Site) -> None:
        self._paths: dict[str, list[Path]] = defaultdict(list)
        self._exact = {
            path.relative_to(site.folder / "photos").as_posix(): path for path in site.photo_paths
        }
        for path in site.photo_paths:
            parts = path.relative_to(site.folder).parts
            for name in {path.stem, *("/".join(parts[start:]) for start in range(len(parts)))}:
                self._paths[self._key(name)].append(path)

    @staticmethod
    def _key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")

    def find(self, name: str) -> Path:
        found = [self._exact[name]] if name in self._exact else self._paths[self._key(name)]
        if len(found) != 1:
            count = "several photos" if found else "no photo"
            raise LookupError(f"the photos folder has {count} named {name!r}")
        return found[0]


def _from_table(path: Path, names: _Names, frame: MapFrame) -> Iterator[tuple[Path, Truth]]:
    if not path.exists():
        return
    seen: dict[Path, tuple[float | None, ...]] = {}
    for row in read_table(path, ("photo", "lat", "lon", "heading_deg")):
        lat, lon = row.number("lat", -90, 90), row.number("lon", -180, 360)
        bearing_deg = row.number("heading_deg", -360, 360)
        try:
            photo = names.find(row.cells.get("photo", ""))
        except LookupError as error:
            raise row.fault(error.args[0]) from error
        if lat is None or lon is None:
            raise row.fault("lat or lon is empty")
        if seen.setdefault(photo, (lat, lon, bearing_deg)) != (lat, lon, bearing_deg):
            raise row.fault(f"{photo.name} has another pose on an earlier line")
        if frame.crs_wkt is None:
            raise BadOption(
                f"{path} gives coordinates, but the map has no georeference.",
                "Give pixel poses in site.json.",
            )
        truth = Truth.on_globe(frame, lon, lat, bearing_deg)
        if _far_off(frame, truth.xy_m):
            raise row.fault("the position is over 10 km off the map; lat and lon may be swapped")
        yield photo, truth


def _from_pose(pose: Any, frame: MapFrame) -> Truth:
    values: list[Any] = (
        [pose.get(key) for key in ("x", "y", "theta")] if isinstance(pose, dict) else [None] * 3
    )
    x, y, theta = values
    numbers = (x, y) if theta is None else values
    if not all(type(value) in (int, float) and math.isfinite(value) for value in numbers):
        raise LookupError("x, y and theta must be numbers")
    xy_m, heading_rad = frame.ground_pose(PixelPose(x, y, theta or 0))
    labels = {name: str(pose[name]) for name in LABELS if name in pose}
    return Truth(xy_m, None if theta is None else heading_rad, labels)
