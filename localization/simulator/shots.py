"""Plans who stands where with which camera, and what their instruments make of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.random import Generator

from localization.arrays import Floats
from localization.cameras import LEVEL_RAD, Camera, Equirectangular, Pinhole
from localization.errors import BadOption
from localization.frames import forward_of
from localization.priors import RADIUS_PER_SIGMA
from localization.profiles import CameraKind
from localization.simulator.options import SiteOptions
from localization.simulator.plots import Place
from localization.simulator.world import World
from localization.tags import FULL_FRAME_DIAGONAL_MM, SphereCrop

_SIZES_PX = {"panorama": (1024, 512), "perspective": (640, 480), "drone": (640, 480)}
_EDGE_M = 15.0
_STEP_S = 5
# How much of a GPS error is left at the next photo.
_GPS_MEMORY = 0.85
# Among walls and trees, a receiver is further out than it says.
_UNDERSTATED, _UNDERSTATED_SHARE = 2, 0.2
_COMPASS_RAD = {"panorama": None, "perspective": math.radians(12), "drone": math.radians(4)}


@dataclass(frozen=True)
class Shot:
    kind: CameraKind
    camera: Camera
    size_px: tuple[int, int]
    walk: int
    seconds: int
    """Since the walk began."""
    gps_m: Floats
    compass_rad: float | None
    altimeter_m: float


def plan_walks(rng: Generator, world: World, options: SiteOptions) -> Iterator[list[Shot]]:
    """The kinds of camera take turns, a walk each."""
    inside = shapely.get_parts(shapely.intersection(world.paths, world.bounds(-_EDGE_M)))
    paths = [path for path in inside if path.length > 10]
    for walk, first in enumerate(range(0, options.photos, options.walk)):
        kind, count = (
            options.cameras[walk % len(options.cameras)],
            min(options.walk, options.photos - first),
        )
        cameras = _flight(rng, world, count) if kind == "drone" else _walk(rng, paths, kind, count)
        width, height = (round(side * options.detail / 4) * 4 for side in _SIZES_PX[kind])
        sigma_m, compass = options.gps_error_m / RADIUS_PER_SIGMA, _COMPASS_RAD[kind]
        sigma_m *= _UNDERSTATED if rng.random() < _UNDERSTATED_SHARE else 1
        error_m, shots = rng.normal(0, sigma_m, 2), []
        for step, camera in enumerate(cameras):
            compass_rad = compass and camera.heading_rad + rng.normal(0, compass)
            altimeter_m = camera.height_m * rng.normal(1, 0.02)
            shots.append(
                Shot(
                    kind,
                    camera,
                    (width, height),
                    walk,
                    step * _STEP_S,
                    camera.xy_m + error_m,
                    compass_rad,
                    altimeter_m,
                )
            )
            error_m = _GPS_MEMORY * error_m + rng.normal(
                0, sigma_m * math.sqrt(1 - _GPS_MEMORY**2), 2
            )
        yield shots


def _lens(rng: Generator, low_mm: int, high_mm: int) -> Pinhole:
    # EXIF holds whole millimetres.
    return Pinhole(int(rng.integers(low_mm, high_mm + 1)) / FULL_FRAME_DIAGONAL_MM * 1.25, 0.75)


def _bounce(value: Floats, length: float) -> Floats:
    """Goes to and fro within 0..length."""
    return length - np.abs(value % (2 * length) - length)


def _flight(rng: Generator, world: World, count: int) -> Iterator[Camera]:
    lens, height_m = _lens(rng, 22, 28), rng.uniform(50, min(120, 0.4 * world.size_m + 20))
    tilt_rad = rng.uniform(0.3, 0.8) * (rng.random() < 0.3)
    edge_m = min(0.35 * world.size_m, height_m * (0.3 + math.tan(tilt_rad) / 2))
    span_m = world.size_m - 2 * edge_m
    start_m, heading_rad = rng.uniform(0, span_m, 2), rng.uniform(0, math.tau)
    for step in range(count):
        x_m, y_m = edge_m + _bounce(
            start_m + step * 0.3 * height_m * forward_of(heading_rad), span_m
        )
        sway = rng.normal(0, 0.01, 3)
        yield Camera(
            lens,
            height_m,
            tilt_rad + sway[0],
            x_m,
            y_m,
            (heading_rad + sway[1]) % math.tau,
            sway[2],
        )


def _walk(
    rng: Generator, paths: list[shapely.LineString], kind: CameraKind, count: int
) -> Iterator[Camera]:
    if not paths:
        raise BadOption(
            "The site has nowhere to walk.", "Try another seed, a larger size or only drones."
        )
    stride_m = rng.uniform(4, 7)
    # Paths that hold the whole walk, where there are any.
    lengths = np.array([path.length for path in paths])
    weights = lengths * (lengths >= min(count * stride_m, lengths.max()))
    path = paths[rng.choice(len(paths), p=weights / weights.sum())]
    path = path.reverse() if rng.random() < 0.5 else path
    start_m, aside_m = (
        rng.uniform(0, max(0, path.length - count * stride_m)),
        rng.uniform(-0.5, 0.5),
    )
    lens: Pinhole | Equirectangular
    if kind == "panorama":
        lens, height_m = (
            Equirectangular(SphereCrop(math.tau, math.pi / 2, math.pi)),
            rng.uniform(1.8, 2.6),
        )
        look_rad, sways = rng.uniform(0, math.tau), (0.05, 0.02, 0.02)
    else:
        lens, height_m = _lens(rng, 24, 32), rng.uniform(1.3, 1.7)
        look_rad, sways = rng.normal(0, 0.45), (0.2, 0.06, 0.02)
    for step in range(count):
        distance_m = float(_bounce(np.array(start_m + step * stride_m), path.length))
        place, (swing, nod, bank) = (
            Place.on(path, distance_m).moved(0, aside_m),
            rng.normal(0, sways),
        )
        heading_rad = (place.angle_rad + math.pi / 2 + look_rad + swing) % math.tau
        yield Camera(lens, height_m, LEVEL_RAD + nod, bank_rad=bank).at(place.xy_m, heading_rad)
