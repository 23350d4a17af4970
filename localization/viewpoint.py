"""Tells a view from the air from one on the ground, by the picture alone."""

from collections.abc import Callable

import numpy as np

from localization.arrays import Floats, Pixels
from localization.encoding import TOKEN_PX, unit
from localization.images import resize

_SIDE = 12
SURELY_GROUND, LIKELY_AIR = 0.45, 0.53


def airiness(encode: Callable[[Pixels], Floats], rgb: Pixels) -> float:
    """From above, a scene is much the same upside down, and its top is like its bottom."""
    square = resize(rgb, _SIDE * TOKEN_PX, _SIDE * TOKEN_PX)
    upright, turned = encode(square), np.rot90(encode(np.rot90(square, 2)), 2)
    reversible = (unit(upright) * unit(turned)).sum(axis=-1).mean()
    top, bottom = (unit(band.mean(axis=(0, 1))) for band in np.split(upright, 4)[::3])
    return float(reversible + top @ bottom) / 2
