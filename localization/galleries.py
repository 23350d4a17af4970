"""Ranks reference photos by how like a photo they look, and how near its tag they stand."""

import math

import numpy as np

from localization.arrays import Floats
from localization.neighbours import Neighbours
from localization.priors import Prior

_MOST_COMPARED = 4000
_ALIKE, _LISTS = 64, 24
_PRIOR_WEIGHT = 0.02
# Further from the tag than so many deviations, all places weigh alike.
_NEAR_SIGMAS = 4


class Gallery:
    def __init__(self, gists: Floats, places_m: Floats) -> None:
        """(photos, width) unit vectors, and (photos, 2)."""
        self._gists, self._places_m = gists, places_m
        self._all, self._spots_m = np.arange(len(gists)), places_m @ (1, 1j)
        self._neighbours = Neighbours.of(gists, self._all) if len(gists) > _MOST_COMPARED else None

    def best(self, gist: Floats, prior: Prior, slack_m: float, count: int) -> list[int]:
        rows = self._worth_comparing(gist, prior, slack_m)
        near = prior.log_position(self._places_m[rows], slack_m)
        return rows[np.argsort(-(self._gists[rows] @ gist) - _PRIOR_WEIGHT * near)[:count]].tolist()

    def _worth_comparing(self, gist: Floats, prior: Prior, slack_m: float) -> np.ndarray:
        if self._neighbours is None:
            return self._all
        rows = self._neighbours.nearest(gist[None], _ALIKE, _LISTS)[1][0]
        if prior.xy_m is not None:
            away_m = np.abs(self._spots_m - complex(*prior.xy_m))
            near = np.flatnonzero(away_m < _NEAR_SIGMAS * math.hypot(prior.sigma_m, slack_m))
            rows = np.union1d(rows, near[np.argsort(away_m[near])[:_MOST_COMPARED]])
        return rows[rows >= 0]
