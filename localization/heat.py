"""Where a photo may have been taken, as weighted spots on the map."""

import math

import numpy as np

from localization.deciding import Ranked
from localization.frames import MapFrame, transform

_CELL_M = 2.0
_MOST_SPOTS, _LEAST_CHANCE = 300, 1e-5
# A place from the air that was never refined is known to about this share of its height.
_ROUGH_HEIGHTS = 0.1


def heat_spots(ranked: list[Ranked], frame: MapFrame) -> list[list[float]]:
    """[x, y, chance, radius in metres], the likeliest first. The chances add up to 1 at most."""
    spots = np.vstack(list(map(_spots_of, ranked)))
    spots = spots[np.argsort(-spots[:, 2])[:_MOST_SPOTS]]
    spots = spots[spots[:, 2] >= min(_LEAST_CHANCE, spots[0, 2])]
    return [
        [round(x, 1), round(y, 1), float(f"{chance:.3g}"), round(radius_m, 1)]
        for (x, y), (chance, radius_m) in zip(
            transform(frame.pixel_from_ground, spots[:, :2]).tolist(),
            spots[:, 2:].tolist(),
            strict=True,
        )
    ]


def _spots_of(ranked: Ranked) -> np.ndarray:
    guess, chance = ranked.guess, ranked.confidence_place
    if guess.spread is None:
        radius_m = _ROUGH_HEIGHTS * guess.camera.height_m
        if guess.covariance_m2 is not None:
            radius_m = math.sqrt(np.trace(guess.covariance_m2) / 2)
        return np.array([[*guess.camera.xy_m, chance, max(radius_m, _CELL_M)]])
    cells, cell_of = np.unique(
        np.floor(guess.spread[:, :2] / _CELL_M) @ (1, 1j), return_inverse=True
    )
    chances = chance * np.bincount(cell_of, guess.spread[:, 2])
    middles_m = (np.column_stack([cells.real, cells.imag]) + 0.5) * _CELL_M
    return np.column_stack([middles_m, chances, np.full(len(cells), _CELL_M)])
