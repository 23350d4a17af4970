"""A road map's three colours, and its layers as they are read back from them."""

from typing import NamedTuple

import numpy as np

from localization.arrays import Mask, Pixels
from localization.images import Patch

GROUND, ROAD, BUILDING = (232, 232, 232), (255, 255, 255), (150, 140, 130)
PALETTE = np.array([GROUND, ROAD, BUILDING], np.uint8)
ROAD_MAP_TAG = {"CROSSFIX_LAYER": "road_map"}


class Layers(NamedTuple):
    roads: Mask
    buildings: Mask


def read_layers(rgb: Pixels) -> Layers:
    """Each pixel of (..., 3) goes to the nearest colour. Masked ones are black, and neither."""
    green = rgb[..., 1]
    roads = green > (GROUND[1] + ROAD[1]) // 2
    return Layers(roads, (green < (GROUND[1] + BUILDING[1]) // 2) & (green > BUILDING[1] // 2))


def in_palette(patch: Patch) -> bool:
    """Whether most of its pixels have the three colours. A plain grey sheet does not count."""
    valid = np.flatnonzero(patch.valid)
    sample = patch.rgb[np.unravel_index(valid[:: len(valid) // 50_000 + 1], patch.valid.shape)]
    codes, wanted = (each.astype(int) @ (1 << 16, 1 << 8, 1) for each in (sample, PALETTE))
    ground, *drawn = (np.count_nonzero(codes == each) / max(1, len(codes)) for each in wanted)
    return bool(ground > 0.01 and sum(drawn) > 0 and ground + sum(drawn) > 0.8)
