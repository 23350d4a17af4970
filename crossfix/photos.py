"""The commands that need no server: `locate` and `inspect`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from crossfix import flags
from crossfix.terminal import Bars, Table, printable, say
from localization.errors import BadOption
from localization.options import LocateOptions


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
    model: Path | None,
    references: Path | None,
    pictures: Path | None,
) -> None:
    """Find where photos were taken on a map. Poses are in the map's pixels."""
    from inference import Locator, find_photos
    from localization.drawing import ResultPictures
    from localization.sites import read_profiles

    profiles = read_profiles(map_path.with_name("site.json"))
    options = LocateOptions(top_k, ignore_priors, camera, camera_height, area, profiles)
    photos = [photo for photo in find_photos(paths) if photo.resolve() != map_path.resolve()]
    writer = pictures and ResultPictures(pictures)
    if writer:
        photos = [photo for photo in photos if not writer.wrote(photo)]
    if not photos:
        raise BadOption("No photos were found.", "Use JPEG, PNG, TIFF, WebP or HEIC files.")
    table, counts = Table(list(map(str, photos))), Counter[str]()
    with Locator(map_path, metres_per_pixel, model, Bars(), references) as locator:
        for done, result in enumerate(locator.locate_all(photos, options)):
            counts[result.status] += 1
            if as_json:
                say(json.dumps(result.to_json()))
            else:
                say("\n".join([*([] if done else [table.header()]), *table.rows(result)]))
            if writer and result.candidates:
                writer.write(locator.map, result)
    totals = (f"{counts[status]} {status}" for status in ("located", "uncertain", "failed"))
    click.echo(", ".join(totals), err=True)
    sys.exit(1 if counts["failed"] else 0)


@click.command()
@click.argument("file", type=flags.PATH)
@flags.as_json
@flags.scale
@flags.model
def inspect(file: Path, as_json: bool, metres_per_pixel: float | None, model: Path | None) -> None:
    """Show what Crossfix reads from a photo or a map."""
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
