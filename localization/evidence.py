"""The map and the photo in one square of ground, turned to the heading, for a person to compare."""

from dataclasses import dataclass

import numpy as np

from localization.aerial.matching import match_blocks
from localization.arrays import Floats, Mask
from localization.cameras import Pinhole
from localization.frames import similarity
from localization.images import Patch
from localization.levels import Box, Levels
from localization.posed import Posed
from localization.topviews import Picture

_SIDE_PX = 448
_MATCH_PX, _BLOCK_PX, _RADIUS_PX = 144, 16, 10
_AGREES_PX = 2
# In standard deviations of a block's own scores. A weaker best shift is chance.
_CLEAR_MATCH = 3.0


@dataclass(frozen=True)
class Window:
    """With the heading up."""

    side_m: float
    ahead_m: float
    """From the camera to the window's middle."""

    @classmethod
    def of(cls, posed: Posed) -> "Window":
        if posed.aloft:
            outline_m = posed.at_origin.footprint()
            low, high = outline_m.min(axis=0), outline_m.max(axis=0)
            side_m = 1.1 * max(high[1] - low[1], 2 * np.abs(outline_m[:, 0]).max())
            return cls(round(float(side_m), 2), round(-float(low[1] + high[1]) / 2, 2))
        narrow = isinstance(posed.camera.lens, Pinhole)
        return cls(2 * posed.seen_m, posed.seen_m / 2) if narrow else cls(2.4 * posed.seen_m, 0)


@dataclass(frozen=True)
class Matches:
    """Blocks of the photo, and where the map is most like each. Both in shares of the window."""

    photo: Floats
    overhead: Floats
    agrees: Mask


def map_view(levels: Levels, posed: Posed, side_px: int = _SIDE_PX, rim_px: int = 0) -> Patch:
    window, camera = Window.of(posed), posed.camera
    pixel_m = window.side_m / side_px
    corner_m = np.array([0, -window.ahead_m]) - window.side_m / 2 - rim_px * pixel_m
    placed = similarity(1, camera.heading_rad, camera.xy_m)
    return levels.cut(placed @ similarity(pixel_m, 0, corner_m), side_px + 2 * rim_px)


def photo_view(picture: Picture, posed: Posed, side_px: int = _SIDE_PX) -> Patch:
    """The same wherever the camera stands, so a page can move it about."""
    window = Window.of(posed)
    camera = posed.camera.at(np.array([0, window.ahead_m]) + window.side_m / 2, 0)
    box = Box(0, 0, side_px, side_px)
    return picture.top_view(camera, window.side_m / side_px, box, posed.seen_m)


def find_matches(levels: Levels, picture: Picture, posed: Posed) -> Matches:
    overhead = map_view(levels, posed, _MATCH_PX, _RADIUS_PX)
    blocks = match_blocks(photo_view(picture, posed, _MATCH_PX), overhead, _BLOCK_PX, 12)
    side = 2 * _RADIUS_PX + 1
    scores = blocks.scores.reshape(-1, side**2)
    shifts_px = np.column_stack(np.divmod(scores.argmax(axis=1), side))[:, ::-1] - _RADIUS_PX
    clear = scores.max(axis=1) > _CLEAR_MATCH
    centres_px, shifts_px = blocks.centres_px[clear], shifts_px[clear]
    agrees = np.abs(shifts_px).max(axis=1) <= _AGREES_PX
    return Matches(centres_px / _MATCH_PX, (centres_px + shifts_px) / _MATCH_PX, agrees)
