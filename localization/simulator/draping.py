"""Makes a world from a real orthophoto: flat ground, with trees where it shows woods."""

import math

import cv2
import numpy as np
import shapely
from numpy.random import Generator

from localization.arrays import Floats, Mask
from localization.errors import BadMap
from localization.frames import MapFrame, forward_of, similarity
from localization.images import Patch
from localization.levels import Box, Levels
from localization.maps import OverheadMap
from localization.simulator.plants import BROADLEAVES, Plant
from localization.simulator.world import GRASS, MARGIN_M, Canvas, World

_FINEST_M = 0.1
_TREE_M = 6.0
_PATH_M = 60


def drape(rng: Generator, overhead: OverheadMap, size_m: float) -> tuple[World, Patch, MapFrame]:
    """The world, its map and the map's frame, for the square with the most imagery."""
    levels = Levels(overhead)
    size_m = min(size_m, float(overhead.frame.size_m.min()))
    if size_m < 50:
        raise BadMap(f"{overhead.path.name} is under 50 m across.", "Drape a larger map.")
    pixel_m = MARGIN_M / round(MARGIN_M / min(max(2 * levels.finest_m, _FINEST_M), 1))
    side, margin = int(size_m / pixel_m), round(MARGIN_M / pixel_m)
    x, y = (_fullest_corner(levels, size_m) / pixel_m).astype(int).tolist()
    square = Box(x, y, x + side, y + side)
    around = levels.read(pixel_m, square.grow(margin))
    red, green, blue = np.moveaxis(cv2.blur(around.rgb, (5, 5)).astype(np.float32), -1, 0)
    growth = ((2 * green - red - blue) / (green + 10) * 6).clip(0, 1)
    pixels = np.dstack([around.rgb, (255 * growth).astype(np.uint8)])
    pixels[~around.valid] = GRASS
    world = World(side * pixel_m, Canvas(pixels, -MARGIN_M, pixel_m))
    woods = around.valid & (growth > 0.6) & (green < np.percentile(green[around.valid], 25))
    for xy_m in rng.uniform(0, world.size_m, (int((size_m / _TREE_M) ** 2), 2)):
        if _at(woods, xy_m[None], pixel_m).all():
            world.plants.append(Plant.of(rng, BROADLEAVES, xy_m, 0.8))
    world.paths += _paths(rng, world, around.valid & (growth < 0.5), green)
    inner = square.within(square.grow(margin))
    origin = similarity(pixel_m, 0, (x * pixel_m, y * pixel_m))
    return (
        world,
        Patch(around.rgb[inner], around.valid[inner]),
        overhead.frame.regridded(origin, side, side),
    )


def _at(grid: np.ndarray, xy_m: Floats, pixel_m: float) -> np.ndarray:
    x, y = ((xy_m + MARGIN_M) / pixel_m).astype(int).clip(0, len(grid) - 1).T
    return grid[y, x]


def _fullest_corner(levels: Levels, size_m: float) -> Floats:
    cell_m = max(size_m / 32, float(levels.map.frame.size_m.max()) / 512)
    valid, side = levels.read(cell_m, levels.bounds(cell_m)).valid, max(1, int(size_m / cell_m))
    if not valid.any():
        raise BadMap(f"{levels.map.path.name} has no imagery.", "Check its mask.")
    shares = cv2.matchTemplate(
        valid.astype(np.float32), np.ones((side, side), np.float32), cv2.TM_CCORR
    )
    best = np.argwhere(shares > 0.999 * shares.max())
    middle = best[np.linalg.norm(best - best.mean(axis=0), axis=1).argmin()]
    return np.minimum(middle[::-1] * cell_m, levels.map.frame.size_m - size_m)


def _paths(rng: Generator, world: World, bare: Mask, grey: Floats) -> list[shapely.LineString]:
    """The straight lines along which bare ground is most even, which are mostly roads."""
    lines = []
    for middle_m in rng.uniform(0, world.size_m, (4000, 2)):
        points_m = middle_m + np.outer(
            np.arange(_PATH_M) - _PATH_M / 2, forward_of(rng.uniform(0, math.pi))
        )
        open_share, tones = (_at(grid, points_m, world.ground.pixel_m) for grid in (bare, grey))
        lines.append((float(tones.std() + 100 * (1 - open_share.mean())), points_m[[0, -1]]))
    return [shapely.LineString(ends) for _, ends in sorted(lines, key=lambda line: line[0])[:40]]
