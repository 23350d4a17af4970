"""Keeps each query laid out by bearing, and the map's tiles at the network's scale."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from inference.training.caching import save_arrays
from inference.training.examples import Example
from inference.training.machines import Machine
from inference.training.windows import Cached
from localization.errors import BadPhoto, BadScan, NoFeatures
from localization.folders import sha256_of
from localization.frames import MapFrame
from localization.ground.learned import TILE_M
from localization.levels import Box, Levels
from localization.photos import read_photo
from localization.places.inputs import query_inputs, with_mask
from localization.places.rosettes import PIXEL_M
from localization.query import Query
from localization.scans.files import is_scan
from localization.scans.levelling import level
from localization.scans.reading import read_scan
from localization.tags import Tags
from localization.tiles import Progress

TILE_PX = round(TILE_M / PIXEL_M)
# Raise it when a cached file would no longer be the same.
_VERSION = 1


def cached(
    examples: Sequence[Example], folder: Path, machine: Machine, progress: Progress
) -> Iterator[Cached]:
    """Photos from the air, and those that cannot be read, are left out."""
    folder, done = folder / f"agplace-{_VERSION}", 0
    with machine.threads() as pool:
        for maps, own in groupby(examples, lambda each: (each.overhead, each.road_map)):
            with ExitStack() as stack:
                opened = [stack.enter_context(each.open()) for each in maps if each]
                layers = {
                    "road_map" if index or each.is_road_map else "imagery": Levels(each)
                    for index, each in enumerate(opened)
                }
                name = "-".join(each.fingerprint for each in opened)
                tiles = Levels(opened[0]).bounds(TILE_M)
                make = partial(_sample, opened[0].frame, folder / name, tiles)
                for sample in pool.map(make, own):
                    progress("Reading the photos and scans", done := done + 1, len(examples))
                    if sample:
                        _keep_window(sample, layers)
                        yield sample


def _keep_window(sample: Cached, layers: dict[str, Levels]) -> None:
    for at in sample.window.tiles(1):
        if not (path := sample.tile_path(at)).exists():
            box = Box.tile(*at, TILE_PX)
            save_arrays(
                {name: with_mask(of.read(PIXEL_M, box)) for name, of in layers.items()}, path
            )


def _sample(frame: MapFrame, folder: Path, tiles: Box, example: Example) -> Cached | None:
    if example.truth.labels.get("camera") == "drone":
        return None
    try:
        hashes = [sha256_of(each) for each in (example.photo, example.scan) if each]
        name = hashlib.sha256(ascii((hashes, example.options)).encode()).hexdigest()[:32]
        if not (path := folder.parent / "queries" / f"{name}.safetensors").exists():
            if (query := _query(frame, example)).aloft:
                return None
            save_arrays(query_inputs(query), path)
    except (BadPhoto, BadScan, NoFeatures):
        return None
    return Cached(example, path, folder, tiles)


def _query(frame: MapFrame, example: Example) -> Query:
    options = example.options
    if is_scan(example.photo):
        sweep = level(read_scan(example.photo), options.profile_for(Tags().model))
        return Query.of_scan(sweep, frame, options, Tags())
    query = Query.of(photo := read_photo(example.photo), frame, options)
    if example.scan:
        with suppress(BadScan):
            profile = options.profile_for(photo.tags.model)
            return query.with_sweep(level(read_scan(example.scan), profile))
    return query
