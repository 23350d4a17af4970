"""Generated surfaces. Every site shares them and they repeat, so none gives a place away."""

from enum import Enum
from functools import cache

import cv2
import numpy as np

from localization.arrays import Floats, Pixels
from localization.simulator.mipmaps import Mipmaps

_SIDE = 256


class Surface(Enum):
    """Its place on the sheet, its width and height in metres, and whether it must fit whole."""

    PLAIN = 0, 4.0, 4.0, False
    BRICK_HOUSE = 1, 3.2, 2.8, True
    RENDERED_HOUSE = 2, 3.4, 2.8, True
    BOARDED_HOUSE = 3, 3.6, 2.8, True
    OFFICE = 4, 3.0, 3.0, True
    RIBBED = 5, 3.0, 3.0, False
    WAREHOUSE = 6, 13.0, 9.0, True
    TILES = 7, 4.0, 4.0, False
    SHEET_ROOF = 8, 9.0, 11.0, True
    GRAVEL = 9, 9.0, 9.0, False
    STEEL = 10, 3.0, 6.0, False
    LEAVES = 11, 2.2, 2.2, False
    BOARDS = 12, 2.4, 2.4, False


def noise(seed: int, slope: float, side: int = _SIDE, stretch: float = 1) -> Floats:
    """Repeating, with a deviation of 1. A steeper slope is smoother."""
    fy, fx = np.fft.fftfreq(side)[:, None] * stretch, np.fft.rfftfreq(side)
    spectrum = np.fft.rfft2(np.random.default_rng(seed).normal(size=(side, side)))
    values = np.fft.irfft2(spectrum / (np.hypot(fx, fy) + 3 / side) ** slope)
    return ((values - values.mean()) / values.std()).astype(np.float32)


def _courses(rows: int, columns: int, spread: float, joint: float) -> Floats:
    """Bricks or tiles, each of its own shade."""
    v, u = np.mgrid[:_SIDE, :_SIDE] / _SIDE
    v = v * rows
    u = (u * columns + v.astype(int) / 2) % columns
    shades = np.random.default_rng(rows).normal(1, spread, (rows, columns))
    return np.where((v % 1 < 0.16) | (u % 1 < 0.07), joint, shades[v.astype(int), u.astype(int)])


def _tile(shade: Floats, *panes: tuple[float, float, float, float, int]) -> Pixels:
    """Alpha says where a face's own colour applies. Panes are u0, v0, u1, v1 and a grey."""
    tile = np.full((_SIDE, _SIDE, 4), 255, np.uint8)
    tile[..., :3] = (128 * shade * (1 + 0.035 * noise(1, 1.3))).clip(0, 255)[..., None]
    for *edges, grey in panes:
        u0, v0, u1, v1 = (round(edge * _SIDE) for edge in edges)
        # Glass mirrors the sky, and more of it towards the top.
        sheen = np.linspace(0, 40 * (grey < 80), v1 - v0)[:, None, None] * (0.8, 1, 1.25)
        tile[v0:v1, u0:u1, :3] = grey + sheen + 4 * noise(2, 2)[v0:v1, u0:u1, None]
        tile[v0:v1, u0:u1, 3] = 0
    return tile


@cache
def surfaces() -> Mipmaps:
    grain, streaks = 1 + 0.03 * noise(3, 0.4), 1 + 0.05 * noise(4, 1.2, stretch=12)
    ramp = np.arange(_SIDE) / _SIDE
    ribs, laps = 1 + 0.13 * np.sin(ramp * 24 * np.pi), (1.1 - 0.28 * (ramp * 16 % 1) ** 3)[:, None]
    seams = 1 - 0.12 * (ramp * 16 % 1 < 0.2)
    window = (0.27, 0.3, 0.73, 0.82, 222), (0.29, 0.33, 0.49, 0.8, 34), (0.51, 0.33, 0.71, 0.8, 40)
    ribbon = (0, 0.32, 1, 0.84, 150), (0.02, 0.34, 0.48, 0.82, 44), (0.52, 0.34, 0.98, 0.82, 52)
    door = (0.3, 0, 0.64, 0.52, 90), (0.31, 0, 0.63, 0.5, 176), (0.78, 0, 0.86, 0.24, 84)
    tiles = {
        Surface.PLAIN: _tile(grain),
        Surface.BRICK_HOUSE: _tile(_courses(32, 14, 0.11, 1.2), *window),
        Surface.RENDERED_HOUSE: _tile(grain * streaks**0.5, *window),
        Surface.BOARDED_HOUSE: _tile(laps * grain, *window),
        Surface.OFFICE: _tile(streaks, *ribbon),
        Surface.RIBBED: _tile(ribs * streaks),
        Surface.WAREHOUSE: _tile(seams * streaks, *door, (0.1, 0.74, 0.9, 0.82, 60)),
        Surface.TILES: _tile(_courses(12, 16, 0.09, 0.7) * streaks),
        Surface.SHEET_ROOF: _tile(seams * streaks, (0.44, 0.3, 0.56, 0.7, 205)),
        Surface.GRAVEL: _tile(grain**2 * (1 + 0.05 * noise(5, 1.5))),
        Surface.STEEL: _tile(streaks * (1 - 0.2 * (ramp * 3 % 1 < 0.025))[:, None]),
        Surface.LEAVES: _tile(np.exp(0.42 * np.tanh(2 * cv2.blur(noise(6, 0.5), (5, 5))))),
        Surface.BOARDS: _tile(_courses(16, 1, 0.1, 0.55).T * streaks),
    }
    return Mipmaps([tiles[surface] for surface in Surface])


def _noises(*layers: Floats) -> Mipmaps:
    return Mipmaps([(128 + 32 * np.dstack(layers)).clip(0, 255).astype(np.uint8)])


@cache
def mottle() -> Mipmaps:
    """Stains, the grass's brightness, its dryness, and clouds or snow."""
    slopes = (1.25, 1.05, 1.4, 1.7)
    return _noises(*(noise(10 + seed, slope, 512) for seed, slope in enumerate(slopes)))


@cache
def grit() -> Mipmaps:
    """Close detail: stone, blades of grass, tufts, and cracks."""
    cracks = -4 * np.exp(-((noise(23, 1.9, 512) / 0.025) ** 2))
    return _noises(noise(20, 0.4, 512), noise(21, 0.55, 512), noise(22, 1.1, 512), cracks)
