"""What a scan shows from above: walls, trees, free space and the ground's reflectance.

Points are in metres from the camera with its heading up, as a lifted photo's are.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import scipy

from localization.arrays import Floats, Mask
from localization.ground.overlay import PIXEL_M
from localization.levels import Box
from localization.scans.levelling import Sweep

_REACH_PX = 128
REACH_M = _REACH_PX * PIXEL_M
_GRID = Box(0, 0, 0, 0).grow(_REACH_PX)
_SIDE, _CENTRES_M = _GRID.width, (_GRID.centres() * PIXEL_M).astype(np.float32)
_RANGES_M = np.linalg.norm(_CENTRES_M, axis=2)
_BEARINGS = 360
_TERRAIN_PX, _SLOPE = 4, 0.08
_GROUND_M = 0.25
# Over cars, hedges and people. A scanner that barely looks up sees near walls only lower down.
_TALL_M, _LEAST_TALL_M = 2.3, 1.4
_TOP_BEAM_RISE, _TOP_BEAM_BEARINGS = 0.015, 31
_UPRIGHT_M = 0.6
# A ray that ends lower than this passed over no roof on its way.
_UNDER_ROOFS_M = 3.0
_LINE_PX = 2.5
# How far a wall's points, and a thicket's, spread across their line, as a share of along it.
_THIN, _THICK = 0.2, 0.45
_FREE_PX, _TREE_PX = 5, 3
_SHINE_REACH_M, _MOST_SHINE = 28.0, 1200
_OUTLINE_POINTS, _LEAST_WALLS_M = 400, 10.0


@dataclass(frozen=True)
class Marks:
    points_m: Floats
    """(points, 2)"""
    values: Floats
    """(points, channels)"""


@dataclass(frozen=True)
class Shapes:
    walls: Marks
    """Each value is a normal that faces the scanner, as long as the wall that it stands for."""
    trees: Marks
    """Tall things that are no walls, with their area."""
    free: Marks
    """Where rays passed, with the area."""
    shine: Marks
    """How the ground's reflectance differs from that close by, and from that of all the rest."""

    @classmethod
    def of(cls, sweep: Sweep) -> "Shapes":
        forward_m, left_m, up_m = sweep.points_m.T
        scanner_m = -np.array(sweep.scanner_m[::-1], np.float32)
        x_m, y_m = -left_m - scanner_m[0], -forward_m - scanner_m[1]
        ranges_m, bearings = np.sqrt(x_m * x_m + y_m * y_m), _bearings(x_m, y_m)
        columns, rows = (
            (_REACH_PX - each / PIXEL_M).clip(0, _SIDE - 1).astype(np.intp)
            for each in (left_m, forward_m)
        )
        cells, near = rows * _SIDE + columns, np.hypot(forward_m, left_m) < REACH_M
        heights_m = up_m - _terrain(_extreme(cells[near], up_m[near], np.minimum)).ravel()[cells]
        rises, steepest = (up_m - sweep.height_m) / ranges_m, np.zeros(_BEARINGS, np.float32)
        np.maximum.at(steepest, bearings, rises)
        steepest = scipy.ndimage.maximum_filter1d(steepest, _TOP_BEAM_BEARINGS, mode="wrap")
        topmost = (rises > steepest[bearings] - _TOP_BEAM_RISE) & (rises > 0)
        high = heights_m > np.where(topmost, _LEAST_TALL_M, _TALL_M)
        # The furthest low return of each bearing. Its neighbours outvote a ray through a window.
        clear_m = np.zeros(_BEARINGS, np.float32)
        np.maximum.at(clear_m, bearings, ranges_m * (heights_m < _UNDER_ROOFS_M))
        clear_m = np.median([np.roll(clear_m, shift) for shift in (-1, 0, 1)], axis=0)
        rays_m = _CENTRES_M - scanner_m
        beyond_m = clear_m[_bearings(*rays_m.T).T] - np.linalg.norm(rays_m, axis=2)
        raised, ground = near & (heights_m > _GROUND_M), near & (np.abs(heights_m) < _GROUND_M)
        places_m = np.column_stack([x_m[raised], y_m[raised]]) + scanner_m
        walls, trees = _tall_things(
            cells[raised], places_m, heights_m[raised], high[raised], beyond_m
        )
        free = _pooled((beyond_m > 1) & (_RANGES_M < REACH_M), _FREE_PX)
        shine = Marks(np.zeros((0, 2), np.float32), np.zeros((0, 2), np.float32))
        if sweep.intensity is not None and ground.any():
            shine = _shine(cells[ground], sweep.intensity[ground])
        return cls(walls, trees, free, shine)

    @property
    def wall_length_m(self) -> float:
        return float(np.linalg.norm(self.walls.values, axis=1).sum())

    @property
    def has_walls(self) -> bool:
        return self.wall_length_m >= _LEAST_WALLS_M

    def mirrored(self) -> "Shapes":
        flip = np.array([-1, 1], np.float32)
        others = (Marks(m.points_m * flip, m.values) for m in (self.trees, self.free, self.shine))
        return Shapes(Marks(self.walls.points_m * flip, self.walls.values * flip), *others)

    def outline(self) -> list[list[float]]:
        """The walls as [forward, left]."""
        points_m = self.walls.points_m
        some_m = points_m[:: max(1, math.ceil(len(points_m) / _OUTLINE_POINTS))]
        return (-some_m[:, ::-1].astype(float)).round(1).tolist()


