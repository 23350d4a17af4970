"""Finds the likely poses of a scan, on a road map, on imagery or on both."""

import math
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import scipy

from localization.arrays import Floats
from localization.cameras import Camera
from localization.errors import BadOption
from localization.ground.clouds import MAP_OFFSET_M, Cloud, ScanFit
from localization.ground.views import STEP_M
from localization.levels import Box
from localization.priors import Prior
from localization.scans.cues import HEADINGS, Scorer, cues_of
from localization.scans.odds import log_odds_on_map
from localization.scans.planes import Planes
from localization.scans.shapes import Shapes
from localization.shortlists import Shortlist

MOST_KM2 = 100.0
_SMALL_KM2 = 4.0
_CHUNK_STEPS = 124
_POSES = 200
# A pose this far under a neighbour's score would only climb to the same peak.
_RIDGE = 0.7
# Refining never makes up for more than these.
_HOPELESS, _LEFT_BEHIND = 14.0, 9.0
_PROMISING = -2.0
_HEADINGS_RAD = np.arange(HEADINGS) * math.tau / HEADINGS


@dataclass(frozen=True)
class Survey:
    """Refined poses, the likeliest first."""

    poses: Floats
    """(poses, 3): x, y and heading."""
    scores: Floats
    """(poses, cues)"""
    log_prior: Floats
    share: float
    log_cells: float
    """Of all the poses that were tried, each counted by its prior."""

    @property
    def totals(self) -> Floats:
        return self.scores.sum(axis=1) + self.log_prior

    @property
    def evidence(self) -> float:
        """The log of the mean likelihood, over all the poses that were tried."""
        return float(scipy.special.logsumexp(self.totals)) - math.log(self.share) - self.log_cells


class ScanSearch:
    def __init__(self, planes: Planes, shapes: Shapes, camera: Camera) -> None:
        self._planes, self._shapes, self._camera = planes, shapes, camera
        self._scorer = Scorer(planes, cues_of(shapes, planes.layers))

    def near_tag(self, prior: Prior) -> Cloud | None:
        nearby = prior.nearby(STEP_M, MAP_OFFSET_M)
        if nearby is None or _km2(nearby) > _SMALL_KM2:
            return None
        return self._cloud(nearby.split(_CHUNK_STEPS), prior, vouched=True)

    def around(self, shortlist: Shortlist, prior: Prior) -> Cloud | None:
        whole = prior.anywhere(STEP_M)
        boxes = [box.clip(whole) for box in shortlist.boxes(STEP_M)]
        return self._cloud([box for box in boxes if box.area], prior)

    def everywhere(self, prior: Prior) -> Cloud | None:
        whole = prior.anywhere(STEP_M)
        if _km2(whole) > MOST_KM2:
            raise BadOption(
                f"The area to search is {_km2(whole):.3g} km², and the limit for a scan is "
                f"{MOST_KM2:g} km².",
                "Name a smaller search area, or give the scan a position.",
            )
        return self._cloud(whole.split(_CHUNK_STEPS), prior)

    def _cloud(self, chunks: list[Box], prior: Prior, vouched: bool = False) -> Cloud | None:
        found = survey(self._scorer, chunks, prior, _POSES)
        if found is None:
            return None
        layers = self._planes.layers
        judge = partial(log_odds_on_map, layers, self._shapes.wall_length_m, found.evidence)
        if (log_odds := judge(0)) > _PROMISING:
            scorer = Scorer(self._planes, cues_of(self._shapes.mirrored(), layers))
            if mirrored := survey(scorer, chunks, prior, _POSES):
                log_odds = judge(mirrored.evidence)
        poses, none = found.poses, np.zeros(len(found.poses))
        return Cloud(
            self._camera,
            poses[:, :2],
            poses[:, 2],
            none,
            none,
            found.log_prior,
            found.share,
            float(vouched),
            scan=ScanFit(found.scores.sum(axis=1), log_odds),
        )


