"""Reads a photo taken on the ground: its camera, and its features in metres around that camera."""

import math
from dataclasses import dataclass, replace

import numpy as np

from localization.arrays import Floats, Pixels
from localization.cameras import LEVEL_RAD, Camera, Pinhole
from localization.encoding import TOKEN_PX, Encoder, encode, unit
from localization.errors import NoFeatures
from localization.ground.depths import measured
from localization.ground.heads import Head, apply
from localization.images import resize
from localization.levels import Box
from localization.odometry import Sighting
from localization.query import Query
from localization.scans.levelling import Sweep
from localization.topviews import in_view, sample

TOKEN_M = 3.5
STEP_M = TOKEN_M / 2
"""Between the poses that are tried, and between a view's points."""
# A narrow view needs the far end of the street to fix its heading.
_PANORAMA_REACH_M, REACH_M = 22.0, 38.0
# Near ground is seen best, but the last few metres are mostly what carries the camera.
_FULL_WEIGHT_M = 4.0
_PANORAMA_TOKEN_RAD, _PHOTO_TOKENS = math.radians(6), 440
_USUAL_PANORAMA_M, _USUAL_PHOTO_M = 2.2, 1.5
_FOCAL_RANGE = (0.25, 1.6)
# A wall hides the building behind it, which is what the map shows.
_BEHIND_M = 2.0
_DEPTH_DOUBT = (0.8, 1, 1.25)


@dataclass(frozen=True)
class Spread:
    """Features at points of the grid around the camera, with its heading up."""

    points_m: Floats
    weights: Floats
    features: Floats


@dataclass(frozen=True)
class GroundView:
    sighting: Sighting
    ground: Spread
    """Encoded upright and encoded laid flat, side by side, each less its mean."""
    things: Spread
    """Walls, trees and the like, at their estimated distances."""
    upright_mean: Floats

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        head: Head,
        sighting: Sighting,
        tokens: Floats,
        sweep: Sweep | None = None,
    ) -> "GroundView":
        camera, solids = sighting.camera, apply(head.solids, tokens)
        if sweep:
            solids = measured(solids, camera, sweep)
            ground, _, log_ranges = np.moveaxis(solids, -1, 0)
            sighting = replace(
                sighting, ground_share=ground.clip(0, 1), ranges_m=np.exp(log_ranges)
            )
        reach_m = REACH_M if isinstance(camera.lens, Pinhole) else _PANORAMA_REACH_M
        grid_m = (Box(0, 0, 1, 1).grow(int(reach_m / STEP_M)).centres() - 0.5) * STEP_M
        uv, seen = in_view(camera, grid_m, reach_m, underfoot=True)
        if seen.sum() < 4:
            raise NoFeatures(
                "The photo shows too little of the ground near the camera.",
                "Use a wider view, or a reference photo of the same scene.",
            )
        points_m = grid_m[seen]
        weights = 1 / np.maximum(np.linalg.norm(points_m, axis=1), _FULL_WEIGHT_M)
        weights = (weights / weights.sum()).astype(np.float32)
        box = Box.around(np.vstack([points_m - 0.1, points_m + 0.1]) / TOKEN_M)
        flat = sighting.picture.top_view(
            camera, TOKEN_M / TOKEN_PX, box.times(TOKEN_PX), 2 * reach_m, underfoot=True
        )
        flat_uv = (points_m / TOKEN_M - (box.x0, box.y0)) / (box.width, box.height)
        features = np.hstack(
            [sample_wide(tokens, uv[seen]), sample_wide(encode(encoder, flat).features, flat_uv)]
        )
        mean = weights @ features
        ground = Spread(points_m, weights, features - mean)
        things = _things(camera, tokens, solids)
        return cls(sighting, ground, things, mean[: tokens.shape[2]])


def sight(head: Head, query: Query, tokens: Floats) -> Sighting:
    ground, _, log_ranges = np.moveaxis(apply(head.solids, tokens), -1, 0)
    gist = unit(tokens.mean(axis=(0, 1)))
    return Sighting(
        query.picture, _camera(head, query, tokens), ground.clip(0, 1), np.exp(log_ranges), gist
    )


