"""The polar grid around a camera, on which the trained network describes what a photo shows."""

import math
from dataclasses import dataclass

import numpy as np

from localization.arrays import Floats, Pixels
from localization.ground.views import REACH_M
from localization.images import resize
from localization.odometry import Sighting

BEARINGS, RINGS = 72, 16
"""A turn of the camera by one bearing is a shift of the grid by one column."""
FINER = 4
"""Pixels to a cell of the grid, each way."""
# Closest together at the horizon, where a degree is many metres.
_ELEVATIONS_RAD = np.radians([22, 15, 10, 6, 3, 0.5, -2, -5, -9, -15])
ELEVATIONS = len(_ELEVATIONS_RAD)
_BEARING_RAD = math.tau / BEARINGS


def ranges_m(finer: int = 1) -> Floats:
    """Rings widen outwards, as the picture tells distance ever less well."""
    share = (np.arange(RINGS * finer) + 0.5) / (RINGS * finer)
    return REACH_M * (0.62 * share + 0.38 * share**2)


def _directions(bearings: int, finer: int = 1) -> Floats:
    """(bearings, 2), clockwise and centred on straight up."""
    angles_rad = ((np.arange(bearings * finer) + 0.5) / finer - bearings / 2) * _BEARING_RAD
    return np.column_stack([np.sin(angles_rad), -np.cos(angles_rad)])


def points_m(bearings: int, finer: int = 1) -> Floats:
    """(rings, bearings, 2), with the camera at the origin and its heading up."""
    return np.multiply.outer(ranges_m(finer), _directions(bearings, finer))


@dataclass(frozen=True)
class Fan:
    """Where a photo shows each part of the grid."""

    rays_uv: Floats
    """(elevations, bearings, 2)"""
    ground_uv: Floats
    """(rings, bearings, 2)"""
    ground_rgb: Pixels
    """(FINER × rings, FINER × bearings, 4): the photo as if all were flat, and 255 where seen."""

    @classmethod
    def of(cls, sighting: Sighting) -> "Fan":
        camera = sighting.camera
        # Few widths, so that photos share batches.
        bearings = min(BEARINGS, 8 * math.ceil(camera.lens.field_of_view_rad / _BEARING_RAD / 8))
        level = np.broadcast_to(_directions(bearings), (ELEVATIONS, bearings, 2))
        down = np.broadcast_to(-np.tan(_ELEVATIONS_RAD)[:, None], level.shape[:2])
        rays_uv = camera.lens.project(np.dstack([level, down]) @ camera.rotation)
        fine_uv = camera.uv_of(points_m(bearings, 2 * FINER))
        fine = sighting.picture.at(fine_uv, np.all((fine_uv >= 0) & (fine_uv <= 1), axis=2))
        both = np.dstack([fine.rgb * fine.valid[..., None], 255 * fine.valid.view(np.uint8)])
        rays_uv, ground_uv = (
            uv.clip(-1, 2).astype(np.float32) for uv in (rays_uv, camera.uv_of(points_m(bearings)))
        )
        return cls(rays_uv, ground_uv, resize(both, FINER * bearings, FINER * RINGS))
