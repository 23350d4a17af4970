"""Places a photo taken on the ground, by the likelihood of every pose near its GPS position."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from localization.cameras import LEVEL_RAD, Camera
from localization.deciding import Guess
from localization.encoding import Tokens, unit
from localization.errors import MapTooCoarse, NoFeatures
from localization.field import Field, Fields
from localization.frames import angle_between, angle_of
from localization.levels import Box
from localization.lifting import GROUND_TOKEN_M, lift_from_ground
from localization.options import MAX_TOP_K
from localization.query import Query
from localization.search import Lifted, around, correlate, peaks

# Poses are tried at half the map's token size.
_FINER = 2
_HEADINGS = 72
_CHUNK_CELLS = 32
_MODES = 100
_ON_MAP_LOG_ODDS = 5
_MAP_OFFSET_M = 4.0
_SHARPNESS = 130.0
"""Log-likelihood for each unit of score."""
_TOLERANCE_M, _TOLERANCE_RAD = 5.0, math.radians(10)


def search_ground(fields: Fields, query: Query, height_m: float) -> list[Guess]:
    field = fields.nearest(GROUND_TOKEN_M)
    if field.cell_m > 2 * GROUND_TOKEN_M:
        raise MapTooCoarse(
            f"The map's {max(fields.frame.metres_per_pixel):.2g} m pixels are too coarse "
            "for a photo taken on the ground.",
            "Use a map of 1 m a pixel or finer.",
        )
    camera = Camera(query.lens, height_m, LEVEL_RAD)
    step_m = field.cell_m / _FINER
    nearby = query.prior.nearby(field.cell_m, _MAP_OFFSET_M)
    box = nearby or query.prior.anywhere(field.cell_m)
    field.prepare(box)
    view = lift_from_ground(fields.encoder, query.picture, camera, field.projection, step_m)
    if len(view.points_m) < 4:
        raise NoFeatures(
            "The photo shows too little of the ground near the camera.",
            "Use a wider view, and check the camera's height.",
        )
    guesses = [
        guess
        for chunk in box.split(_CHUNK_CELLS)
        for guess in _modes(field, query, camera, view, chunk)
    ]
    return _merged(guesses)


def _modes(field: Field, query: Query, camera: Camera, view: Lifted, chunk: Box) -> Iterator[Guess]:
    step_m = field.cell_m / _FINER
    margin = view.margin(step_m)
    outer, steps = chunk.grow(math.ceil(margin / _FINER)), chunk.times(_FINER)
    window = _finer(field.read(outer), steps.grow(margin).within(outer.times(_FINER)))
    xy_m, headings = steps.centres() * step_m, np.arange(_HEADINGS) * math.tau / _HEADINGS
    standing = window.valid[steps.within(steps.grow(margin))] & query.prior.allows(xy_m)
    if not standing.any():
        return
    scores = correlate(view, window, step_m, _HEADINGS)
    log_weights = (
        _SHARPNESS * scores
        + query.prior.log_position(xy_m, _MAP_OFFSET_M).astype(np.float32)
        + query.prior.log_heading(headings).astype(np.float32)[:, None, None]
    )
    log_weights[:, ~standing] = -np.inf
    top = float(log_weights.max())
    weights = np.exp(log_weights - top)
    # A broad hill outweighs a spike, so modes are found in the weight within tolerance.
    reach = round(_TOLERANCE_M / step_m), round(_TOLERANCE_RAD * _HEADINGS / math.tau)
    smooth = gaussian_filter(
        weights,
        (reach[1] / 2, reach[0] / 2, reach[0] / 2),
        mode=("wrap", "constant", "constant"),
        truncate=2,
    )
    for peak in peaks(smooth, MAX_TOP_K, reach[0], 2 * reach[1]):
        near = around(weights.shape, peak, *reach)
        part = weights[near].astype(float)
        if mass := part.sum():
            weights[near] = 0
            xy = np.tensordot(part.sum(axis=0), xy_m[near[1:]], 2) / mass
            turns = headings[near[0]]
            heading_rad = angle_of(
                np.array([np.sin(turns), -np.cos(turns)]) @ part.sum(axis=(1, 2))
            )
            score = float(scores[near].max().clip(0, 1))
            yield Guess(camera.at(xy, heading_rad), score, top + math.log(mass), 1.0)


def _finer(tokens: Tokens, part: tuple[slice, slice]) -> Tokens:
    features = np.asarray(cv2.resize(tokens.features, None, fx=_FINER, fy=_FINER), np.float32)[part]
    return Tokens(unit(features), tokens.valid.repeat(_FINER, 0).repeat(_FINER, 1)[part])


def _merged(guesses: list[Guess]) -> list[Guess]:
    """Joins the halves of a mode that two chunks shared, and scales the odds."""
    kept: list[Guess] = []
    for guess in sorted(guesses, key=lambda guess: -guess.log_odds)[:_MODES]:
        same = next((i for i, other in enumerate(kept) if _close(guess.camera, other.camera)), None)
        if same is None:
            kept.append(guess)
        else:
            log_odds = float(np.logaddexp(kept[same].log_odds, guess.log_odds))
            kept[same] = replace(kept[same], log_odds=log_odds)
    total = np.logaddexp.reduce([guess.log_odds for guess in guesses])
    return [replace(guess, log_odds=guess.log_odds - total + _ON_MAP_LOG_ODDS) for guess in kept]


def _close(a: Camera, b: Camera) -> bool:
    near = math.dist(a.xy_m, b.xy_m) < _TOLERANCE_M
    return near and angle_between(a.heading_rad, b.heading_rad) < _TOLERANCE_RAD
