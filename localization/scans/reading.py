"""Reads a scan into the sensor's own frame, and refuses one that is in any other."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from localization.arrays import Floats
from localization.errors import BadScan
from localization.scans.clouds import Cloud
from localization.scans.files import check_size, scan_suffix
from localization.scans.formats import HEADER_BYTES, NUSCENES, read_cloud, starts_as_points

MAX_RANGE_M = 1_000.0
# Half of a sweep's points lie within some tens of metres, even from a sensor that sees far.
_MOST_MEDIAN_RANGE_M = 150.0
_TELLING_SHIFT_M, _OFF_CENTRE_M = 2.0, 4.0
_SAMPLE, _SECTORS = 10_000, 16
_FRAME_HINT = "Export one sweep in metres, with the sensor at (0, 0, 0), x forward and z up."
_AGAIN = "Copy or export it again."
# lazrs raises a RuntimeError, and pyproj's CRSError is one.
_DAMAGE = (ValueError, RuntimeError, LookupError, TypeError, EOFError, OverflowError, struct.error)


@dataclass(frozen=True, eq=False)
class Scan:
    points_m: Floats
    """(points, 3) float32 from the sensor: x forward, y left and z up, if it is mounted so."""
    intensity: Floats | None = None
    """(points,) in 0..1"""
    notes: tuple[str, ...] = ()
    """What had to be assumed, for the user to read."""


def read_scan(path: str | os.PathLike[str], name: str | None = None) -> Scan:
    """`name` gives the suffix of a file that is stored without one."""
    return _seen_from_sensor(_load(Path(path), name))


def describe_scan(path: Path) -> dict[str, Any]:
    """What the file holds, in its own coordinates, even where it cannot be a query."""
    cloud = _load(path, None)
    xyz = cloud.xyz[_returns(cloud.xyz)]
    scan, fault = None, None
    try:
        scan = _seen_from_sensor(cloud)
    except BadScan as error:
        fault = str(error)
    return {
        "format": cloud.format,
        "points": len(cloud.xyz),
        "returns": len(xyz),
        "intensity": _scaled(cloud.intensity) is not None,
        "lowest": tuple(xyz.min(axis=0).astype(float).round(3).tolist()) if len(xyz) else None,
        "highest": tuple(xyz.max(axis=0).astype(float).round(3).tolist()) if len(xyz) else None,
        "crs": cloud.crs,
        "in_sensor_frame": scan is not None,
        "note": " ".join(scan.notes) if scan else fault,
    }


def is_stray(path: Path) -> bool:
    """Whether it is a .bin file of some other kind, such as firmware. A damaged scan is not."""
    if scan_suffix(path) != ".bin":
        return False
    try:
        with path.open("rb") as file:
            start = file.read(HEADER_BYTES)
    except OSError:
        return False
    return any(start) and not starts_as_points(start)


def _load(path: Path, name: str | None) -> Cloud:
    if not path.is_file():
        raise BadScan(f"There is no scan at {path}.", "Check the path.")
    check_size(path.stat().st_size)
    try:
        content = path.read_bytes()
    except PermissionError as error:
        raise BadScan("The scan may not be read.", "Check its permissions.") from error
    if not content:
        raise BadScan("The scan's file is empty.", _AGAIN)
    try:
        with np.errstate(all="ignore"):
            return read_cloud(content, scan_suffix(name or path.name))
    except _DAMAGE as error:
        said = str(error).partition("\n")[0][:100].rstrip(".")
        cause = f" ({said})" if type(error) is ValueError else ""
        raise BadScan(f"The scan is damaged or cut short{cause}.", _AGAIN) from error


def _returns(xyz: Floats) -> Any:
    """Drivers write NaN or zeros for a beam that hit nothing."""
    x, y, z = xyz.T
    with np.errstate(all="ignore"):
        return np.isfinite(x + y + z) & ((x != 0) | (y != 0) | (z != 0))


def _seen_from_sensor(cloud: Cloud) -> Scan:
    kept = np.flatnonzero(_returns(cloud.xyz))
    if not len(kept):
        raise BadScan("The scan holds no points.", "Check that the sensor was running.")
    xyz_m, notes = cloud.xyz[kept] * cloud.unit_m, list[str]()
    if cloud.format == NUSCENES:
        xyz_m = np.column_stack([xyz_m[:, 1], -xyz_m[:, 0], xyz_m[:, 2]])
    if cloud.viewpoint:
        xyz_m = _from_viewpoint(xyz_m, cloud.viewpoint, notes)
    with np.errstate(over="ignore"):
        range_m = np.sqrt(np.einsum("ij,ij->i", xyz_m, xyz_m))
    if cloud.crs and np.median(range_m) > 1:
        where = f"is in the coordinates of {cloud.crs}"
        raise BadScan(f"The scan {where}, so the sensor's place in it is unknown.", _FRAME_HINT)
    if (median_m := np.median(range_m)) > _MOST_MEDIAN_RANGE_M:
        raise BadScan(
            f"The scan's points lie about {median_m:,.0f} from its origin, so it is in a map's "
            "coordinates or not in metres.",
            _FRAME_HINT,
        )
    near = range_m <= MAX_RANGE_M
    _require_centred(xyz_m[near][:: len(xyz_m) // _SAMPLE | 1, :2])
    intensity = None if cloud.intensity is None else _scaled(cloud.intensity[kept[near]])
    return Scan(xyz_m[near].astype(np.float32), intensity, tuple(notes))


def _require_centred(xy_m: Floats) -> None:
    """A spinning sensor's points lie evenly around it, so they show where it stood.

    Full sweeps reach an evenness of about 0.8 there; a part of one, or a thinned one, falls short.
    """
    middle_m = np.median(xy_m, axis=0)
    if np.hypot(*middle_m) < _OFF_CENTRE_M:
        return
    if _evenness(xy_m - middle_m) > max(0.7, _evenness(xy_m) + 0.2):
        raise BadScan(
            f"The sweep was taken at about ({middle_m[0]:.0f}, {middle_m[1]:.0f}), so it is in "
            "an odometry or map frame and its heading is unknown.",
            _FRAME_HINT,
        )


def _evenness(xy_m: Floats) -> float:
    """The emptiest sector's count over the mean."""
    counts, _ = np.histogram(np.arctan2(*xy_m.T), _SECTORS, (-np.pi, np.pi))
    return float(counts.min() / counts.mean())


