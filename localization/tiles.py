"""The map as the network sees it: square tiles with a margin, and a cache of their features."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from localization.arrays import Mask, Pixels
from localization.encoding import TOKEN_PX, filled, valid_tokens
from localization.folders import replacing
from localization.levels import Box, Levels

Progress = Callable[[str, int, int], None]
"""Called with a label, the steps done and the steps in all."""
Tile = tuple[int, int]
Arrays = dict[str, np.ndarray]

TILE, MARGIN = 24, 2
"""In tokens."""
TILE_PX = (TILE + 2 * MARGIN) * TOKEN_PX


def read_tile(levels: Levels, metres_per_pixel: float, tile: Tile) -> tuple[Pixels, Mask]:
    """Its pixels with the margin, and which of its own tokens have imagery."""
    patch = levels.read(metres_per_pixel, Box.tile(*tile, TILE).grow(MARGIN).times(TOKEN_PX))
    return filled(patch), valid_tokens(patch.valid)[MARGIN:-MARGIN, MARGIN:-MARGIN]


class TileCache:
    def __init__(
        self, folder: Path, make: Callable[[Tile], Arrays], label: str, progress: Progress
    ) -> None:
        self._folder, self._make, self._label, self._progress = folder, make, label, progress

    def fill(self, tiles: Iterable[Tile]) -> None:
        missing = [tile for tile in tiles if not self._path(tile).exists()]
        for done, tile in enumerate(missing):
            self._progress(self._label, done, len(missing))
            # Another process on the same map may have got here first.
            if not self._path(tile).exists():
                arrays = self._make(tile)
                with replacing(self._path(tile)) as scratch:
                    np.savez(scratch, allow_pickle=False, **arrays)
        if missing:
            self._progress(self._label, len(missing), len(missing))

    def filled(self) -> list[Tile]:
        names = (path.stem.partition("_") for path in self._folder.glob("*.npz"))
        return [(int(column), int(row)) for column, _, row in names]

    def load(self, tile: Tile, *names: str) -> Arrays:
        with np.load(self._path(tile)) as saved:
            return {name: saved[name] for name in names or saved}

    def _path(self, tile: Tile) -> Path:
        return self._folder / f"{tile[0]}_{tile[1]}.npz"
