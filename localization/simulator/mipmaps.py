"""Repeating textures that can be sampled at any distance without aliasing."""

import cv2
import numpy as np

from localization.arrays import Floats, Pixels

_LEVELS = 7
# OpenCV's remap takes no row longer than 32,767.
_ROW = 4096


def lookup(image: np.ndarray, x: Floats, y: Floats) -> Floats:
    """Bilinear values as (channels, points). The first pixel's centre is (0, 0) here."""
    grid = np.zeros((2, len(x) // _ROW + 1, _ROW), np.float32)
    grid[0].ravel()[: len(x)], grid[1].ravel()[: len(x)] = x, y
    values = cv2.remap(image, grid[0], grid[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.array(values.reshape(grid[0].size, -1)[: len(x)].T, np.float32, order="C")


class Mipmaps:
    """Square RGBA tiles of one size, at halving sizes, packed into one sheet."""

    def __init__(self, tiles: list[Pixels]) -> None:
        self.side = len(tiles[0])
        sides = [max(1, self.side >> level) for level in range(_LEVELS)]
        lefts = [0, *[len(tiles) * (self.side + 2)] * (_LEVELS - 1)]
        tops = [0, 0, *np.cumsum([side + 2 for side in sides[1:-1]]).tolist()]
        width = lefts[1] + len(tiles) * (sides[1] + 2)
        self._sheet = np.zeros((self.side + 2 * _LEVELS, width, 4), np.uint8)
        for index, tile in enumerate(tiles):
            for side, left, top in zip(sides, lefts, tops, strict=True):
                if side < len(tile):
                    tile = np.asarray(cv2.resize(tile, (side, side), interpolation=cv2.INTER_AREA))
                place = self._sheet[top:, left + index * (side + 2) :][: side + 2, : side + 2]
                cv2.copyMakeBorder(tile, 1, 1, 1, 1, cv2.BORDER_WRAP, place)
        self._places = np.array([sides, lefts, tops], np.float32)

    def sample(self, u: Floats, v: Floats, spread: Floats, tile: Floats | int = 0) -> Floats:
        """(4, points) in 0..1. A tile repeats every 1 in u and v; `spread` is a pixel's size."""
        levels = np.log2(spread * self.side + 0.2).clip(0, _LEVELS - 1).astype(np.intp)
        side, left, top = (row.take(levels) for row in self._places)
        x = left + tile * (side + 2) + 0.5 + (u - np.floor(u)) * side
        return lookup(self._sheet, x, top + 0.5 + (v - np.floor(v)) * side) * np.float32(1 / 255)
