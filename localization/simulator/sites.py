"""Writes a simulated site folder."""

import csv
import json
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from localization.errors import BadOption
from localization.folders import replacing
from localization.simulator import sensors
from localization.simulator.days import Day
from localization.simulator.options import SEASONS, WEATHERS, SiteOptions
from localization.simulator.scenes import Scene
from localization.simulator.shots import Shot, plan_walks
from localization.simulator.stages import Stage, set_stage
from localization.simulator.tagging import save_photo
from localization.sites import SITE_VERSION
from localization.tiles import Progress

_WEATHER_SHARES = (0.5, 0.25, 0.08, 0.1, 0.07)
_PHOTOS_A_DAY, _LEAST_DAYS = 30, 3
_DEFAULTS = SiteOptions()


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
            stage = set_stage(scratch, options)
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


def _days(rng: Generator, stage: Stage, count: int) -> Iterator[Day]:
    options = stage.options
    seasons = options.seasons or [season for season in SEASONS if season != stage.map_day.season]
    # Even steps through the shares, so that a few days already make a fair mix.
    mix = np.searchsorted(np.cumsum(_WEATHER_SHARES), (np.arange(count) + rng.random()) / count)
    weathers = options.weathers or [WEATHERS[index] for index in rng.permutation(mix)]
    for index in range(count):
        yield Day.of(rng, seasons[index % len(seasons)], weathers[index % len(weathers)])


def _take_photos(folder: Path, stage: Stage) -> Iterator[tuple[str, dict[str, Any]]]:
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
    folder: Path, stage: Stage, scene: Scene, first_walk: int, number: int, shot: Shot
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


def _write_truth(folder: Path, stage: Stage, poses: dict[str, dict[str, Any]]) -> None:
    frame, options = stage.frame, stage.options
    settings = {
        "version": SITE_VERSION,
        "name": f"Simulated {'drape' if options.drape else options.layout} site {options.seed}",
        "synthetic": True,
        "map_date": stage.map_day.start.date().isoformat(),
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
