"""Stands a scan upright on the ground under its camera. See docs/coordinates.md."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from localization.arrays import Floats
from localization.encoding import unit
from localization.errors import BadScan
from localization.profiles import CameraProfile
from localization.scans.reading import Scan

# Nearer returns are the carrier's own, or the zeros that stand for no return.
_CARRIER_M, _RANGE_M = 2.5, 120.0
_MOST_POINTS, _SAMPLE = 300_000, 6000
_GROUND_REACH_M, _CELL_M = 24.0, 1.5
_TRIALS, _ON_PLANE_M, _UNDER_M = 96, 0.15, 1.0
_STEEPEST = math.tan(math.radians(25))
_LEAST_CELLS, _LEAST_SPREAD_M, _MOST_UNDER = 12, 1.0, 0.2
# Drivers often give points from the carrier's base, so the ground may be level with the origin.
_HEIGHTS_M, _MAST_M = (-0.3, 4.5), 8.0
_HINT = (
    "Give metres from the scanner, with x forward, y left and z up, "
    "or its mounting in a camera profile."
)


@dataclass(frozen=True, eq=False)
class Sweep:
    points_m: Floats
    """(points, 3): forward, left and up from the ground under the camera."""
    intensity: Floats | None
    height_m: float = 0.0
    """Of the camera, if the mounting is right."""
    scanner_m: tuple[float, float] = (0.0, 0.0)
    """Forward and left: where the rays start."""


def level(scan: Scan, profile: CameraProfile | None = None) -> Sweep:
    """Raises BadScan for a scan that shows no ground, as one in other units or axes does."""
    profile = profile or CameraProfile("none")
    stride = max(1, math.ceil(len(scan.points_m) / _MOST_POINTS))
    points_m = scan.points_m[::stride]
    mounting = scipy.spatial.transform.Rotation.from_euler(
        "xyz", profile.scan_rotation_deg, degrees=True
    ).as_matrix()
    with np.errstate(invalid="ignore", over="ignore"):
        x_m, y_m, z_m = mounted_m = mounting.astype(np.float32) @ points_m.T
        squares = x_m * x_m + y_m * y_m
        kept = np.flatnonzero(
            (squares > _CARRIER_M**2) & (squares < _RANGE_M**2) & (np.abs(z_m) < _RANGE_M)
        )
    if len(kept) < max(_LEAST_CELLS, 0.05 * np.count_nonzero(squares > _CARRIER_M**2)):
        raise BadScan(
            f"The scan has next to no points from {_CARRIER_M:g} to {_RANGE_M:g} m away.", _HINT
        )
    if np.abs(points_m[kept[::16], 2]).max() < _ON_PLANE_M:
        raise BadScan("The scan is flat, as from a single beam.", "Use a scanner with several.")
    mounted_m, offset_m = mounted_m.take(kept, axis=1), np.array(profile.scan_offset_m)
    highest_m = max(_HEIGHTS_M[1], min(profile.height_m or 0, _MAST_M) + offset_m[2] + 1)
    up, scanner_height_m = _ground(mounted_m[:, :: math.ceil(len(kept) / _SAMPLE)].T, highest_m)
    forward = unit(np.array([1.0, 0, 0]) - up[0] * up)
    axes = np.array([forward, np.cross(up, forward), up])
    ahead_m, aside_m, above_m = (axes @ offset_m).tolist()
    shift_m = np.array([[ahead_m], [aside_m], [scanner_height_m]], np.float32)
    return Sweep(
        (axes.astype(np.float32) @ mounted_m + shift_m).T,
        None if scan.intensity is None else scan.intensity[::stride][kept],
        scanner_height_m - above_m,
        (ahead_m, aside_m),
    )


def _ground(points_m: Floats, highest_m: float) -> tuple[Floats, float]:
    """The ground's upward normal and the scanner's height, from the lowest point of each cell."""
    points_m = points_m[np.abs(points_m[:, :2]).max(axis=1) < _GROUND_REACH_M].astype(float)
    points_m = points_m[np.argsort(points_m[:, 2])]
    cells = np.floor(points_m[:, :2] / _CELL_M) @ (1, 1000)
    lowest_m = points_m[np.unique(cells, return_index=True)[1]]
    refusal = BadScan(f"The scan shows no ground within {highest_m:g} m below the scanner.", _HINT)
    if len(lowest_m) < _LEAST_CELLS:
        raise refusal
    terms, z_m = np.column_stack([lowest_m[:, :2], np.ones(len(lowest_m))]), lowest_m[:, 2]
    # Near ground counts most: it is what the carrier stands on, and far ground may slope away.
    weights = 1 / np.hypot(np.hypot(*lowest_m.T[:2]), 4) ** 2
    trios = np.random.default_rng(0).choice(len(z_m), (_TRIALS, 3), p=weights / weights.sum())
    squares = terms[trios].transpose(0, 2, 1) @ terms[trios] + 1e-6 * np.eye(3)
    planes = np.linalg.solve(squares, terms[trios].transpose(0, 2, 1) @ z_m[trios, None])[..., 0]
    misses_m = z_m - planes @ terms.T
    votes = (np.abs(misses_m) < _ON_PLANE_M) @ weights - (misses_m < -_UNDER_M / 2) @ weights
    plane = planes[np.argmax(votes - (np.hypot(*planes.T[:2]) > _STEEPEST) * weights.sum())]
    for _ in range(2):
        on = np.abs(z_m - terms @ plane) < _ON_PLANE_M
        plane = np.linalg.lstsq(terms[on], z_m[on], rcond=None)[0]
    slope = math.hypot(*plane[:2])
    height_m = -float(plane[2]) / math.hypot(1, slope)
    above_m = points_m[:, 2] - points_m[:, :2] @ plane[:2] - plane[2]
    under = np.mean(above_m < -_UNDER_M)
    if (
        on.sum() < _LEAST_CELLS
        or np.linalg.eigvalsh(np.cov(lowest_m[on, :2].T))[0] < _LEAST_SPREAD_M**2
        or slope > _STEEPEST
        or not _HEIGHTS_M[0] < height_m < highest_m
        or under > _MOST_UNDER
    ):
        raise refusal
    return unit(np.array([-plane[0], -plane[1], 1])), height_m
