"""Fields and woods along lanes, where one stretch looks much like the next."""

import numpy as np
import shapely
from numpy.random import Generator
from shapely import Polygon

from localization.simulator import blocks
from localization.simulator.meshes import Mesh
from localization.simulator.plants import BROADLEAVES, BUSHES, CONIFERS, Plant
from localization.simulator.plots import Plot, along
from localization.simulator.textures import Surface
from localization.simulator.world import GRASS, Paint, Spot, World

_PARCEL_M2 = 22_000
_CROPS: list[Paint] = [GRASS, (116, 126, 76, 255), (146, 134, 92, 120), (122, 104, 84, 40)]
_LITTER: Paint = (84, 84, 60, 150)
# Trees further than this from a lane are only seen from afar, and take fewer triangles.
_SEEN_M = 14.0


def cultivate(rng: Generator, world: World, block: Polygon) -> None:
    world.ground.fill(block, (150, 142, 126, 40))
    world.ground.fill(block.buffer(-0.7), GRASS)
    land, inland = block.buffer(-2.5), block.buffer(-_SEEN_M)
    seeds = rng.uniform(block.bounds[:2], block.bounds[2:], (2 + int(block.area / _PARCEL_M2), 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=block))
    for parcel in shapely.get_parts(shapely.intersection(cells, land)):
        if parcel.area < 200:
            continue
        plot, use = Plot(rng, parcel), rng.random()
        if use < 0.08:
            blocks.develop(rng, world, parcel, industrial=False)
        elif use < 0.5:
            world.ground.fill(parcel, _LITTER)
            shapes = CONIFERS if rng.random() < 0.4 else BROADLEAVES
            for place in plot.scatter(48):
                coarse = bool(shapely.contains_xy(inland, *place.xy_m))
                world.plants.append(Plant.of(rng, shapes, place.xy_m, coarse=coarse))
        else:
            _field(rng, world, plot)


def _field(rng: Generator, world: World, plot: Plot) -> None:
    red, green, blue, growth = _CROPS[rng.integers(len(_CROPS))]
    world.ground.fill(plot.land, (red, green, blue, growth))
    for across_m in np.arange(-300, 300, rng.uniform(2.5, 6)):
        furrow = plot.middle.moved(0, float(across_m)).line(600) & plot.land
        world.ground.stroke(furrow, (red - 7, green - 7, blue - 5, growth), 0.5)
    # Another crop may stand here on another date.
    xy_m = shapely.get_coordinates(shapely.constrained_delaunay_triangles(plot.land)).reshape(
        -1, 4, 2
    )[:, :3]
    points = np.dstack([xy_m, np.full(xy_m.shape[:2], 0.03)])
    crops = [Mesh.of(points, xy_m / 9, crop[:3], Surface.GRAVEL) for crop in _CROPS]
    world.spots.append(Spot(crops, np.zeros(2), presence=0.6))
    hedged = rng.choice([0.01, 0.05, 0.4])
    for place in along(plot.land.exterior, 4):
        if rng.random() < hedged:
            shapes = BUSHES if rng.random() < 0.7 else BROADLEAVES
            world.plants.append(Plant.of(rng, shapes, place.xy_m))
