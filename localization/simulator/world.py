"""A site as it stands on any day: its ground, and what may be on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
import shapely
from shapely import LineString, Polygon
from shapely.geometry.base import BaseGeometry

from localization.arrays import Floats, Pixels
from localization.simulator.meshes import Mesh
from localization.simulator.plants import Plant

MARGIN_M = 60.0
"""The world goes on this far past the map."""
Paint = tuple[int, int, int, int]
"""A colour, and how much of it is growth that changes with the season."""
GRASS: Paint = (100, 118, 72, 255)
_FRACTION_BITS = 4


class Canvas:
    """Pixels over the ground, from (`start_m`, `start_m`)."""

    def __init__(self, pixels: Pixels, start_m: float, pixel_m: float) -> None:
        self.pixels, self.start_m, self.pixel_m = pixels, start_m, pixel_m

    def _fixed(self, shape: BaseGeometry) -> np.ndarray:
        xy_px = (shapely.get_coordinates(shape) - self.start_m) / self.pixel_m - 0.5
        return np.rint(xy_px * 2**_FRACTION_BITS).astype(np.int32)

    def fill(self, shape: BaseGeometry, paint: Sequence[int]) -> None:
        if rings := [self._fixed(ring) for ring in shapely.get_rings(shapely.get_parts(shape))]:
            cv2.fillPoly(self.pixels, rings, paint, cv2.LINE_AA, _FRACTION_BITS)

    def stroke(self, shape: BaseGeometry, paint: Sequence[int], width_m: float = 0.1) -> None:
        lines = [self._fixed(line) for line in shapely.get_parts(shape) if not line.is_empty]
        width = max(1, round(width_m / self.pixel_m))
        cv2.polylines(self.pixels, lines, False, paint, width, cv2.LINE_AA, _FRACTION_BITS)


@dataclass(frozen=True)
class Spot:
    """Holds one of its choices on a given day, or nothing."""

    choices: Sequence[Mesh]
    xy_m: Floats
    angle_rad: float = 0
    presence: float = 1


@dataclass
class World:
    size_m: float
    ground: Canvas
    spots: list[Spot] = field(default_factory=list)
    plants: list[Plant] = field(default_factory=list)
    lamps_m: list[Floats] = field(default_factory=list)
    paths: list[LineString] = field(default_factory=list)
    """Where a camera can pass."""
    roads: list[Polygon] = field(default_factory=list)
    buildings: list[Polygon] = field(default_factory=list)

    @classmethod
    def meadow(cls, size_m: float, pixel_m: float = 0.1) -> "World":
        side = round((size_m + 2 * MARGIN_M) / pixel_m)
        pixels = np.tile(np.array(GRASS, np.uint8), (side, side, 1))
        return cls(size_m, Canvas(pixels, -MARGIN_M, pixel_m))

    def bounds(self, margin_m: float = 0) -> Polygon:
        return shapely.box(-margin_m, -margin_m, self.size_m + margin_m, self.size_m + margin_m)
