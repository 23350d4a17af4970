"""Writes a simulated site folder."""

import csv
import json
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.random import Generator
from pyproj import CRS
from threadpoolctl import threadpool_limits

from localization.errors import BadOption
from localization.field import Progress
from localization.folders import replacing
from localization.frames import MapFrame
from localization.images import Patch
from localization.maps import open_map
from localization.simulator import sensors
from localization.simulator.days import Day, standing
from localization.simulator.draping import drape
from localization.simulator.mipmaps import Mipmaps
from localization.simulator.options import SEASONS, WEATHERS, SiteOptions
from localization.simulator.scenes import Scene
from localization.simulator.shots import Shot, plan_walks
from localization.simulator.streets import build_world
from localization.simulator.tagging import save_photo
from localization.simulator.world import Canvas, World
from localization.sites import SITE_VERSION

MAP_PIXEL_M = 0.25
_WEATHER_SHARES = (0.5, 0.25, 0.08, 0.1, 0.07)
_PHOTOS_A_DAY, _LEAST_DAYS = 30, 3
# The open Atlantic, far enough from the zone's meridian that grid north is not true north.
_CRS, _CORNER = "EPSG:32625", (290_000, 4_700_000)
_DEFAULTS = SiteOptions()


@dataclass(frozen=True)
class _Stage:
    world: World
    ground: Mipmaps
    map_day: Day
    frame: MapFrame
    options: SiteOptions

    @property
    def pixel_m(self) -> float:
        return self.world.size_m / self.frame.width

    def scene(self, day: Day) -> Scene:
        return Scene(
            self.world,
            self.ground,
            standing(self.world, day, self.map_day, self.options.change),
            day,
        )


def write_site(
    folder: str | os.PathLike[str],
    options: SiteOptions = _DEFAULTS,
    progress: Progress = lambda *_: None,
) -> None:
    """The same options give the same site. The folder appears only once it is whole."""
    folder = Path(folder).resolve()
    try:
        if folder.exists() and any(folder.iterdir()):
            raise BadOption(f"{folder} is not empty.", "Name a new folder.")
        with replacing(folder) as scratch, threadpool_limits(1, "blas"):
            (scratch / "photos").mkdir(parents=True)
            progress("Building the site", 0, 1)
            stage = _set_stage(scratch, options)
            progress("Building the site", 1, 1)
            poses: dict[str, dict[str, Any]] = {}
            for name, pose in _take_photos(scratch / "photos", stage):
                poses[name] = pose
                progress("Taking photos", len(poses), options.photos)
            _write_truth(scratch, stage, dict(sorted(poses.items())))
            if folder.exists():
                folder.rmdir()
    except OSError as error:
        raise BadOption(
            f"Cannot write {folder}: {error.strerror}.", "Name another folder."
        ) from error


def _set_stage(folder: Path, options: SiteOptions) -> _Stage:
    """Builds the world, and writes its maps."""
    rng = np.random.default_rng([options.seed, 0])
    map_day = Day.of(rng, SEASONS[rng.integers(3)], "clear")
    if options.drape:
        with open_map(options.drape, options.metres_per_pixel) as overhead:
            world, patch, frame = drape(rng, overhead, options.size_m)
        _write_map(folder / "map.tif", patch, frame)
        return _Stage(
            world, Mipmaps([world.ground.pixels]), replace(map_day, season="summer"), frame, options
        )
    side = round(options.size_m / MAP_PIXEL_M)
    world = build_world(rng, options.layout, side * MAP_PIXEL_M)
    affine = (MAP_PIXEL_M, 0, _CORNER[0], 0, -MAP_PIXEL_M, _CORNER[1])
    stage = _Stage(
        world,
        Mipmaps([world.ground.pixels]),
        map_day,
        MapFrame(side, side, affine, CRS(_CRS).to_wkt()),
        options,
    )
    _write_map(
        folder / "map.tif",
        Patch.whole(sensors.survey(rng, stage.scene(map_day), side, MAP_PIXEL_M)),
        stage.frame,
    )
    _write_map(folder / "roadmap.tif", road_map(world, side), stage.frame)
    return stage


def road_map(world: World, side_px: int) -> Patch:
    canvas = Canvas(np.full((side_px, side_px, 3), 232, np.uint8), 0, world.size_m / side_px)
    for shapes, colour in ((world.roads, (255, 255, 255)), (world.buildings, (150, 140, 130))):
        for shape in shapes:
            canvas.fill(shape, colour)
    return Patch.whole(canvas.pixels)


