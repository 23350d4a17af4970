"""Lays out the streets, and hands each block between them to a use."""

import math
from itertools import pairwise

import numpy as np
import shapely
from numpy.random import Generator
from shapely import LineString, Polygon
from shapely.ops import substring

from localization.frames import turn
from localization.simulator import blocks, buildings, vehicles
from localization.simulator.blocks import ASPHALT, LINE, PAVING
from localization.simulator.country import cultivate
from localization.simulator.options import Layout
from localization.simulator.plots import Place, along
from localization.simulator.world import MARGIN_M, Spot, World

_MAIN_M, _SIDE_M, _LANE_M, _PAVEMENT_M = 9.5, 7.5, 6.0, 2.0
_JUNCTION_M = 11.0


def build_world(rng: Generator, layout: Layout, size_m: float) -> World:
    world = World.meadow(size_m)
    streets = _streets(rng, world, layout == "country")
    land = world.bounds(MARGIN_M) - shapely.union_all(
        [line.buffer(width / 2) for line, width in streets]
    )
    land = land.buffer(-5).buffer(5)
    world.roads += shapely.get_parts(world.bounds(MARGIN_M) - land).tolist()
    world.ground.fill(shapely.multipolygons(world.roads), ASPHALT)
    for line, width_m in streets:
        _furnish(rng, world, line, width_m)
    towards_yards = turn(rng.uniform(0, math.tau))[0]
    for block in shapely.get_parts(land):
        beyond = (np.array(block.centroid.coords[0]) - size_m / 2) @ towards_yards > 0.15 * size_m
        if layout == "country":
            cultivate(rng, world, block)
        else:
            _block(rng, world, block, layout == "yard" or (layout == "mixed" and bool(beyond)))
    return world


def _streets(rng: Generator, world: World, rural: bool) -> list[tuple[LineString, float]]:
    """A bent grid with gaps, as each stretch between junctions and its width."""
    gaps_m = np.array([(62, 90), (85, 135)]) * (max(1, min(3, world.size_m / 130)) if rural else 1)
    reach_m = 0.75 * world.size_m + 2 * MARGIN_M
    xs, ys = (
        np.cumsum(rng.uniform(gap_m[0], gap_m[1], 40)) - reach_m - gap_m[1] for gap_m in gaps_m
    )
    xs, ys = xs[xs < reach_m + gaps_m.max()], ys[ys < reach_m + gaps_m.max()]
    phases, waves = rng.uniform(0, math.tau, 2), rng.uniform(60, 110, 2)
    bends, rotation = rng.uniform(4, 20, 2), turn(rng.uniform(0, math.tau))
    streets = []
    for order, lines, stops in ((1, xs, ys), (-1, ys, xs)):
        for at in lines:
            width_m = _LANE_M if rural else _MAIN_M if rng.random() < 0.3 else _SIDE_M
            for start, end in pairwise(stops):
                points = np.linspace((at, start), (at, end), 24)[:, ::order]
                points = (points + bends * np.sin(points[:, ::-1] / waves + phases)) @ rotation
                line = LineString(points + world.size_m / 2)
                kept = width_m == _MAIN_M or rng.random() > 0.14
                if kept and line.intersects(world.bounds(MARGIN_M)):
                    streets.append((line, width_m))
    return streets


def _furnish(rng: Generator, world: World, line: LineString, width_m: float) -> None:
    ground, half_m = world.ground, width_m / 2
    world.paths.append(line)
    tone = int(rng.choice([-12, 0, 0, 14]))
    surface = (ASPHALT[0] + tone, ASPHALT[1] + tone, ASPHALT[2] + tone, 0)
    inner = substring(line, _JUNCTION_M, line.length - _JUNCTION_M)
    ground.fill(inner.buffer(half_m, cap_style="flat"), surface)
    for distance_m in rng.uniform(0, line.length, 3):
        place = Place.on(line, distance_m).moved(0, rng.uniform(-2, 2))
        if rng.random() < 0.5:
            ground.fill(place.oblong(rng.uniform(1.5, 9), rng.uniform(1, 2.5)), (92, 92, 95, 0))
        else:
            ground.fill(shapely.Point(place.xy_m).buffer(0.35), (70, 66, 62, 0))
    if width_m == _MAIN_M or rng.random() < 0.35:
        for place in along(inner, 8):
            ground.stroke(place.line(3), LINE)
    if width_m == _MAIN_M:
        for side in (-1, 1):
            ground.stroke(inner.offset_curve(side * (half_m - 0.4)), LINE)
        for end_m in (_JUNCTION_M - 2, line.length - _JUNCTION_M + 2):
            if rng.random() < 0.4:
                for across_m in np.arange(0.8 - half_m, half_m - 0.5, 1.1):
                    ground.fill(
                        Place.on(line, end_m).moved(0, float(across_m)).oblong(3, 0.45), LINE
                    )
        return
    if width_m == _LANE_M:
        return
    crowding = rng.choice([0.08, 0.2, 0.5])
    for place in along(inner, 6.2, 2):
        for side in (-1, 1):
            bay = place.moved(0, side * (half_m - 1.05), side * math.pi / 2)
            world.spots.append(Spot(vehicles.cars(), bay.xy_m, bay.angle_rad, crowding))


def _block(rng: Generator, world: World, block: Polygon, industrial: bool) -> None:
    world.ground.fill(block, PAVING)
    world.ground.stroke(block.exterior, (84, 84, 82, 0))
    kerb, lamp = shapely.orient_polygons(block).exterior, [buildings.lamp()]
    for place in along(kerb, 2.0):
        world.ground.stroke(place.moved(0, 1.1, math.pi / 2).line(1.8), (146, 143, 136, 0))
    for place in along(kerb, 42):
        world.spots.append(Spot(lamp, place.moved(0, 0.3).xy_m, place.angle_rad))
        world.lamps_m.append(place.moved(0, -1.5).xy_m)
    world.paths += shapely.get_rings(shapely.get_parts(block.buffer(-0.6 * _PAVEMENT_M))).tolist()
    for land in shapely.get_parts(block.buffer(-_PAVEMENT_M)):
        if not land.is_empty:
            blocks.develop(rng, world, land, industrial)