def is_small(prior: Prior) -> bool:
    """Whether the whole area takes only seconds to search."""
    return _km2(prior.anywhere(STEP_M)) <= _SMALL_KM2


def _km2(steps: Box) -> float:
    return steps.area * STEP_M**2 / 1e6


def survey(scorer: Scorer, chunks: list[Box], prior: Prior, count: int) -> Survey | None:
    """None if no chunk has a place on the map at which the camera may have stood."""
    best, masses, cells = np.zeros((0, 4)), [], []
    for chunk in chunks:
        scores, on_map = scorer.volume(chunk)
        xy_m = chunk.centres() * STEP_M
        if not (standing := on_map & prior.allows(xy_m)).any():
            continue
        place = np.where(standing, prior.log_position(xy_m, MAP_OFFSET_M), -np.inf)
        facing = prior.log_heading(_HEADINGS_RAD)
        totals = scores + place.astype(np.float32) + facing.astype(np.float32)[:, None, None]
        cells.append(math.log(np.exp(place).sum() * np.exp(facing).sum()))
        top = float(totals.max())
        kept = np.flatnonzero(totals > max(top, best[:, 3].max(initial=top)) - _HOPELESS)
        if not len(kept):
            continue
        kept = kept[totals.ravel()[kept] > _highest_around(totals).ravel()[kept] - _RIDGE]
        values = totals.ravel()[kept]
        masses.append(top + math.log(np.exp(values - top).sum(dtype=float)))
        kept = kept[np.argpartition(-values, min(count, len(kept) - 1))[:count]]
        heading, row, column = at = np.unravel_index(kept, totals.shape)
        table = np.column_stack([xy_m[row, column], _HEADINGS_RAD[heading], totals[at]])
        best = np.vstack([best, table])
        best = best[np.argsort(-best[:, 3])[:count]]
    if not masses:
        return None
    best = best[best[:, 3] > best[0, 3] - _HOPELESS]
    poses, scores = scorer.refine(best[:, :3], rounds=1)
    totals = scores.sum(axis=1) + _log_prior(prior, poses)
    # The poses that were left out would have gained as much from refining as the last ones did.
    last = slice(len(best) // 2, None)
    gain = scipy.special.logsumexp(totals[last]) - scipy.special.logsumexp(best[last, 3])
    left_out = max(
        0, math.exp(scipy.special.logsumexp(masses) - scipy.special.logsumexp(best[:, 3])) - 1
    )
    share = 1 / (
        1
        + left_out
        * math.exp(scipy.special.logsumexp(best[:, 3]) + gain - scipy.special.logsumexp(totals))
    )
    close = totals > totals.max() - _LEFT_BEHIND
    poses[close], scores[close] = scorer.refine(poses[close], rounds=4, first=1)
    log_prior = _log_prior(prior, poses)
    order = np.argsort(-scores.sum(axis=1) - log_prior)
    order = order[_distinct(poses[order]) & prior.allows(poses[order, :2])]
    if not len(order):
        return None
    return Survey(
        poses[order], scores[order], log_prior[order], share, float(scipy.special.logsumexp(cells))
    )


def _log_prior(prior: Prior, poses: Floats) -> Floats:
    return prior.log_position(poses[:, :2], MAP_OFFSET_M) + prior.log_heading(poses[:, 2])


def _highest_around(volume: Floats) -> Floats:
    flat = np.stack([cv2.dilate(plane, np.ones((3, 3), np.uint8)) for plane in volume])
    return np.maximum(flat, np.maximum(np.roll(flat, 1, axis=0), np.roll(flat, -1, axis=0)))


def _distinct(poses: Floats) -> np.ndarray:
    """False for a pose that has climbed to where an earlier one is."""
    apart_m = np.linalg.norm(poses[:, None, :2] - poses[:, :2], axis=2)
    facing = np.cos(poses[:, None, 2] - poses[:, 2]) > math.cos(math.pi / HEADINGS)
    return np.asarray(~np.tril((apart_m < STEP_M / 2) & facing, -1).any(axis=1))
