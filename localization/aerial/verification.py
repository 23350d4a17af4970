"""Checks a guessed camera against the map's pixels, and refines it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from localization.aerial.fitting import Belief, Fit, fit_camera
from localization.aerial.matching import Blocks, match_blocks, repetition
from localization.arrays import Floats, Mask
from localization.cameras import Camera
from localization.cores import beside
from localization.images import Patch
from localization.levels import Box, Levels
from localization.topviews import Picture, view_size_m

CHANCE_AGREEMENT = 8.0
"""The best of many shifts and turns reaches about this much at a wrong place."""
# A map that agrees this well is sharp and recent enough for a finer match.
_SHARP_AGREEMENT = 25.0
_REPEATING = 0.7
_MIN_BLOCKS = 8
_MAX_ROUNDS = 4
_SETTLED_PX = 2.0
_KNOWN_TILT_RAD, _STEEPEST_RAD = math.radians(3), math.radians(75)
_OTHER_TILTS_RAD = np.radians([-20, -13, -6, 6, 13, 20, 27])


@dataclass(frozen=True)
class _Scale:
    view_px: int
    """The side of the photo on the ground."""
    block_px: int
    stride_px: int
    radius_px: int


_COARSE = _Scale(view_px=125, block_px=16, stride_px=12, radius_px=18)
_WIDE = replace(_COARSE, radius_px=50)
_FINE = _Scale(view_px=280, block_px=24, stride_px=24, radius_px=8)


@dataclass(frozen=True)
class Check:
    camera: Camera
    agreement: float = 0.0
    """Of the photo's edges with the map's, in standard deviations of chance."""
    error_m: float = math.inf
    """One standard deviation of the position, if this is the right place."""


@dataclass(frozen=True)
class _Match:
    camera: Camera
    blocks: Blocks
    ground_m: Floats
    pixel_m: float

    def align(self, belief: Belief) -> tuple[float, np.ndarray]:
        """Where the tilt is a guess, others are tried: a wrong one still matches the middle."""
        camera, bends_px = self.camera, []
        if belief.tilt_rad > _KNOWN_TILT_RAD:
            uv, spread_m = camera.uv_of(self.ground_m), self.ground_m.std(axis=0).sum()
            for tilt_rad in camera.tilt_rad + _OTHER_TILTS_RAD:
                if -0.1 < tilt_rad < _STEEPEST_RAD:
                    bent_m = replace(camera, tilt_rad=tilt_rad).ground_of(uv, 4 * camera.reach_m)
                    bends_px.append(bent_m * spread_m / bent_m.std(axis=0).sum() / self.pixel_m)
        return self.blocks.align(bends_px)

    def fit(self, belief: Belief, expected_px: np.ndarray) -> Fit | None:
        shifts_px, found = self.blocks.best_near(expected_px, 4)
        uv, map_m = self.camera.uv_of(self.ground_m), self.ground_m + shifts_px * self.pixel_m
        kept: Mask = found
        fit, spread_m = None, self.pixel_m
        for _ in range(2):
            if kept.sum() < _MIN_BLOCKS:
                break
            # Neighbouring blocks share their errors, so each counts for less than a whole point.
            fit = fit_camera(self.camera, belief, uv[kept], map_m[kept], 2.5 * spread_m)
            misses_m = np.linalg.norm(fit.camera.ground_of(uv) - map_m, axis=1)
            spread_m = max(float(np.median(misses_m[kept])) / 1.18, 0.15 * self.pixel_m)
            kept = found & (misses_m < 2.5 * spread_m)
        return fit

    def moved_px(self, to: Camera) -> float:
        moves_m = to.ground_of(self.camera.uv_of(self.ground_m)) - self.ground_m
        return float(np.linalg.norm(moves_m, axis=1).mean()) / self.pixel_m


def verify(levels: Levels, picture: Picture, guess: Camera, belief: Belief) -> Check:
    """Match, fit and match again, for as long as the photo moves and the agreement grows."""
    check = Check(guess)
    for _ in range(_MAX_ROUNDS):
        match = _match(levels, picture, check.camera, _COARSE)
        agreement, shifts_px = match.align(belief) if match else (0.0, np.empty(0))
        if match is None or agreement <= check.agreement:
            break
        fit = match.fit(belief, shifts_px) if agreement > CHANCE_AGREEMENT else None
        if fit is None or not 0.6 < view_size_m(fit.camera) / view_size_m(guess) < 1.7:
            return check if check.agreement else Check(guess, min(agreement, CHANCE_AGREEMENT))
        check = Check(fit.camera, agreement, fit.error_m)
        if match.moved_px(fit.camera) < _SETTLED_PX:
            break
    if not check.agreement:
        return check
    views = _views(levels, picture, check.camera, _WIDE)
    refined, repeats = beside(
        lambda: _refined(levels, picture, check, belief),
        lambda: repetition(*views[:2]) if views else 0,
    )
    # Rows of crops, panels or roof sheets agree strongly at every repeat of their pattern.
    return Check(check.camera, CHANCE_AGREEMENT) if repeats > _REPEATING else refined


def _refined(levels: Levels, picture: Picture, check: Check, belief: Belief) -> Check:
    if check.agreement > _SHARP_AGREEMENT and (
        match := _match(levels, picture, check.camera, _FINE)
    ):
        fit = match.fit(belief, np.zeros((len(match.ground_m), 2), np.intp))
        if fit and fit.error_m < check.error_m:
            return replace(check, camera=fit.camera, error_m=fit.error_m)
    return check


def _views(
    levels: Levels, picture: Picture, camera: Camera, scale: _Scale
) -> tuple[Patch, Patch, Box, float] | None:
    """The photo laid flat, the map around it, the photo's box, and the size of a pixel."""
    wanted_m = max(view_size_m(camera) / scale.view_px, levels.finest_m)
    # Few scales, so that photos share the map's resampled tiles.
    pixel_m = 2 ** (round(2 * math.log2(wanted_m)) / 2)
    box = Box.around(camera.footprint() / pixel_m).clip(levels.bounds(pixel_m))
    if min(box.width, box.height) < scale.block_px:
        return None
    overhead = levels.read(pixel_m, box.grow(scale.radius_px))
    return picture.top_view(camera, pixel_m, box), overhead, box, pixel_m


def _match(levels: Levels, picture: Picture, camera: Camera, scale: _Scale) -> _Match | None:
    if (views := _views(levels, picture, camera, scale)) is None:
        return None
    view, overhead, box, pixel_m = views
    blocks = match_blocks(view, overhead, scale.block_px, scale.stride_px)
    if len(blocks.scores) < _MIN_BLOCKS:
        return None
    return _Match(
        camera, blocks, (blocks.centres_px + np.array([box.x0, box.y0])) * pixel_m, pixel_m
    )
