"""A trained AGPlace as it is served: `python -m benchmarks.places MODEL SITE...`.

It gives the recall of each site's queries on the whole of its own map, with no prior, and the time
of a descriptor beside the floor.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.timing import floor_of, in_turns
from crossfix import flags
from inference import LocateOptions, Locator
from inference.agplace.serving import load_places
from localization.arrays import Floats
from localization.photos import read_photo
from localization.places import ranking
from localization.places.index import Network, PlaceIndex, describe
from localization.places.records import case_of
from localization.places.rosettes import CELL_M
from localization.query import NO_PICTURE, Query
from localization.scans.levelling import level
from localization.scans.reading import Scan, read_scan
from localization.shortlists import Layer
from localization.sites import Site, read_site
from localization.truth import read_truth

_OPTIONS = LocateOptions(ignore_priors=True)
_LAYERS: tuple[tuple[Layer, ...], ...] = (("imagery",), ("road_map",), ("imagery", "road_map"))
_POINTS, _TIMED = 120_000, 20


@click.command()
@click.argument("model", type=flags.PATH)
@click.argument("folders", metavar="SITE...", nargs=-1, required=True, type=flags.PATH)
def main(model: Path, folders: tuple[Path, ...]) -> None:
    misses_m: dict[str, dict[str | None, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    chances = []
    for site in map(read_site, folders):
        with Locator(site.map_path, model=model, road_map=site.road_map_path) as locator:
            network, frame = load_places(model, locator.runtime), locator.map.frame
            if not (network and isinstance(index := locator.engine.places, PlaceIndex)):
                raise click.UsageError(f"{model} has no trained AGPlace.")
            truths = {at: each for at, each in read_truth(site, frame).items() if at in site.scans}
            for photo, truth in truths.items():
                query = Query.of(read_photo(photo), frame, _OPTIONS)
                query = query.with_sweep(level(read_scan(site.scans[photo])))
                for case, xy_m in _lists(index, network, query):
                    misses_m[case][query.kind].append(np.linalg.norm(xy_m - truth.xy_m, axis=1))
            cells_m = locator.engine.levels.bounds(CELL_M).centres().reshape(-1, 2) * CELL_M
            chances.append(ranking.by_chance(np.array([t.xy_m for t in truths.values()]), cells_m))
            if len(chances) == len(folders):
                _time(locator, network, site)
    for case, kinds in misses_m.items():
        whole = [each for own in kinds.values() for each in own]
        firsts = ", ".join(f"{kind} {ranking.recalls(own)[1]:.1%}" for kind, own in kinds.items())
        _show(case, ranking.recalls(whole), f"of {len(whole)}; first for {firsts}")
    _show("by chance", {at: statistics.fmean(each[at] for each in chances) for at in chances[0]})


def _lists(index: PlaceIndex, network: Network, query: Query) -> Iterator[tuple[str, Floats]]:
    """Whether or not validation gave the case a say. One sensor alone is tried on imagery."""
    for sensors, own, layers in (
        (("camera", "lidar"), query, _LAYERS),
        (("camera",), replace(query, sweep=None), _LAYERS[:1]),
        (("lidar",), replace(query, picture=NO_PICTURE), _LAYERS[:1]),
    ):
        descriptor = describe(network, own)
        for each in layers:
            found = index.search(descriptor, each, query.prior, 1)
            yield case_of(sensors, each), found.xy_m if found else np.zeros((0, 2))


def _show(name: str, recalls: dict[int, float], more: str = "") -> None:
    figures = " ".join(f"{each:6.1%}" for each in recalls.values())
    click.echo(f"{name:<34} Recall@1, 5, 10: {figures} {more}")


def _time(locator: Locator, network: Network, site: Site) -> None:
    """From the photo's file and the scan's points, with the decoding and the levelling."""
    for kind in ("perspective", "panorama"):
        photos = [at for at in site.scans if (read_photo(at).kind or "perspective") == kind]
        scans = {at: _filled(read_scan(site.scans[at])) for at in photos[:_TIMED]}

        def descriptor(photo: Path, scans: dict[Path, Scan] = scans) -> None:
            query = Query.of(read_photo(photo), locator.map.frame, _OPTIONS)
            describe(network, query.with_sweep(level(scans[photo])))

        if scans:
            times = in_turns({"floor": floor_of(), "own": descriptor}, scans)
            floor_s, own_s = (statistics.median(each) for each in times.values())
            click.echo(
                f"A {kind} and {_POINTS:,} points: {1000 * own_s:.0f} ms, "
                f"{own_s / floor_s:.2f} × the floor"
            )


def _filled(scan: Scan) -> Scan:
    """The simulated scanner has fewer beams than a real one."""
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(scan.points_m), size=_POINTS)
    points_m = rng.normal(scan.points_m[drawn], 0.03).astype(np.float32)
    intensity = None if scan.intensity is None else scan.intensity[drawn]
    return replace(scan, points_m=points_m, intensity=intensity)


if __name__ == "__main__":
    main()
