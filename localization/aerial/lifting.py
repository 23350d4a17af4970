"""Turns a photo from the air into features on the ground."""

from dataclasses import dataclass, replace

import numpy as np

from localization.arrays import Floats
from localization.cameras import Camera
from localization.encoding import TOKEN_PX, Encoder, Tokens, encode
from localization.field import Projection, contrast
from localization.levels import Box
from localization.topviews import Picture
from localization.volumes import Lifted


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
