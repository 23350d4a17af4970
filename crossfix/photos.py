"""The commands that need no server: `locate`, `index` and `inspect`."""

import json
import os
import sys
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from crossfix import flags
from crossfix.terminal import Bars, Table, printable, say
from localization.errors import BadOption
from localization.options import LocateOptions

if TYPE_CHECKING:
    from localization.drawing import ResultPictures
    from localization.frames import MapFrame
    from localization.gathering import Item, Paired
    from localization.positions import Position


@click.command()
@click.argument("map_path", metavar="MAP", type=flags.PATH)
@click.argument("paths", metavar="PHOTO_OR_FOLDER...", nargs=-1, required=True, type=flags.PATH)
@flags.as_json
@click.option("--top-k", default=3, show_default=True, help="How many candidates to return.")
@flags.ignore_priors
@flags.camera_height
@flags.camera
@flags.scale
@click.option(
    "--area",
    callback=flags.four_numbers("0,0,800,600", in_order=True),
    metavar="X0,Y0,X1,Y1",
    help="Where the camera stood, in map pixels.",
)
@click.option(
    "--priors",
    type=flags.PATH,
    metavar="CSV_OR_GPX",
    help="Rough positions, in place of the photos' GPS tags.",
)
@click.option(
    "--clock-offset",
    metavar="+HH:MM[:SS]",
    help="For a track: how far the camera's clock is ahead of UTC.",
)
@click.option(
    "--road-map", type=flags.PATH, metavar="FILE", help="A road map or an extract, beside imagery."
)
@click.option("--no-road-map", is_flag=True, help="Ignore the one that site.json names.")
@click.option("--no-scans", is_flag=True, help="Ignore LiDAR scans.")
@flags.model
@flags.references
@click.option(
    "--pictures",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write a picture of each result into this folder.",
)
def locate(
    map_path: Path,
    paths: tuple[Path, ...],
    as_json: bool,
    top_k: int,
    ignore_priors: bool,
    camera_height: float | None,
    camera: str | None,
    metres_per_pixel: float | None,
    area: tuple[float, float, float, float] | None,
    priors: Path | None,
    clock_offset: str | None,
    road_map: Path | None,
    no_road_map: bool,
    no_scans: bool,
    model: Path | None,
    references: Path | None,
    pictures: Path | None,
) -> None:
    """Find where photos and scans were taken on a map. Poses are in the map's pixels.

    MAP is imagery, a road map or an extract. A scan belongs to the photo with its stem.
    """
    from inference import Locator
    from localization.drawing import ResultPictures
    from localization.gathering import gather, scans_beside
    from localization.results import Result
    from localization.sites import read_profiles, read_road_map_path

    if priors and ignore_priors:
        raise BadOption("--priors and --ignore-priors contradict each other.", "Leave one out.")
    if clock_offset and not priors:
        raise BadOption("--clock-offset is for a track.", "Give that with --priors.")
    if road_map and no_road_map:
        raise BadOption("--road-map and --no-road-map contradict each other.", "Leave one out.")
    settings = _settings_of(map_path)
    profiles, layer = read_profiles(settings), road_map
    if not (road_map or no_road_map) and map_path.stem.lower() == "map":
        layer = read_road_map_path(settings)
    options = LocateOptions(top_k, ignore_priors, camera, camera_height, area, profiles)
    writer, counts = ResultPictures(pictures) if pictures else None, Counter[str]()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="crossfix-")))
        items = gather([*paths, *scans_beside(paths)], scratch)
        items = _without(items, [map_path, *filter(None, [priors, layer])], writer)
        queries = _queries(items, paths, no_scans)
        locator = stack.enter_context(
            Locator(map_path, metres_per_pixel, model, Bars(), references, road_map=layer)
        )
        if road_map and locator.map.is_road_map:
            raise BadOption(f"{map_path} is a road map itself.", "Give --road-map with imagery.")
        names = {each.item.path: each.item.name for each in queries if each.item.path}
        scans = {each.item.path: each.scan.path for each in queries if each.item.path and each.scan}
        positions = _positions(priors, clock_offset, names, locator.map.frame) if priors else {}
        results = locator.locate_all(list(names), options, positions, scans)
        table = Table([each.item.name for each in queries])
        for done, query in enumerate(queries):
            item = query.item
            result = Result(Path(item.name), "failed", locator.model_name, error=item.error)
            if item.path:
                result = next(results)
            if writer and result.candidates:
                writer.write(locator.map, result, Path(item.name))
            result = replace(result, photo=Path(item.name), notes=(*query.notes, *result.notes))
            counts[result.status] += 1
            if as_json:
                say(json.dumps(result.to_json() | {"scan": query.scan and query.scan.name}))
            else:
                say("\n".join([*([] if done else [table.header()]), *table.rows(result.to_json())]))
    totals = (f"{counts[status]} {status}" for status in ("located", "uncertain", "failed"))
    click.echo(", ".join(totals), err=True)
    sys.exit(1 if counts["failed"] else 0)


