"""The commands that make and measure site folders: `simulate` and `evaluate`."""

from pathlib import Path
from typing import Any

import click

from crossfix.photos import scale_option
from crossfix.terminal import Bars
from localization.options import CAMERA_KINDS
from localization.simulator.options import LAYOUTS, SEASONS, WEATHERS, SiteOptions


def _number(flag: str, name: str, kind: type, text: str) -> Any:
    default = getattr(SiteOptions, name)
    return click.option(flag, name, type=kind, default=default, show_default=True, help=text)


def _several(flag: str, name: str, choices: tuple[str, ...], text: str) -> Any:
    default = getattr(SiteOptions, name)
    return click.option(
        flag,
        name,
        type=click.Choice(choices),
        multiple=True,
        default=default,
        help=f"{text} Repeatable.",
    )


@click.command()
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), metavar="SITE", help="A new folder."
)
@_number("--seed", "seed", int, "The same seed and options give the same site.")
@click.option("--layout", type=click.Choice(LAYOUTS), default=SiteOptions.layout, show_default=True)
@_number("--size", "size_m", float, "The map's side, in metres.")
@_number("--photos", "photos", int, "How many in all.")
@_several("--camera", "cameras", CAMERA_KINDS, "Only this kind of photo.")
@_number("--walk", "walk", int, "How many photos are taken in a row.")
@_several("--season", "seasons", SEASONS, "The photos' season.")
@_several("--weather", "weathers", WEATHERS, "The photos' light.")
@_number(
    "--gps-error", "gps_error_m", float, "The radius that holds two fixes in three, in metres."
)
@_number("--change", "change", float, "0 keeps vehicles, trees and buildings as on the map.")
@_number("--wear", "wear", float, "The strength of blur and sensor noise.")
@_number("--detail", "detail", float, "Multiplies the photos' width and height.")
@click.option("--lidar", is_flag=True, help="Add a scan to each photo taken on the ground.")
@click.option(
    "--drape",
    type=click.Path(path_type=Path),
    metavar="MAP",
    help="Use this orthophoto as the ground.",
)
@scale_option
def simulate(out: Path, **options: Any) -> None:
    """Write a simulated site, with exact poses."""
    from localization.simulator.sites import write_site

    write_site(out, SiteOptions(**options), Bars())
    click.echo(f"Wrote a simulated site with {options['photos']} photos to {out}.")


COMMANDS: list[click.Command] = [simulate]