def _bearings(x_m: Floats, y_m: Floats) -> np.ndarray:
    return ((np.arctan2(y_m, x_m) / math.tau + 0.5) * _BEARINGS).astype(np.intp) % _BEARINGS


def _extreme(cells: np.ndarray, values: Floats, which: np.ufunc) -> Floats:
    """The least or the greatest value in each cell. An empty cell has 1000 the other way."""
    grid = np.full(_SIDE**2, -which(-1000, 1000), np.float32)
    which.at(grid, cells, values.astype(np.float32))
    return grid.reshape(_SIDE, _SIDE)


def _sums(cells: np.ndarray, values: Floats | None = None) -> Floats:
    return np.bincount(cells, values, _SIDE**2).reshape(_SIDE, _SIDE).astype(np.float32)


def _blurred(grid: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(grid, (0, 0), sigma_px), np.float32)


def _terrain(lowest_m: Floats) -> Floats:
    """The highest surface under the points that is nowhere steeper than a road."""
    side = _SIDE // _TERRAIN_PX
    surface_m = lowest_m.reshape(side, _TERRAIN_PX, side, _TERRAIN_PX).min(axis=(1, 3))
    # Reflections in wet roads and cars lie under the ground.
    surface_m[surface_m < -0.3 - _SLOPE * _RANGES_M[::_TERRAIN_PX, ::_TERRAIN_PX]] = 1000
    surface_m[side // 2, side // 2] = 0
    for _ in range(side // 2):
        around_m = cv2.erode(surface_m, np.ones((3, 3), np.uint8))
        surface_m = np.minimum(surface_m, around_m + _SLOPE * _TERRAIN_PX * PIXEL_M)
    return np.asarray(cv2.resize(cv2.medianBlur(surface_m, 3), (_SIDE, _SIDE)), np.float32)


def _tall_things(
    cells: np.ndarray, places_m: Floats, heights_m: Floats, high: Mask, beyond_m: Floats
) -> tuple[Marks, Marks]:
    """A wall is upright, thin and straight, and nothing low is seen through it."""
    top_m, foot_m = (_extreme(cells, heights_m, which) for which in (np.maximum, np.minimum))
    tall = _sums(cells[high]) > 0
    upright = tall & (top_m - foot_m > _UPRIGHT_M)
    counts = np.maximum(_sums(cells), 1)
    x_m, y_m = (_sums(cells, along) / counts for along in places_m.T)
    share = upright.astype(np.float32)
    total = _blurred(share, _LINE_PX) + 1e-9
    x, y, xx, xy, yy = (
        (_blurred(share * each, _LINE_PX) / total)[upright]
        for each in (x_m, y_m, x_m * x_m, x_m * y_m, y_m * y_m)
    )
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    spread, stretch = xx + yy, np.hypot(xx - yy, 2 * xy)
    across = np.sqrt((spread - stretch).clip(0) / (spread + stretch).clip(1e-3))
    long = ((np.sqrt((spread + stretch).clip(0) / 2) - 0.5) / 0.3).clip(0, 1)
    opaque = ((4 - beyond_m[upright]) / 2).clip(0, 1)
    sure = ((_THICK - across) / (_THICK - _THIN)).clip(0, 1) * long * opaque
    along_rad = np.arctan2(2 * xy, xx - yy) / 2
    points_m = np.column_stack([x_m[upright], y_m[upright]])
    normals = np.column_stack([-np.sin(along_rad), np.cos(along_rad)])
    normals *= -np.sign((normals * points_m).sum(axis=1, keepdims=True))
    # A wall that straddles two rows of cells is no longer for it.
    lengths_m = sure * PIXEL_M / (total[upright] * _LINE_PX * math.sqrt(math.tau)).clip(1)
    walled = np.zeros_like(upright)
    walled[upright] = kept = sure > 0.2
    trees = tall & (cv2.dilate(walled.view(np.uint8), np.ones((5, 5), np.uint8)) == 0)
    return Marks(points_m[kept], (normals * lengths_m[:, None])[kept]), _pooled(trees, _TREE_PX)


def _pooled(mask: Mask, side_px: int) -> Marks:
    side = _SIDE // side_px
    whole = (slice(side * side_px),) * 2
    shares, centres_m = (
        np.asarray(cv2.resize(each[whole], (side, side), interpolation=cv2.INTER_AREA), np.float32)
        for each in (mask.astype(np.float32), _CENTRES_M)
    )
    kept = shares > 0.2
    return Marks(centres_m[kept], shares[kept, None] * (side_px * PIXEL_M) ** 2)


def _shine(cells: np.ndarray, intensity: Floats) -> Marks:
    """Both channels have a spread of about 1, whatever scale the scanner reports in."""
    counts = _sums(cells)
    seen = (counts > 0) & (_RANGES_M < _SHINE_REACH_M)
    values = _sums(cells, intensity) / np.maximum(counts, 1) * seen
    values = np.log(values / (values.sum() / max(1, seen.sum()) + 1e-9) + 0.3) * seen
    around = _blurred(values, 6) / (_blurred(seen.astype(np.float32), 6) + 1e-9)
    both = np.column_stack(
        [(values - around)[seen], values[seen] - values.sum() / max(1, seen.sum())]
    )
    both = np.tanh(both / (np.sqrt(np.square(both).sum(axis=0) / max(1, len(both))) + 0.03))
    step = max(1, math.ceil(len(both) / _MOST_SHINE))
    return Marks(_CENTRES_M[seen][::step], both[::step].astype(np.float32))
