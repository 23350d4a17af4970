"""The layout of a descriptor: one vector for each sector around the camera, made of its rings.

Sectors run clockwise from straight behind, as a panorama's columns do. Turning the camera by one
sector only shifts a descriptor, so a match gives the heading too.
"""

import math

import numpy as np

from localization.arrays import Floats

SECTORS, RINGS, CHANNELS = 32, 16, 16
SECTOR_RAD = math.tau / SECTORS
CELL_M = 3.0
"""Between rings, and between the places of a map."""
REACH_M = RINGS * CELL_M
CELL_PX = 4
PIXEL_M = CELL_M / CELL_PX
"""Of the map, as the network sees it."""
SECTOR_PX, BAND_PX = 16, 80
"""A photo's width for each sector, and its height."""
NARROW = 8
"""The sectors kept of a photo that is no panorama."""
VOXEL_M = 2.0
VOXEL_RINGS, VOXEL_SECTORS = round(REACH_M / VOXEL_M), 2 * SECTORS
FLOORS_M = (0.3, 1.0, 2.0, 4.0, 8.0)
"""Where a pillar is cut into voxels. The lowest is the ground."""
PILLAR_WIDTH = len(FLOORS_M) + 3


def points_m() -> Floats:
    """(sectors, rings, 2) in the ground frame, with the camera's heading up."""
    bearings_rad = (np.arange(SECTORS) + 0.5) * SECTOR_RAD - math.pi
    ways = np.column_stack([np.sin(bearings_rad), -np.cos(bearings_rad)])
    return ways[:, None] * ((np.arange(RINGS) + 0.5) * CELL_M)[:, None]
