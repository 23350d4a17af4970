"""The map as the network sees it: square tiles with a margin."""

from collections.abc import Callable

import numpy as np

from localization.arrays import Mask, Pixels
from localization.encoding import TOKEN_PX, filled, valid_tokens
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