def upright(query: Query) -> Pixels:
    """The photo at the size at which it is encoded."""
    rows, columns = query.picture.rgb.shape[:2]
    across = math.sqrt(_PHOTO_TOKENS * columns / rows)
    if not isinstance(query.lens, Pinhole):
        across = query.lens.field_of_view_rad / _PANORAMA_TOKEN_RAD
    width, height = (max(2, round(side)) * TOKEN_PX for side in (across, across * rows / columns))
    return resize(query.picture.rgb, width, height)


def encode_upright(encoder: Encoder, query: Query) -> Floats:
    return encoder.encode(upright(query))


def sample_wide(grid: Floats, uv: Floats) -> Floats:
    """`sample` at (points, 2), for more channels than OpenCV takes at once."""
    parts = np.split(grid, range(128, grid.shape[2], 128), axis=2)
    return np.hstack([sample(np.ascontiguousarray(part), uv[None])[0] for part in parts])


def below_horizon(rows: int, horizon_v: Floats | float) -> Floats:
    """What the horizon probe should give for each row of tokens."""
    return np.tanh((np.arange(rows) + 0.5 - rows * np.asarray(horizon_v)[..., None]) / 3)


def _camera(head: Head, query: Query, tokens: Floats) -> Camera:
    """What the tags leave out is read from the picture."""
    mean, lens = tokens.mean(axis=(0, 1)), query.lens
    if not isinstance(lens, Pinhole):
        return Camera(
            lens,
            query.height_m or _height_m(apply(head.panorama, mean)[0], _USUAL_PANORAMA_M),
            LEVEL_RAD,
        )
    log_focal, log_height = apply(head.lens, mean)
    if not query.focal_known:
        lens = replace(
            lens, focal=float(np.exp(log_focal).clip(*_FOCAL_RANGE)) * max(1, lens.aspect)
        )
    tilt_rad = query.tilt_rad
    if tilt_rad is None:
        horizons_v = np.linspace(-0.2, 1, 481)
        misses = (
            below_horizon(len(tokens), horizons_v)[..., None] - apply(head.horizon, tokens)[..., 0]
        )
        horizon_v = horizons_v[np.abs(misses).sum(axis=(1, 2)).argmin()]
        tilt_rad = LEVEL_RAD + math.atan((horizon_v - 0.5) * lens.aspect / lens.focal)
    return Camera(lens, query.height_m or _height_m(log_height, _USUAL_PHOTO_M), tilt_rad)


def _height_m(log_estimate: float, usual_m: float) -> float:
    """Half way to the usual height, as the picture tells it only roughly."""
    return math.sqrt(usual_m * float(np.exp(log_estimate).clip(0.3, 5)))


def _things(camera: Camera, tokens: Floats, solids: Floats) -> Spread:
    rows, columns, width = tokens.shape
    rays = (
        camera.lens.rays(Box(0, 0, columns, rows).centres() / (columns, rows)) @ camera.rotation.T
    )
    shares = 2 * (solids[..., 1] - 0.3).clip(0, 0.5)
    # A tall thing covers no more of the map than a low one.
    shares = shares / np.maximum(shares.sum(axis=0), 1) / columns / len(_DEPTH_DOUBT)
    ranges_m = np.multiply.outer(_DEPTH_DOUBT, np.exp(solids[..., 2]) + _BEHIND_M)
    doubt, row, column = np.nonzero((shares > 0) & (ranges_m < REACH_M))
    steps = np.rint(unit(rays[row, column, :2]) * ranges_m[doubt, row, column, None] / STEP_M)
    cells, cell_of = np.unique(steps, axis=0, return_inverse=True)
    mixing = np.zeros((len(cells), rows * columns), np.float32)
    np.add.at(mixing, (cell_of.ravel(), row * columns + column), shares[row, column])
    weights = mixing.sum(axis=1)
    return Spread(cells * STEP_M, weights, mixing @ tokens.reshape(-1, width) / weights[:, None])
