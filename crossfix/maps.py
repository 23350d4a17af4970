"""The command that prepares a map."""

from pathlib import Path

import click

from crossfix import flags
from crossfix.terminal import Bars
from localization.errors import BadOption


@click.command("map")
@click.argument("paths", metavar="FILE_OR_FOLDER...", nargs=-1, required=True, type=flags.PATH)
@click.option("--out", required=True, type=flags.PATH, metavar="MAP.tif", help="A new file.")
@click.option(
    "--control-points",
    type=flags.PATH,
    metavar="CSV",
    help="x_px,y_px with lat,lon or easting,northing, to place the map or to correct it.",
)
@click.option("--crs", metavar="CODE", help="The system of easting and northing, if not the map's.")
def make_map(
    paths: tuple[Path, ...], out: Path, control_points: Path | None, crs: str | None
) -> None:
    """Join map files into one GeoTIFF, as the web app imports them."""
    from pyproj import CRS

    from localization import controls, converting
    from localization.maps import describe_map
    from localization.systems import find_system

    if out.exists():
        raise BadOption(f"{out} exists already.", "Name a new file.")
    files = converting.map_files(paths)
    plain = len(files) == 1 and describe_map(files[0].path)["metres_per_pixel"] is None
    with converting.open_source(files, 1.0 if plain and control_points else None) as source:
        frame = source.frame
        if control_points:
            xy_px, coordinates, code = controls.read_controls(control_points)
            systems = [find_system(each) for each in (code, crs) if each]
            if not (systems or frame.crs_wkt):
                raise BadOption("Easting and northing need their system.", "Give --crs.")
            if len(systems) > 1 and systems[0] != systems[1]:
                raise BadOption(f"The table is in {code}, not {crs}.", "Leave --crs out.")
            system = systems[0] if systems else CRS(frame.crs_wkt)
            fit = controls.fit_controls(frame, xy_px, coordinates, system)
            click.echo(f"Fitted a {fit.kind}. The worst point is {max(fit.misses_m):.2f} m out.")
            frame = fit.frame
        converting.write_map(source, out, frame, Bars())
    click.echo(f"Wrote {out}: {frame.width} × {frame.height} px.")


COMMANDS: list[click.Command] = [make_map]
