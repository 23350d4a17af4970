"""Vehicles, centred on the origin with their length along y."""

from functools import cache

from localization.simulator.meshes import Colour, Mesh, box, faces, join, loft, oblong, tube
from localization.simulator.textures import Surface

_PAINTS = [
    (222, 222, 222),
    (168, 170, 174),
    (38, 40, 44),
    (92, 96, 102),
    (142, 36, 36),
    (44, 66, 116),
]
_GLASS, _RUBBER = (36, 46, 56), (26, 26, 28)


def _wheels(half_track: float, radius: float, *axles_y: float) -> list[Mesh]:
    return [
        tube(
            (side * (half_track - 0.25), y, radius),
            (side * half_track, y, radius),
            radius,
            _RUBBER,
            10,
        )
        for y in axles_y
        for side in (-1, 1)
    ]


def _car(paint: Colour, length: float, height: float, cabin: float) -> Mesh:
    waist, middle = 0.63 * height, 0.42 * (length - cabin) - 0.4
    sides = ((1.65, -0.25, 0.22), (1.8, 0, 0.42), (1.8, -0.05, waist - 0.16), (1.62, -0.5, waist))
    body = [oblong(width, length + shorter, z) for width, shorter, z in sides]
    glass = [
        oblong(1.58, cabin, waist, 0, middle),
        oblong(1.28, cabin - 1.1, height - 0.05, 0, middle + 0.1),
    ]
    pillars = [tube(low, high, 0.05, paint, 3) for low, high in zip(*glass, strict=True)]
    lights = [
        box(oblong(0.35, 0.06, 0.6, x, length / 2), 0.14, (150, 30, 26)) for x in (-0.65, 0.65)
    ]
    shell = [
        loft(body, paint),
        faces(body[-1], paint),
        loft(glass, _GLASS),
        box(glass[1], 0.05, paint),
    ]
    return join([*shell, *pillars, *lights, *_wheels(0.92, 0.33, -0.3 * length, 0.3 * length)])


@cache
def cars() -> list[Mesh]:
    shapes = ((4.5, 1.42, 2.7), (4.0, 1.5, 2.8), (4.7, 1.85, 3.5))
    return [_car(paint, *shape) for paint in _PAINTS for shape in shapes]


@cache
def lorries() -> list[Mesh]:
    trailer = box(oblong(2.5, 11, 1.1, 0, 1.2), 2.8, (214, 214, 210), Surface.STEEL)
    chassis = [
        trailer,
        box(oblong(2.42, 1.2, 2, 0, -6.12), 0.8, _GLASS),
        *_wheels(1.25, 0.52, -5.6, -2.8, 4, 5.2),
    ]
    return [join([*chassis, box(oblong(2.4, 2.2, 0.5, 0, -5.6), 2.7, paint)]) for paint in _PAINTS]
