"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

from localization.profiles import CAMERA_KINDS

PATH = click.Path(path_type=Path)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
scale = click.option(
    "--metres-per-pixel", type=float, metavar="M", help="The scale of a map with no georeference."
)
model = click.option(
    "--model", type=PATH, metavar="DIR", help="A folder of weights, in place of the default."
)
model_out = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="A new folder for the model.",
)
ignore_priors = click.option(
    "--ignore-priors", is_flag=True, help="Ignore position and heading tags."
)
camera_height = click.option(
    "--camera-height", type=float, metavar="METRES", help="For photos whose tags do not say."
)
camera = click.option(
    "--camera",
    metavar="KIND_OR_PROFILE",
    help=f"What took the photos: {', '.join(CAMERA_KINDS)}, or a profile in site.json.",
)
metres = click.option(
    "--metres", default=5.0, show_default=True, help="A right pose lies within this."
)
degrees = click.option("--degrees", default=10.0, show_default=True, help="And within this.")
references = click.option(
    "--references", type=PATH, metavar="SITE", help="A site folder of photos with accepted poses."
)
server = click.option(
    "--server",
    envvar="CROSSFIX_SERVER",
    show_envvar=True,
    required=True,
    metavar="URL",
    help="The server's address.",
)


def four_numbers(example: str, in_order: bool = False) -> Callable[..., tuple[float, ...] | None]:
    """Reads a box. `in_order` puts its lower corner first."""

    def read(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
        if text is None:
            return None
        try:
            x0, y0, x1, y1 = map(float, text.split(","))
        except ValueError as error:
            raise click.BadParameter(f"give four numbers, such as {example}.") from error
        return (
            (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)) if in_order else (x0, y0, x1, y1)
        )

    return read
