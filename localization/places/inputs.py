"""Lays a photo and a scan out by bearing, for the network."""

import math

import numpy as np

from localization.arrays import Pixels
from localization.cameras import LEVEL_RAD, Camera, Equirectangular, Pinhole
from localization.images import Patch
from localization.levels import Box
from localization.places import rosettes
from localization.places.rosettes import BAND_PX, SECTOR_PX, SECTOR_RAD, SECTORS
from localization.query import Query
from localization.scans.levelling import Sweep
from localization.tags import SphereCrop
from localization.tiles import Arrays

_TOP_RAD = 2 * SECTOR_RAD
_GREY = 114
# So many returns fill a voxel. More would tell of the scanner, and not of the place.
_FULL = 4


def query_inputs(query: Query) -> Arrays:
    """`band` is (rows, columns, 4) and `pillars` (rings, sectors, width). 0 is a missing sensor."""
    return {"band": _band(query), "pillars": _pillars(query.sweep)}


def with_mask(patch: Patch) -> Pixels:
    """(rows, columns, 4): grey where there is nothing, and 1 in the last channel elsewhere."""
    valid = patch.valid[..., None]
    return np.dstack([np.where(valid, patch.rgb, np.uint8(_GREY)), valid.view(np.uint8)])


def _band(query: Query) -> Pixels:
    """The sectors in front, or for a panorama all, around the horizon."""
    narrow = isinstance(query.lens, Pinhole) or not query.has_picture
    sectors = rosettes.NARROW if narrow else SECTORS
    size = (sectors * SECTOR_PX, BAND_PX)
    if not query.has_picture:
        return np.zeros((*size[::-1], 4), np.uint8)
    band = SphereCrop(sectors * SECTOR_RAD, _TOP_RAD, BAND_PX / SECTOR_PX * SECTOR_RAD)
    rays = Equirectangular(band).rays(Box(0, 0, *size).centres() / size)
    tilt_rad = LEVEL_RAD if query.tilt_rad is None else query.tilt_rad
    level, own = (Camera(query.lens, 1, each).rotation for each in (LEVEL_RAD, tilt_rad))
    uv = query.lens.project(rays @ (level.T @ own))
    return with_mask(query.picture.at(uv, (np.abs(uv - 0.5) <= 0.5).all(axis=2)))


def _pillars(sweep: Sweep | None) -> Pixels:
    """How full each voxel is, and how much brighter or darker than usual the ground shines."""
    shape = rings, sectors = rosettes.VOXEL_RINGS, rosettes.VOXEL_SECTORS
    pillars = np.zeros((rings * sectors, rosettes.PILLAR_WIDTH), np.float32)
    if sweep is not None:
        forward_m, left_m, up_m = sweep.points_m.T
        ring = (np.sqrt(forward_m**2 + left_m**2) / rosettes.VOXEL_M).astype(np.int32)
        sector = ((np.arctan2(-left_m, forward_m) + math.pi) * (sectors / math.tau)).astype(
            np.int32
        )
        # One more ring takes all that is further.
        cell, floors = (
            np.minimum(ring, rings) * sectors + sector % sectors,
            len(rosettes.FLOORS_M) + 1,
        )
        floor = sum((up_m > each).view(np.uint8) for each in rosettes.FLOORS_M)
        flat = np.bincount(cell * floors + floor, minlength=(rings + 1) * sectors * floors)
        counts = flat.reshape(-1, floors)[: len(pillars)]
        pillars[:, :floors] = counts / _FULL
        if sweep.intensity is not None and (seen := counts[:, 0] > 0).any():
            shine = np.bincount(cell, sweep.intensity * (floor == 0), len(pillars))
            shine = shine[: len(pillars)][seen] / counts[seen, 0] + 0.01
            ratio = np.log(shine / np.median(shine))
            pillars[seen, floors:] = np.column_stack([ratio, -ratio])
    return (255 * pillars.clip(0, 1)).astype(np.uint8).reshape(*shape, -1)
