"""The map resampled into the ground frame at one scale, in tiles that are read on demand."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from localization.arrays import Floats
from localization.frames import corners, similarity, transform
from localization.images import Patch
from localization.maps import OverheadMap

_TILE_PX = 512
_TILES_KEPT = 256


@dataclass(frozen=True)
class Box:
    """Whole cells of some grid, from (x0, y0) up to but not including (x1, y1)."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def around(cls, points: Floats) -> "Box":
        (x0, y0), (x1, y1) = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
        return cls(int(x0), int(y0), int(x1), int(y1))

    @classmethod
    def tile(cls, column: int, row: int, side: int) -> "Box":
        return cls(column * side, row * side, (column + 1) * side, (row + 1) * side)

    @property
    def width(self) -> int:
        return max(0, self.x1 - self.x0)

    @property
    def height(self) -> int:
        return max(0, self.y1 - self.y0)

    @property
    def area(self) -> int:
        return self.width * self.height

    def grow(self, cells: int) -> "Box":
        return Box(self.x0 - cells, self.y0 - cells, self.x1 + cells, self.y1 + cells)

    def times(self, factor: int) -> "Box":
        return Box(self.x0 * factor, self.y0 * factor, self.x1 * factor, self.y1 * factor)

    def centres(self) -> Floats:
        """(rows, columns, 2) as x, y."""
        x, y = np.arange(self.x0, self.x1, dtype=float), np.arange(self.y0, self.y1, dtype=float)
        return np.dstack(np.meshgrid(x + 0.5, y + 0.5))

    def split(self, side: int) -> list["Box"]:
        """Near-equal parts, none of them larger than `side`."""
        xs, ys = (
            np.linspace(low, high, math.ceil((high - low) / side) + 1).astype(int).tolist()
            for low, high in ((self.x0, self.x0 + self.width), (self.y0, self.y0 + self.height))
        )
        return [Box(x0, y0, x1, y1) for y0, y1 in pairwise(ys) for x0, x1 in pairwise(xs)]

    def clip(self, to: "Box") -> "Box":
        return Box(
            max(self.x0, to.x0), max(self.y0, to.y0), min(self.x1, to.x1), min(self.y1, to.y1)
        )

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """The rows and columns of this box in an array that holds `outer`."""
        x, y = self.x0 - outer.x0, self.y0 - outer.y0
        return slice(y, y + self.height), slice(x, x + self.width)

    def tiles(self, side: int) -> Iterator[tuple[int, int]]:
        """The column and row of each tile that this box touches."""
        if self.area:
            for row in range(self.y0 // side, math.ceil(self.y1 / side)):
                for column in range(self.x0 // side, math.ceil(self.x1 / side)):
                    yield column, row


class Levels:
    """At `metres_per_pixel`, pixel (x, y) of a level is ground point (x, y) × that scale."""

    def __init__(self, overhead: OverheadMap) -> None:
        self.map = overhead
        self.finest_m = math.sqrt(math.prod(overhead.frame.metres_per_pixel)) / 2
        self._tile = lru_cache(_TILES_KEPT)(self._read_tile)

    def bounds(self, cell_m: float) -> Box:
        width, height = np.ceil(self.map.frame.size_m / cell_m)
        return Box(0, 0, int(width), int(height))

    @cached_property
    def _overview(self) -> tuple[float, Patch]:
        pixel_m = float(self.map.frame.size_m.max()) / _TILE_PX
        return pixel_m, self._read_tile(pixel_m, 0, 0)

    def tiles_with_imagery(self, side_m: float) -> list[tuple[int, int]]:
        """The column and row of each square of that side in which the overview shows any."""
        pixel_m, overview = self._overview
        tile_of = ((np.arange(_TILE_PX) + 0.5) * pixel_m // side_m).astype(int)
        tiles, starts = np.unique(tile_of, return_index=True)
        rows = np.logical_or.reduceat(overview.valid, starts)
        shown = np.argwhere(np.logical_or.reduceat(rows, starts, axis=1))
        return [(column, row) for row, column in tiles[shown].tolist()]

    def read(self, metres_per_pixel: float, box: Box) -> Patch:
        patch = Patch.blank(box.width, box.height)
        for column, row in box.clip(self.bounds(metres_per_pixel)).tiles(_TILE_PX):
            tile, tile_box = (
                self._tile(metres_per_pixel, column, row),
                Box.tile(column, row, _TILE_PX),
            )
            shared = box.clip(tile_box)
            patch.rgb[shared.within(box)] = tile.rgb[shared.within(tile_box)]
            patch.valid[shared.within(box)] = tile.valid[shared.within(tile_box)]
        return patch

    def _read_tile(self, metres_per_pixel: float, column: int, row: int) -> Patch:
        origin_m = np.array([column, row]) * _TILE_PX * metres_per_pixel
        return self.cut(similarity(metres_per_pixel, 0, origin_m), _TILE_PX)

    def cut(self, ground_from_view: Floats, side_px: int) -> Patch:
        """A square at any scale and turn, straight from the raster."""
        frame, pixel_m = self.map.frame, math.hypot(*ground_from_view[:2, 0])
        raster_from_view = frame.pixel_from_ground @ ground_from_view
        outline = transform(raster_from_view, corners(0, 0, side_px, side_px))
        low, high = outline.min(axis=0), outline.max(axis=0)
        # With no turn or shear this is the square's own size, and the warp below only copies.
        width, height = np.rint((high - low) * frame.metres_per_pixel / pixel_m).astype(int)
        window = self.map.read_window(low[0], low[1], high[0], high[1], width, height)
        window_from_raster = np.diag([*((width, height) / (high - low)), 1]) @ similarity(
            shift=-low
        )
        return window.warp(window_from_raster @ raster_from_view, side_px, side_px)
