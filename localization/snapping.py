"""Refines a pose that a person has set roughly. It compares pixels, so it needs no network."""

import math
from dataclasses import replace

import numpy as np

from localization.aerial.fitting import belief_about
from localization.aerial.places import EVEN_AGREEMENT
from localization.aerial.verification import verify
from localization.cameras import Camera
from localization.ground.overlay import Overlay
from localization.ground.views import STEP_M
from localization.levels import Box, Levels
from localization.posed import Posed
from localization.query import Query

_AIR_TURNS_RAD = np.radians([0, -12, 12])
_GROUND_TURNS_RAD = np.radians(np.arange(-14, 15, 2))
_GROUND_CELLS = 2
_HAND_M, _HAND_RAD = 2.5, math.radians(8)
# Under this, snapping real panoramas made their poses worse.
_LEAST_AGREEMENT = 16.0


def snap(levels: Levels, query: Query, start: Posed) -> tuple[Camera, float | None] | None:
    """The camera and, if known, its error in metres. None where nothing nearby fits clearly."""
    return (_from_air if start.aloft else _on_ground)(levels, query, start.camera)


def _from_air(levels: Levels, query: Query, start: Camera) -> tuple[Camera, float] | None:
    starts = (replace(start, heading_rad=start.heading_rad + turn) for turn in _AIR_TURNS_RAD)
    checks = (verify(levels, query.picture, each, belief_about(query, each)) for each in starts)
    best = max(checks, key=lambda check: check.agreement)
    return (best.camera, best.error_m) if best.agreement >= EVEN_AGREEMENT else None


def _on_ground(levels: Levels, query: Query, start: Camera) -> tuple[Camera, None] | None:
    overlay = Overlay(query.picture, start.at(np.zeros(2), 0), np.ones((1, 1), np.float32))
    around = Box.around(start.xy_m[None] / STEP_M).grow(_GROUND_CELLS)
    cells = np.floor(around.centres()).reshape(-1, 2).astype(int)
    turns_rad = np.repeat(_GROUND_TURNS_RAD, len(cells))
    agreements, xy_m = overlay.score(
        levels, np.tile(cells, (len(_GROUND_TURNS_RAD), 1)), start.heading_rad + turns_rad
    )
    # Along a plain road every pose fits alike, and there the person's own should stand.
    moved = np.square(xy_m - start.xy_m).sum(axis=1) / _HAND_M**2 + (turns_rad / _HAND_RAD) ** 2
    best = int(np.argmax(agreements - moved))
    if agreements[best] < _LEAST_AGREEMENT:
        return None
    return start.at(xy_m[best], (start.heading_rad + turns_rad[best]) % math.tau), None
