"""Turns a photo into features on the ground. Only this step knows the kind of camera."""

import math
from dataclasses import dataclass, replace

import numpy as np

from localization.arrays import Floats
from localization.cameras import Camera
from localization.encoding import TOKEN_PX, Encoder, Tokens, encode, unit
from localization.field import Projection, contrast
from localization.images import resize
from localization.levels import Box
from localization.search import Lifted
from localization.topviews import Picture, in_view, sample

GROUND_REACH_M = 22.0
GROUND_TOKEN_M = 3.5
# Near ground is seen best, but the last few metres are mostly what carries the camera.
_FULL_WEIGHT_M = 4.0
_TOKEN_RAD = math.radians(4)
_MIN_COLUMNS, _MAX_TOKENS = 32, 1500


@dataclass(frozen=True)
class AerialView:
    """A photo from the air, laid flat and encoded. Lengths are in heights of the camera."""

    tokens: Tokens
    points: Floats
    """(rows, columns, 2) from the pivot"""
    pivot: Floats
    """The middle of the view, from the camera."""

    @classmethod
    def of(cls, encoder: Encoder, picture: Picture, camera: Camera, token_m: float) -> "AerialView":
        outline = camera.footprint()
        low, high = outline.min(axis=0), outline.max(axis=0)
        columns, rows = np.rint((high - low) / token_m).astype(int).clip(1).tolist()
        # Shift the camera so that the view fills whole tokens around its middle.
        placed = camera.at(np.array([columns, rows]) * token_m / 2 - (low + high) / 2, 0)
        box = Box(0, 0, columns, rows)
        tokens = encode(encoder, picture.top_view(placed, token_m / TOKEN_PX, box.times(TOKEN_PX)))
        points = (box.centres() * token_m - placed.xy_m) / camera.height_m
        pivot = (low + high) / 2 / camera.height_m
        return cls(tokens, points - pivot, pivot)

    def lift(self, projection: Projection, height_m: float) -> Lifted:
        tokens = contrast(replace(self.tokens, features=self.tokens.features @ projection.axes))
        return Lifted(self.points[tokens.valid] * height_m, tokens.features[tokens.valid])


def lift_from_ground(
    encoder: Encoder, picture: Picture, camera: Camera, projection: Projection, cell_m: float
) -> Lifted:
    """The mean of two views that err differently: encoded upright, and encoded laid flat."""
    points_m = Box(0, 0, 1, 1).grow(int(GROUND_REACH_M / cell_m)).centres() * cell_m - cell_m / 2
    uv, seen = in_view(camera, points_m, GROUND_REACH_M, underfoot=True)
    if not seen.any():
        return Lifted(points_m[seen], np.zeros((0, projection.axes.shape[1])))
    weights = 1 / np.maximum(np.linalg.norm(points_m[seen], axis=1), _FULL_WEIGHT_M)
    weights = (weights / weights.sum()).astype(np.float32)

    upright = encoder.encode(resize(picture.rgb, *_upright_size(picture, camera)))
    box = Box.around(points_m[seen] / GROUND_TOKEN_M)
    box = Box(box.x0, box.y0, max(box.x1, box.x0 + 1), max(box.y1, box.y0 + 1))
    flat = picture.top_view(
        camera, GROUND_TOKEN_M / TOKEN_PX, box.times(TOKEN_PX), 2 * GROUND_REACH_M, underfoot=True
    )
    flat_uv = (points_m / GROUND_TOKEN_M - (box.x0, box.y0)) / (box.width, box.height)
    views = [
        sample(features @ projection.axes, at)[seen]
        for features, at in ((upright, uv), (encode(encoder, flat).features, flat_uv))
    ]
    features = np.mean([unit(view - weights @ view) for view in views], axis=0)
    return Lifted(points_m[seen], features * weights[:, None])


def _upright_size(picture: Picture, camera: Camera) -> tuple[int, int]:
    aspect = picture.rgb.shape[0] / picture.rgb.shape[1]
    wanted = max(_MIN_COLUMNS, camera.lens.field_of_view_rad / _TOKEN_RAD)
    columns = min(wanted, math.sqrt(_MAX_TOKENS / aspect))
    return max(1, round(columns)) * TOKEN_PX, max(1, round(columns * aspect)) * TOKEN_PX