@click.command()
@click.argument("map_path", metavar="MAP", type=flags.PATH)
@click.argument("paths", metavar="PHOTO...", nargs=-1, required=True, type=flags.PATH)
@flags.camera_height
@flags.camera
@flags.scale
@flags.model
def index(
    map_path: Path,
    paths: tuple[Path, ...],
    camera_height: float | None,
    camera: str | None,
    metres_per_pixel: float | None,
    model: Path | None,
) -> None:
    """Index a whole map now, so that photos like these need not wait for it.

    A stopped run goes on where it was. Several runs at once share the work.
    """
    from inference import Locator
    from localization.sites import read_profiles

    profiles = read_profiles(_settings_of(map_path))
    options = LocateOptions(camera=camera, camera_height_m=camera_height, profiles=profiles)
    with Locator(map_path, metres_per_pixel, model, Bars()) as locator:
        for path in paths:
            locator.index(path, options)
    click.echo(printable(f"{map_path} is indexed."))


def _settings_of(map_path: Path) -> Path:
    return map_path.absolute().with_name("site.json")


def _without(
    items: "list[Item]", others: list[Path], writer: "ResultPictures | None"
) -> "list[Item]":
    """Leaves out the command's other files."""
    own = {path.resolve() for path in others}

    def is_own(path: Path) -> bool:
        return bool(
            own & {path.resolve(), path.resolve().parent} or (writer and writer.wrote(path))
        )

    return [item for item in items if not is_own(Path(item.name))]


def _queries(items: "list[Item]", named: tuple[Path, ...], no_scans: bool) -> "list[Paired]":
    """Names what is skipped."""
    from localization.gathering import pair_items
    from localization.scans.files import is_scan

    items = [item for item in items if not (no_scans and is_scan(item.name))]
    queries, skipped = pair_items([item for item in items if not item.skipped], set(named))
    for item in (*items, *skipped):
        if item.skipped:
            click.echo(printable(f"Skipped {item.name}. {item.skipped}"), err=True)
    if not queries:
        raise BadOption(
            "No photos were found, and no scans.",
            "Use JPEG, PNG, TIFF, WebP or HEIC photos, and LAS, LAZ, PCD, PLY or .bin scans.",
        )
    return queries


def _positions(
    path: Path, clock_offset: str | None, names: dict[Path, str], frame: "MapFrame"
) -> "dict[Path, Position]":
    from localization.positions import read_positions, shot_of
    from localization.tracks import parse_offset

    whole = {each: Path(name).absolute() for each, name in names.items()}
    root = os.path.commonpath([own.parent for own in whole.values()] or [Path.cwd()])
    shots = {
        each: shot_of(each, str(own), str(own.relative_to(root))) for each, own in whole.items()
    }
    offset_s = parse_offset(clock_offset) if clock_offset else None
    found = read_positions(path, shots, frame, clock_offset_s=offset_s)
    for note in found.notes:
        click.echo(printable(note), err=True)
    return found.positions


@click.command()
@click.argument("file", type=flags.PATH)
@flags.as_json
@flags.scale
@flags.model
def inspect(file: Path, as_json: bool, metres_per_pixel: float | None, model: Path | None) -> None:
    """Show what Crossfix reads from a photo, a scan, a map, an extract or a track."""
    from inference.inspecting import describe_file

    facts = describe_file(file, metres_per_pixel, model)
    if as_json:
        say(json.dumps(facts))
        return
    for name, value in facts.items():
        if value != "":
            say(f"{name:<18}{printable(_plain(value))}")


def _plain(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_plain, value))
    if isinstance(value, list):
        return " × ".join(map(_plain, value))
    return "unknown" if value is None else f"{value:.10g}" if type(value) is float else str(value)


COMMANDS: list[click.Command] = [locate, index, inspect]
