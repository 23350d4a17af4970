"""Buildings and plant, centred on the origin with their width along x."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from localization.simulator.meshes import Mesh, box, circle, faces, join, loft, oblong, tube
from localization.simulator.textures import Surface

_WALLS = [
    ((150, 88, 68), Surface.BRICK_HOUSE),
    ((172, 140, 108), Surface.BRICK_HOUSE),
    ((216, 210, 194), Surface.RENDERED_HOUSE),
    ((204, 186, 146), Surface.RENDERED_HOUSE),
    ((206, 208, 206), Surface.BOARDED_HOUSE),
    ((140, 154, 160), Surface.BOARDED_HOUSE),
]
_ROOFS = [(146, 88, 70), (86, 86, 92), (112, 98, 88), (122, 124, 126)]
_CLADDING = [(196, 198, 196), (150, 158, 166), (188, 180, 160), (104, 124, 146)]
_FREIGHT = [(142, 62, 48), (52, 84, 128), (168, 168, 164), (70, 104, 84), (186, 122, 52)]
STEEL = (140, 143, 146)


def _pitched(width: float, depth: float, eaves: float, rise: float, hip: float = 0) -> np.ndarray:
    """Four roof faces: the even ones slope to the front and back, the odd ones close the ends."""
    low, high = oblong(width, depth, eaves), oblong(width - 2 * hip, 0, eaves + rise)
    return np.stack([low, np.roll(low, -1, axis=0), np.roll(high, -1, axis=0), high], axis=1)


def house(rng: Generator, width: float, depth: float) -> Mesh:
    (wall, surface), roof = _WALLS[rng.integers(len(_WALLS))], rng.choice(_ROOFS)
    eaves, rise = 2.8 * rng.integers(1, 3), depth * rng.uniform(0.24, 0.4)
    hip = rng.choice([0, 0.45 * min(width, depth)])
    slopes = _pitched(width + 0.9, depth + 0.9, eaves - 0.15, rise, hip)
    door_x, chimney_x = rng.uniform(-0.3, 0.3, 2) * width
    parts = [
        loft([oblong(width, depth, 0), oblong(width, depth, eaves)], wall, surface),
        faces(slopes if hip else slopes[::2], roof, Surface.TILES),
        box(oblong(width + 0.8, depth + 0.8, eaves - 0.3), 0.14, (205, 205, 200)),
        box(oblong(0.6, 0.7, eaves, chimney_x, 0.8), rise + 0.4, (140, 96, 80)),
        box(oblong(1.1, 0.12, 0, door_x, -depth / 2), 2.2, rng.choice(_FREIGHT)),
    ]
    if not hip:
        parts.append(faces(_pitched(width, depth, eaves - 0.2, rise)[1::2], wall))
    if rng.random() < 0.5:
        wing, base = 0.42 * width, oblong(0.42 * width, 6, 0)
        annex = [
            loft([base, base + np.array([0, 0, 2.8])], wall, surface),
            faces(_pitched(6.6, wing + 0.6, 2.7, 1.4, 2), roof, Surface.TILES).placed(
                (0, 0), np.pi / 2
            ),
        ]
        parts.append(join(annex).placed((rng.choice([-0.28, 0.28]) * width, depth / 2)))
    return join(parts)


def flats(rng: Generator, width: float, depth: float, storeys: int) -> Mesh:
    wall, surface = _WALLS[rng.integers(4)]
    top = 3.0 * storeys
    parapet = [
        oblong(width - inset, depth - inset, top + z)
        for inset, z in ((0, 0), (0, 0.6), (0.8, 0.6), (0.8, 0))
    ]
    parts = [
        loft(
            [oblong(width, depth, 0), parapet[0]],
            wall,
            Surface.OFFICE if rng.random() < 0.4 else surface,
        ),
        loft(parapet, (186, 184, 178)),
        faces(parapet[-1], rng.choice([*_ROOFS[1:], _CLADDING[0]]), Surface.GRAVEL),
    ]
    for x, y in rng.uniform(-0.36, 0.36, (2 + int(width * depth / 150), 2)) * (width, depth):
        side, length, height = rng.uniform(0.8, 2.6, 3)
        parts.append(box(oblong(side, length, top, x, y), height / 2, _CLADDING[0], Surface.RIBBED))
    return join(parts)


def warehouse(rng: Generator, width: float, depth: float) -> Mesh:
    wall, eaves, bays = rng.choice(_CLADDING), rng.uniform(6, 10), 1 + int(depth / 22)
    parts = [loft([oblong(width, depth, 0), oblong(width, depth, eaves)], wall, Surface.WAREHOUSE)]
    slopes = _pitched(width, depth / bays, eaves, 0.13 * depth / bays)
    bay = join(
        [
            faces(slopes[::2], rng.choice(_CLADDING), Surface.SHEET_ROOF),
            faces(slopes[1::2], wall, Surface.RIBBED),
        ]
    )
    return join(parts + [bay.placed((0, depth * ((i + 0.5) / bays - 0.5))) for i in range(bays)])


def shed(rng: Generator, width: float, depth: float) -> Mesh:
    roof = _pitched(width + 0.3, depth + 0.3, 2.1, 0.7, 0.2)
    walls = box(oblong(width, depth, 0), 2.1, (128, 104, 82), Surface.BOARDS)
    return join([walls, faces(roof, rng.choice(_ROOFS), Surface.RIBBED)])


def tank(radius: float, height: float) -> Mesh:
    rings = [
        circle(r, z, 28) for r, z in ((radius, 0), (radius, height), (0, height + 0.16 * radius))
    ]
    turns = np.linspace(0, height / radius, 7)
    stair = np.column_stack([np.cos(turns), np.sin(turns), turns]) * (
        radius + 0.3,
        radius + 0.3,
        radius,
    )
    steps = [tube(low, high, 0.25, STEEL, 4) for low, high in pairwise(stair)]
    walkway = box(oblong(radius, 0.8, height + 0.16 * radius, radius / 2), 0.2, STEEL)
    return join([loft(rings, (208, 208, 202), Surface.STEEL), walkway, *steps])


def pipe_rack(rng: Generator, length: float) -> Mesh:
    parts = []
    for x in np.linspace(-length / 2, length / 2, int(length / 6) + 2):
        parts += [box(oblong(0.25, 0.25, 0, x, y), 4, STEEL) for y in (-1.3, 1.3)]
        parts.append(box(oblong(0.25, 3, 4, x), 0.25, STEEL))
    for y in np.linspace(-1.1, 1.1, 4):
        radius, colour = (
            rng.uniform(0.12, 0.32),
            rng.choice([*_CLADDING, _FREIGHT[0], (190, 160, 60)]),
        )
        parts.append(
            tube((-length / 2, y, 4.25 + radius), (length / 2, y, 4.25 + radius), radius, colour, 8)
        )
    return join(parts)


def containers(rng: Generator) -> Mesh:
    levels = range(rng.integers(1, 4))
    return join(
        box(oblong(2.44, 12.2, 2.6 * level), 2.58, rng.choice(_FREIGHT), Surface.RIBBED)
        for level in levels
    )


def heap(rng: Generator, radius: float) -> Mesh:
    wobble = rng.uniform(0.85, 1.1, (14, 1))
    rings = [
        circle(radius * r, radius * z, 14) * wobble for r, z in ((1, 0), (0.55, 0.28), (0.15, 0.5))
    ]
    colour = rng.choice([(172, 152, 120), (120, 118, 116), (84, 76, 70)])
    return loft([*rings, circle(0, 0.54 * radius, 14)], colour, Surface.GRAVEL)


def lamp() -> Mesh:
    pole, arm = (
        tube((0, 0, 0), (0, 0, 7), 0.07, STEEL),
        tube((0, 0, 7), (0, -1.6, 7.3), 0.05, STEEL),
    )
    return join([pole, arm, box(oblong(0.3, 0.7, 7.2, 0, -1.8), 0.14, (200, 200, 200))])
