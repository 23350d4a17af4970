"""The commands that need no server: `locate` and `inspect`."""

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
    from localization.gathering import Item
    from localization.positions import Position


def _area(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        x0, y0, x1, y1 = map(float, text.split(","))
    except ValueError as error:
        raise click.BadParameter("give four numbers, such as 0,0,800,600.") from error
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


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
    "--area", callback=_area, metavar="X0,Y0,X1,Y1", help="Where the camera stood, in map pixels."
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
    model: Path | None,
    references: Path | None,
    pictures: Path | None,
) -> None:
    """Find where photos were taken on a map. Poses are in the map's pixels."""
    from inference import Locator
    from localization.drawing import ResultPictures
    from localization.gathering import gather
    from localization.results import Result
    from localization.sites import read_profiles

    if priors and ignore_priors:
        raise BadOption("--priors and --ignore-priors contradict each other.", "Leave one out.")
    if clock_offset and not priors:
        raise BadOption("--clock-offset is for a track.", "Give that with --priors.")
    profiles = read_profiles(map_path.absolute().with_name("site.json"))
    options = LocateOptions(top_k, ignore_priors, camera, camera_height, area, profiles)
    writer, counts = ResultPictures(pictures) if pictures else None, Counter[str]()
    with ExitStack() as stack:
        items = gather(paths, Path(stack.enter_context(TemporaryDirectory(prefix="crossfix-"))))
        items = _photos_among(items, [map_path, *filter(None, [priors])], writer)
        locator = stack.enter_context(
            Locator(map_path, metres_per_pixel, model, Bars(), references)
        )
        names = {item.path: item.name for item in items if item.path}
        positions = _positions(priors, clock_offset, names, locator.map.frame) if priors else {}
        results = locator.locate_all(list(names), options, positions)
        table = Table([item.name for item in items])
        for done, item in enumerate(items):
            result = Result(Path(item.name), "failed", locator.model_name, error=item.error)
            if item.path:
                result = next(results)
            if writer and result.candidates:
                writer.write(locator.map, result, Path(item.name))
            result = replace(result, photo=Path(item.name))
            counts[result.status] += 1
            if as_json:
                say(json.dumps(result.to_json()))
            else:
                say("\n".join([*([] if done else [table.header()]), *table.rows(result.to_json())]))
    totals = (f"{counts[status]} {status}" for status in ("located", "uncertain", "failed"))
    click.echo(", ".join(totals), err=True)
    sys.exit(1 if counts["failed"] else 0)


def _photos_among(
    items: "list[Item]", others: list[Path], writer: "ResultPictures | None"
) -> "list[Item]":
    """Leaves out the command's other files, and names what is skipped."""
    own, photos = {path.resolve() for path in others}, []
    for item in items:
        path = Path(item.name)
        if own & {path.resolve(), path.resolve().parent} or (writer and writer.wrote(path)):
            continue
        if item.skipped:
            click.echo(printable(f"Skipped {item.name}. {item.skipped}"), err=True)
        else:
            photos.append(item)
    if not photos:
        raise BadOption("No photos were found.", "Use JPEG, PNG, TIFF, WebP or HEIC files.")
    return photos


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
    """Show what Crossfix reads from a photo, a map or a track."""
    from inference.inspecting import describe_file

    facts = describe_file(file, metres_per_pixel, model)
    if as_json:
        say(json.dumps(facts))
        return
    for name, value in facts.items():
        say(f"{name:<18}{printable(_plain(value))}")


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return " × ".join(map(_plain, value))
    return "unknown" if value is None else f"{value:.10g}" if type(value) is float else str(value)


COMMANDS: list[click.Command] = [locate, inspect]