def _write_map(path: Path, patch: Patch, frame: MapFrame) -> None:
    place = (
        {"crs": frame.crs_wkt, "transform": rasterio.Affine(*frame.affine)} if frame.affine else {}
    )
    layout = {"tiled": True, "compress": "deflate", "predictor": 2}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(
            path, "w", "GTiff", frame.width, frame.height, 3, dtype="uint8", **place, **layout
        ) as raster,
    ):
        raster.write(patch.rgb.transpose(2, 0, 1))
        raster.write_mask(patch.valid)


def _days(rng: Generator, stage: _Stage, count: int) -> Iterator[Day]:
    options = stage.options
    seasons = options.seasons or [season for season in SEASONS if season != stage.map_day.season]
    # Even steps through the shares, so that a few days already make a fair mix.
    mix = np.searchsorted(np.cumsum(_WEATHER_SHARES), (np.arange(count) + rng.random()) / count)
    weathers = options.weathers or [WEATHERS[index] for index in rng.permutation(mix)]
    for index in range(count):
        yield Day.of(rng, seasons[index % len(seasons)], weathers[index % len(weathers)])


def _take_photos(folder: Path, stage: _Stage) -> Iterator[tuple[str, dict[str, Any]]]:
    options, rng = stage.options, np.random.default_rng([stage.options.seed, 1])
    walks = list(plan_walks(rng, stage.world, options))
    wanted = max(
        _LEAST_DAYS, options.photos // _PHOTOS_A_DAY, len(options.seasons), len(options.weathers)
    )
    outings = np.array_split(np.arange(len(walks)), min(wanted, len(walks)))
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        for day, outing in zip(_days(rng, stage, len(outings)), outings, strict=True):
            shots = [
                (walk * options.walk + step, shot)
                for walk in outing
                for step, shot in enumerate(walks[walk])
            ]
            yield from pool.map(
                partial(_take, folder, stage, stage.scene(day), shots[0][1].walk),
                *zip(*shots, strict=True),
            )


def _take(
    folder: Path, stage: _Stage, scene: Scene, first_walk: int, number: int, shot: Shot
) -> tuple[str, dict[str, Any]]:
    options, camera, day = stage.options, shot.camera, scene.day
    rng, path = (
        np.random.default_rng([options.seed, 2, number]),
        folder / f"{number + 1:05}_{shot.kind}.jpg",
    )
    rgb = sensors.develop(
        rng, sensors.photograph(scene, camera, *shot.size_px), scene, camera.lens, options.wear
    )
    taken = day.start + timedelta(minutes=10 * (shot.walk - first_walk), seconds=shot.seconds)
    save_photo(path, rgb, shot, taken, stage.frame, stage.pixel_m, options.gps_error_m)
    if options.lidar and shot.kind != "drone":
        sensors.scan(rng, scene, camera).tofile(path.with_suffix(".bin"))
    numbers = {
        "x": camera.x_m / stage.pixel_m,
        "y": camera.y_m / stage.pixel_m,
        "theta": camera.heading_rad,
        "height_m": camera.height_m,
        "tilt_deg": math.degrees(camera.tilt_rad),
        "bank_deg": math.degrees(camera.bank_rad),
    }
    labels = {"camera": shot.kind, "season": day.season, "weather": day.weather, "walk": shot.walk}
    return path.name, {name: round(float(value), 5) for name, value in numbers.items()} | labels


def _write_truth(folder: Path, stage: _Stage, poses: dict[str, dict[str, Any]]) -> None:
    frame, options = stage.frame, stage.options
    settings = {
        "version": SITE_VERSION,
        "name": f"Simulated {'drape' if options.drape else options.layout} site {options.seed}",
        "synthetic": True,
        "metres_per_pixel": frame.given_metres_per_pixel,
        "layers": None if options.drape else {"road_map": "roadmap.tif"},
        "poses": poses,
    }
    (folder / "site.json").write_text(
        json.dumps({key: value for key, value in settings.items() if value}, indent=1)
    )
    if frame.crs_wkt:
        with (folder / "truth.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["photo", "lat", "lon", "heading_deg"])
            for name, pose in poses.items():
                xy_px = np.array([pose["x"], pose["y"]])
                lon, lat = frame.to_lon_lat(*xy_px)
                table.writerow(
                    [
                        name,
                        f"{lat:.9f}",
                        f"{lon:.9f}",
                        f"{frame.bearing_deg(xy_px, pose['theta']):.4f}",
                    ]
                )
