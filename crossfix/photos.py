"""The commands that need no server: `locate` and `inspect`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from crossfix.terminal import Bars, Table, printable, say
from localization.errors import BadOption
from localization.options import CAMERA_KINDS, CameraKind, LocateOptions

_PATH = click.Path(path_type=Path)
scale_option = click.option(
    "--metres-per-pixel", type=float, metavar="M", help="The scale of a map with no georeference."
)
model_option = click.option(
    "--model", type=_PATH, metavar="DIR", help="A folder of weights, in place of the default."
)


def _area(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        x0, y0, x1, y1 = map(float, text.split(","))
    except ValueError as error:
        raise click.BadParameter("give four numbers, such as 0,0,800,600.") from error
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


@click.command()
@click.argument("map_path", metavar="MAP", type=_PATH)
@click.argument("paths", metavar="PHOTO_OR_FOLDER...", nargs=-1, required=True, type=_PATH)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON a photo.")
@click.option("--top-k", default=3, show_default=True, help="How many candidates to return.")
@click.option("--ignore-priors", is_flag=True, help="Ignore position and heading tags.")
@click.option(
    "--camera-height", type=float, metavar="METRES", help="For photos whose tags do not say."
)
@click.option("--camera", type=click.Choice(CAMERA_KINDS), help="What took the photos.")
@scale_option
@click.option(
    "--area", callback=_area, metavar="X0,Y0,X1,Y1", help="Where the camera stood, in map pixels."
)
@model_option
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
    camera: CameraKind | None,
    metres_per_pixel: float | None,
    area: tuple[float, float, float, float] | None,
    model: Path | None,
    pictures: Path | None,
) -> None:
    """Find where photos were taken on a map. Poses are in the map's pixels."""
    from inference import Locator, find_photos
    from localization.drawing import ResultPictures

    options = LocateOptions(top_k, ignore_priors, camera, camera_height, area)
    photos = [photo for photo in find_photos(paths) if photo.resolve() != map_path.resolve()]
    writer = pictures and ResultPictures(pictures)
    if writer:
        photos = [photo for photo in photos if not writer.wrote(photo)]
    if not photos:
        raise BadOption("No photos were found.", "Use JPEG, PNG, TIFF, WebP or HEIC files.")
    bars, table, counts = Bars(), Table(list(map(str, photos))), Counter[str]()
    with Locator(map_path, metres_per_pixel, model, bars) as locator:
        for done, photo in enumerate(photos):
            bars("Locating photos", done, len(photos))
            result = locator.locate(photo, options)
            counts[result.status] += 1
            if as_json:
                say(json.dumps(result.to_json()))
            else:
                say("\n".join([*([] if done else [table.header()]), *table.rows(result)]))
            if writer and result.candidates:
                writer.write(locator.map, result)
        bars("Locating photos", len(photos), len(photos))
    totals = (f"{counts[status]} {status}" for status in ("located", "uncertain", "failed"))
    click.echo(", ".join(totals), err=True)
    sys.exit(1 if counts["failed"] else 0)


@click.command()
@click.argument("file", type=_PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@scale_option
@model_option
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
