"""One date at a site: its season, its light, and what stands there."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.random import Generator

from localization.arrays import Floats
from localization.frames import forward_of
from localization.simulator.meshes import Mesh, join
from localization.simulator.options import SEASONS, Season, Weather
from localization.simulator.plants import BROADLEAVES, Plant
from localization.simulator.world import MARGIN_M, World

_SUN_DEG = {"spring": (28, 52), "summer": (35, 64), "autumn": (20, 42), "winter": (14, 28)}
_TREES_LASTING = 0.96


@dataclass(frozen=True)
class Day:
    season: Season
    weather: Weather
    sun: Floats
    """The unit vector towards it."""
    start: datetime
    seed: int

    @classmethod
    def of(cls, rng: Generator, season: Season, weather: Weather) -> "Day":
        elevation, hour = math.radians(rng.uniform(*_SUN_DEG[season])), rng.uniform(8, 16)
        level = math.cos(elevation) * forward_of(math.pi * hour / 12)
        day = 75 + 91 * SEASONS.index(season) + int(rng.integers(60))
        start = datetime(2024, 1, 1) + timedelta(day, hours=22 if weather == "night" else hour)
        sun = np.array([*level, math.sin(elevation)], np.float32)
        return cls(season, weather, sun, start, int(rng.integers(2**32)))


def standing(world: World, day: Day, map_day: Day, change: float) -> Mesh:
    """All that is above the ground. Each thing is as on the map, or with `change` drawn anew."""
    count = len(world.spots) + len(world.plants)
    then, now = (np.random.default_rng(each.seed).random((count, 3)) for each in (map_day, day))
    draws = iter(np.where(now[:, 2:] < change, now, then))
    meshes = [
        spot.choices[int(choice * len(spot.choices))].placed(spot.xy_m, spot.angle_rad)
        for spot, (chance, choice, _) in zip(world.spots, draws, strict=False)
        if chance < spot.presence
    ]
    for plant, (chance, *_) in zip(world.plants, draws, strict=True):
        if chance < _TREES_LASTING:
            distant = np.abs(plant.xy_m - world.size_m / 2).max() > world.size_m / 2 + 15
            meshes.append(plant.mesh(day.season, bool(distant)))
    return join(meshes + [tree.mesh(day.season, True) for tree in _horizon(world)])


def _horizon(world: World) -> list[Plant]:
    """Woods that hide the edge of the world."""
    rng, edge = np.random.default_rng(0), world.bounds(MARGIN_M).exterior
    places = (np.array(edge.interpolate(at).coords[0]) for at in np.arange(0, edge.length, 6))
    return [Plant.of(rng, BROADLEAVES, xy_m + rng.normal(0, 3, 2), 1.3) for xy_m in places]
