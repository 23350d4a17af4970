"""Trees and bushes as clouds of leaves, in each season."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from localization.arrays import Floats
from localization.encoding import unit
from localization.simulator.meshes import Colour, Mesh, join, tube
from localization.simulator.options import Season
from localization.simulator.textures import Surface

BROADLEAVES, CONIFERS, BUSHES = range(6), range(6, 8), range(8, 10)
_BARK, _EVERGREEN = (84, 74, 64), (56, 78, 54)
_LEAVES = {
    "spring": [(112, 138, 70), (96, 124, 68)],
    "summer": [(74, 102, 56), (88, 110, 58)],
    "autumn": [(152, 124, 58), (104, 110, 58), (142, 94, 52)],
}


@dataclass(frozen=True)
class Plant:
    shape: int
    xy_m: Floats
    scale: float
    angle_rad: float
    tint: Floats
    coarse: bool

    @classmethod
    def of(
        cls, rng: Generator, shapes: range, xy_m: Floats, scale: float = 1, coarse: bool = False
    ) -> "Plant":
        tint = rng.normal(1, 0.09) * rng.normal(1, 0.035, 3)
        return cls(
            int(rng.choice(shapes)),
            xy_m,
            scale * rng.uniform(0.7, 1.55),
            rng.uniform(0, 7),
            tint,
            coarse,
        )

    def mesh(self, season: Season, distant: bool) -> Mesh:
        shape = _shape(self.shape, season, 0.2 if distant or self.coarse else 1)
        return shape.placed(self.xy_m, self.angle_rad, self.scale).tinted(self.tint)


def _leaves(rng: Generator, centres: Floats, depth: Floats, size_m: float, colour: Colour) -> Mesh:
    """`depth` runs from 0 at the crown's skin to 1 inside, where less light gets."""
    blades = unit(rng.normal(size=(len(centres), 3, 3)) * (1, 1, 0.7)) * size_m
    uv = rng.random((len(centres), 1, 2)) + size_m / 2 * np.array([[0, 0], [1, 0], [0.5, 1]])
    shades = (1.1 - 0.6 * depth) * rng.normal(1, 0.1, len(centres))
    return Mesh.of(centres[:, None] + blades, uv, np.outer(shades, colour), Surface.LEAVES)


def _twigs(rng: Generator, starts: Floats, ends: Floats, width_m: float) -> Mesh:
    side = unit(rng.normal(size=starts.shape)) * width_m
    points = np.stack([starts - side, starts + side, ends], axis=1)
    return Mesh.of(points, points[..., :2], _BARK, Surface.PLAIN)


@cache
def _shape(shape: int, season: Season, detail: float) -> Mesh:
    rng = np.random.default_rng(shape)
    count = round(detail * (220 if shape in BUSHES else 1400))
    size_m, outward, depth = (
        0.47 / detail**0.5,
        unit(rng.normal(size=(count, 3))),
        rng.random(count) ** 2,
    )
    if shape in BUSHES:
        centres = outward * (1 - depth[:, None] / 2) * (1, 1, 0.8) + (0, 0, 0.7)
        return _leaves(rng, centres, depth, 0.6 * size_m, (70, 94, 56))
    if shape in CONIFERS:
        down = rng.random(count) ** 0.55
        centres = np.column_stack(
            [unit(outward[:, :2]) * (2.8 * down * (1 - depth / 2))[:, None], 12.5 - 10.5 * down]
        )
        return join(
            [
                tube((0, 0, 0), (0, 0, 9), 0.16, _BARK, 5),
                _leaves(rng, centres, depth, size_m, _EVERGREEN),
            ]
        )
    boughs = unit(rng.normal(size=(12, 3))) * rng.uniform(1.5, 3.1, (12, 1)) * (1, 1, 0.85) + (
        0,
        0,
        7,
    )
    forks = boughs[rng.integers(12, size=count)]
    centres = forks + outward * 1.7 * (1 - depth[:, None] / 2)
    wood = [
        tube((0, 0, 0), (0, 0, 4), 0.22, _BARK, 5),
        *(tube((0, 0, 3.4), end, 0.08, _BARK, 3) for end in boughs),
    ]
    if season == "winter":
        return join(
            [*wood, _twigs(rng, forks + rng.normal(0, 0.3, forks.shape), centres, 0.03 / detail)]
        )
    colours = _LEAVES[season]
    depth = (depth + (8 - centres[:, 2]).clip(0) / 6).clip(0, 1)
    return join([*wood, _leaves(rng, centres, depth, size_m, colours[shape % len(colours)])])