def _from_viewpoint(xyz_m: Floats, viewpoint: tuple[float, ...], notes: list[str]) -> Floats:
    """Some programs move the points to the sensor's pose, and others only note that pose."""
    if viewpoint[:3] == (0, 0, 0) and viewpoint[4:] == (0, 0, 0):
        return xyz_m

    place_m, (w, *axis) = np.array(viewpoint[:3]), viewpoint[3:]
    if not (np.isfinite(viewpoint).all() and 0.5 < np.linalg.norm(viewpoint[3:]) < 2):
        raise BadScan("The scan's VIEWPOINT is not a pose.", _AGAIN)
    turn = scipy.spatial.transform.Rotation.from_quat([*axis, w])
    if np.linalg.norm(place_m[:2]) < _TELLING_SHIFT_M:
        if turn.magnitude() > np.radians(2):
            notes.append("The scan's VIEWPOINT is turned. Its points were taken as the sensor's.")
        return xyz_m
    # The nearest points ring the sensor, or lie just before it.
    as_it_is, moved = (
        np.quantile(np.hypot(*(xyz_m[:, :2] - origin).T), 0.2) for origin in (0, place_m[:2])
    )
    return turn.apply(xyz_m - place_m, inverse=True) if moved < as_it_is else xyz_m


def _scaled(intensity: Any) -> Floats | None:
    """Sensors count to 1, 255 or 65,535, and some to no fixed value."""
    if intensity is None or not len(intensity):
        return None
    with np.errstate(all="ignore"):
        values = np.nan_to_num(np.asarray(intensity, np.float32), posinf=0, neginf=0).clip(0)
    if values.min() == (highest := values.max()):
        return None
    bright = float(np.quantile(values, 0.995)) or float(highest)
    full = 1 if bright <= 1 else 255 if highest <= 255 else bright
    return np.minimum(values / np.float32(full), 1)
