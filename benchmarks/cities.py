"""A flat, drawn city that never repeats, and drone photos of it from another day.

The simulator would take hours for 100 km². This draws them in seconds, with far less realism.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.random import Generator
from PIL import Image
from rasterio.enums import Resampling
from rasterio.windows import Window

from localization.arrays import Floats, Pixels
from localization.frames import similarity, transform, turn

BLOCK_M = 1054
"""Each block has a seed of its own. Three by three make 10 km²."""
PHOTO_PX = (800, 600)
FOCAL = 0.72
"""In picture widths."""
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_ANGLES_RAD = np.arange(8) * math.tau / 8
_RING = np.column_stack([np.cos(_ANGLES_RAD), np.sin(_ANGLES_RAD)])
_FIELDS = np.array([[96, 122, 64], [140, 128, 88], [170, 158, 104], [70, 98, 58], [128, 122, 116]])
_ROOFS = np.array([[160, 84, 62], [110, 110, 116], [205, 205, 200], [70, 72, 80], [84, 110, 150]])
_ASPHALT, _WATER, _LEAVES = (
    np.array(each, float) for each in ([84, 84, 88], [50, 78, 98], [44, 78, 42])
)
_CHANGED = 0.12


@dataclass(frozen=True)
class _Shape:
    outline_m: Floats
    colour: np.ndarray
    height_m: float = 0


def write_map(path: Path, side_m: int) -> None:
    """At 1 m a pixel. A smaller map is the top left corner of a larger one."""
    where = {"crs": "EPSG:32632", "transform": rasterio.Affine(1, 0, 495_000, 0, -1, 5_400_000)}
    layout = {"count": 3, "dtype": "uint8", "tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", "GTiff", side_m, side_m, **where, **layout) as raster:
        for row, column in np.ndindex((math.ceil(side_m / BLOCK_M),) * 2):
            rgb = _drawn(_block(column, row), similarity(), (BLOCK_M, BLOCK_M), (0.5, 0.4))
            x, y = column * BLOCK_M, row * BLOCK_M
            rgb = rgb[: side_m - y, : side_m - x]
            raster.write(rgb.transpose(2, 0, 1), window=Window(x, y, *rgb.shape[1::-1]))
        raster.build_overviews([2, 4, 8, 16], Resampling.average)


def write_photo(path: Path, rng: Generator, blocks: range, height_m: float) -> tuple[Floats, float]:
    """Straight down on one of those rows and columns of blocks. Returns its place and heading."""
    column, row = rng.choice(blocks, 2).tolist()
    xy_m, heading_rad = rng.uniform(height_m, BLOCK_M - height_m, 2), rng.uniform(0, math.tau)
    pixel_m = height_m * rng.normal(1, 0.03) / FOCAL / PHOTO_PX[0]
    ground_from_view = similarity(pixel_m, heading_rad, xy_m) @ similarity(
        shift=-np.array(PHOTO_PX) / 2
    )
    # Some things are gone, the crops have another colour, and the sun stands elsewhere.
    shapes = [
        _Shape(
            each.outline_m, each.colour * rng.normal(1, 0.1) + rng.normal(0, 5, 3), each.height_m
        )
        for each in _block(column, row)
        if not each.height_m or rng.random() > _CHANGED
    ]
    rgb = _drawn(shapes, np.linalg.inv(ground_from_view), PHOTO_PX, rng.normal(0, 0.5, 2))
    hazy = rgb * rng.uniform(0.7, 1, 3) + rng.uniform(0, 50) + rng.normal(0, 4, rgb.shape)
    Image.fromarray(hazy.clip(0, 255).astype(np.uint8)).save(path, quality=85)
    return xy_m + np.array([column, row]) * BLOCK_M, heading_rad


def _block(column: int, row: int) -> list[_Shape]:
    rng, ground, roads, things = np.random.default_rng([column, row]), [], [], []

    def box(middle_m: Floats, size_m: Floats | list[float], angle_rad: float) -> Floats:
        return middle_m + (_SQUARE * size_m) @ turn(angle_rad).T

    def tinted(colour: np.ndarray) -> Floats:
        return colour * rng.normal(1, 0.1) + rng.normal(0, 6, 3)

    for side_m in np.sort(rng.uniform(25, 150, 500))[::-1]:
        outline_m = box(rng.uniform(0, BLOCK_M, 2), side_m * rng.uniform(0.5, 1.5, 2), rng.random())
        ground.append(_Shape(outline_m, tinted(rng.choice(_FIELDS) if side_m > 28 else _WATER)))
    for _ in range(36):
        at_m, angle_rad = rng.uniform(0, BLOCK_M, 2), rng.uniform(0, math.tau)
        width_m, built, roof = rng.uniform(4, 11), rng.random(), rng.choice(_ROOFS)
        for _ in range(rng.integers(8, 30)):
            roads.append(_Shape(box(at_m, [26, width_m], angle_rad), _ASPHALT))
            for side in (-1, 1):
                if rng.random() < built:
                    size_m = rng.uniform(7, 20, 2)
                    back_m = turn(angle_rad) @ (0, side * (width_m + size_m[1] + rng.uniform(0, 8)))
                    colour = tinted(roof if rng.random() < 0.6 else rng.choice(_ROOFS))
                    things.append(_Shape(box(at_m + back_m, size_m, angle_rad), colour, 6))
            at_m, angle_rad = at_m + turn(angle_rad) @ (24, 0), angle_rad + rng.normal(0, 0.12)
    for middle_m in rng.uniform(0, BLOCK_M, (160, 2)):
        for at_m in rng.normal(middle_m, rng.uniform(4, 18), (rng.integers(1, 20), 2)):
            things.append(_Shape(at_m + _RING * rng.uniform(2, 5), tinted(_LEAVES), 5))
    return [*ground, *roads, *things]


def _drawn(
    shapes: list[_Shape], view_from_ground: Floats, size_px: tuple[int, int], shadow: object
) -> Pixels:
    rgb = np.full((*size_px[::-1], 3), _FIELDS[0], np.uint8)

    def fill(outline_m: Floats, colour: Floats) -> None:
        corners_px = np.rint(16 * (transform(view_from_ground, outline_m) - 0.5)).astype(np.int32)
        cv2.fillConvexPoly(rgb, corners_px, colour.tolist(), cv2.LINE_AA, 4)

    for each in shapes:
        if each.height_m:
            fill(each.outline_m + each.height_m * np.asarray(shadow), 0.6 * _LEAVES)
        fill(each.outline_m, each.colour)
    return np.asarray(cv2.GaussianBlur(rgb, (0, 0), 0.6), np.uint8)
