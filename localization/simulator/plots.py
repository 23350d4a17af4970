"""Finds room for things on a piece of land."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.random import Generator
from shapely import LineString, Polygon

from localization.arrays import Floats
from localization.frames import corners, turn


@dataclass(frozen=True)
class Place:
    """A local frame. Along a line, x follows it; along a plot's edge, y points into the plot."""

    xy_m: Floats
    angle_rad: float

    @classmethod
    def on(cls, line: LineString, distance_m: float) -> "Place":
        distances = np.clip([distance_m - 0.5, distance_m, distance_m + 0.5], 0, line.length)
        before, here, after = shapely.get_coordinates(line.interpolate(distances))
        return cls(here, math.atan2(*(after - before)[::-1]))

    def moved(self, x_m: float, y_m: float, turn_rad: float = 0) -> "Place":
        return Place(self.xy_m + turn(self.angle_rad) @ (x_m, y_m), self.angle_rad + turn_rad)

    def oblong(self, width_m: float, depth_m: float) -> Polygon:
        outline = corners(-width_m, -depth_m, width_m, depth_m) / 2
        return Polygon(outline @ turn(self.angle_rad).T + self.xy_m)

    def line(self, length_m: float) -> LineString:
        return LineString([self.moved(end * length_m / 2, 0).xy_m for end in (-1, 1)])


def along(line: LineString, step_m: float, clear_m: float = 0) -> Iterator[Place]:
    """Places at even steps, `clear_m` or more from the ends."""
    for distance_m in np.arange(clear_m + step_m / 2, line.length - clear_m, step_m):
        yield Place.on(line, float(distance_m))


class Plot:
    def __init__(self, rng: Generator, land: Polygon) -> None:
        self.land, self._rng = shapely.orient_polygons(land), rng
        self._taken: list[Polygon] = []
        shapely.prepare(self.land)
        box = shapely.get_coordinates(land.minimum_rotated_rectangle)
        self.middle = Place(np.array(land.centroid.coords[0]), math.atan2(*(box[1] - box[0])[::-1]))

    def claim(self, shape: Polygon) -> bool:
        free = self.land.contains(shape) and not shapely.intersects(self._taken, shape).any()
        if free:
            self.reserve(shape)
        return bool(free)

    def reserve(self, shape: Polygon) -> None:
        self._taken.append(shape)

    def frontage(self, step_m: float) -> Iterator[Place]:
        return along(self.land.exterior, step_m)

    def scatter(self, each_m2: float) -> Iterator[Place]:
        """Random places, square to the plot."""
        count = round(self.land.envelope.area / each_m2)
        for xy_m in self._rng.uniform(self.land.bounds[:2], self.land.bounds[2:], (count, 2)):
            if shapely.contains_xy(self.land, *xy_m):
                yield Place(xy_m, self.middle.angle_rad)

    def grid(self, step_x_m: float, step_y_m: float) -> Iterator[Place]:
        reach_m = shapely.minimum_bounding_radius(self.land)
        for y_m in np.arange(-reach_m, reach_m, step_y_m):
            for x_m in np.arange(-reach_m, reach_m, step_x_m):
                place = self.middle.moved(float(x_m), float(y_m))
                if shapely.contains_xy(self.land, *place.xy_m):
                    yield place
