"""Drone photos with no prior on 10 and on 100 km²: `python -m benchmarks.city FOLDER`.

The folder keeps the maps and their indexes, so only the first run waits for them and times that.
"""

import math
import resource
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np

from benchmarks import cities
from benchmarks.timing import floor_of, in_turns
from inference import LocateOptions, Locator
from inference.runtimes import Runtime
from localization import field
from localization.aerial import atlas
from localization.arrays import Floats, Pixels
from localization.evaluation.cases import Miss, Tolerance
from localization.folders import replacing
from localization.profiles import CameraProfile
from localization.truth import Truth

_HEIGHT_M = 180.0
_VIEW_DEG = math.degrees(2 * math.atan(0.5 / cities.FOCAL))
_DRONE = CameraProfile("own", "drone", field_of_view_deg=_VIEW_DEG, height_m=_HEIGHT_M, tilt_deg=0)
_OPTIONS = LocateOptions(camera="own", profiles=(_DRONE,))
_RIGHT = Tolerance(15, 10)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--photos", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--km2", multiple=True, default=(10.0, 100.0), show_default=True)
def main(folder: Path, photos: int, seed: int, km2: tuple[float, ...]) -> None:
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    rng, truths = np.random.default_rng(seed), {}
    for path in (folder / "photos" / f"{index}.jpg" for index in range(photos)):
        truths[path] = Truth(*cities.write_photo(path, rng, range(3), _HEIGHT_M))
    strangers = [folder / "photos" / f"far-{index}.jpg" for index in range(photos // 5)]
    for path in strangers:
        cities.write_photo(path, rng, range(1000, 2000), _HEIGHT_M)
    locators = {f"{each:g} km²": _indexed(folder, each) for each in km2}
    for name, locator in locators.items():
        located = sum(locator.locate(each, _OPTIONS).status == "located" for each in strangers)
        print(f"{name}: {_scores(locator, truths)}")
        print(f"{name}: {located} of {len(strangers)} photos from another city are located")
    works = {
        name: lambda photo, locator=locator: locator.locate(photo, _OPTIONS)
        for name, locator in locators.items()
    }
    times = in_turns({"Floor": floor_of(), **works}, list(truths)[:30])
    floor_s = statistics.median(times.pop("Floor"))
    for name, own in times.items():
        median, mean = (each(own) / floor_s for each in (statistics.median, statistics.fmean))
        print(f"{name}: median {median:.2f} × floor, mean {mean:.2f} ×")
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    with patch.object(atlas, "LEAST_CELLS", math.inf), patch.object(field, "MAX_SEARCH_CELLS", 1e9):
        for name, locator in locators.items():
            print(f"{name}, every cell compared: {_scores(locator, truths)}")


def _indexed(folder: Path, km2: float) -> Locator:
    if not (path := folder / f"{km2:g}.tif").exists():
        with replacing(path) as scratch:
            cities.write_map(scratch, round(1000 * math.sqrt(km2)))
    locator, bare, passes_s = Locator(path, index_folder=folder / "index"), Runtime.encode_all, []

    def timed(runtime: Runtime, pictures: Sequence[Pixels]) -> Floats:
        start = time.perf_counter()
        tokens = bare(runtime, pictures)
        passes_s.append(time.perf_counter() - start)
        return tokens

    start = time.perf_counter()
    with patch.object(Runtime, "encode_all", timed):
        locator.index(folder / "photos" / "0.jpg", _OPTIONS)
    if passes_s:
        ratio = (time.perf_counter() - start) / sum(passes_s)
        print(f"{km2:g} km²: {len(passes_s)} tiles indexed in {ratio:.2f} × the trunk's own time")
    return locator


def _scores(locator: Locator, truths: dict[Path, Truth]) -> str:
    right, located, start = [], [], time.perf_counter()
    for path, truth in truths.items():
        result = locator.locate(path, _OPTIONS)
        poses = [locator.map.frame.ground_pose(each.pose) for each in result.candidates[:1]]
        right.append(any(Miss.of(*pose, truth).within(_RIGHT) for pose in poses))
        located.append(result.status == "located")
    wrongly = sum(sure and not hit for sure, hit in zip(located, right, strict=True))
    each_s = (time.perf_counter() - start) / len(truths)
    counts = f"top 1 {sum(right)} of {len(truths)}, located {sum(located)} ({wrongly} wrongly)"
    return f"{counts}, {each_s:.2f} s each"


if __name__ == "__main__":
    main()
