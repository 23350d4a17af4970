"""The commands that prepare a map."""

from pathlib import Path

import click

from crossfix import flags
from crossfix.terminal import Bars, printable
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

    _require_new(out)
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


@click.command()
@click.argument("extract", type=flags.PATH)
@click.option("--out", required=True, type=flags.PATH, metavar="MAP.tif", help="A new file.")
@click.option("--like", type=flags.PATH, metavar="IMAGERY", help="Draw in this map's pixel grid.")
@click.option(
    "--metres-per-pixel", type=float, metavar="M", help="Without --like: the scale. [default: 0.5]"
)
@click.option(
    "--area",
    callback=flags.four_numbers("8.42,49.00,8.43,49.01"),
    metavar="WEST,SOUTH,EAST,NORTH",
    help="Without --like: the part to draw, in degrees.",
)
def roadmap(
    extract: Path,
    out: Path,
    like: Path | None,
    metres_per_pixel: float | None,
    area: tuple[float, float, float, float] | None,
) -> None:
    """Draw the roads and buildings of an OpenStreetMap extract or GeoJSON as a map."""
    from localization.converting import one_file
    from localization.errors import ScaleNeeded
    from localization.maps import open_map
    from localization.roadmaps import write_road_map

    _require_new(out)
    frame, bars = None, Bars()
    if like:
        try:
            with open_map(one_file(like, bars)) as imagery:
                frame = imagery.frame
        except ScaleNeeded as error:
            raise BadOption(
                f"{like} has no place on the globe, so nothing can be laid on it.",
                "Place it first, with `crossfix map --control-points`.",
            ) from error
    made = write_road_map(extract, out, frame, metres_per_pixel, area, progress=bars)
    for note in made.notes:
        click.echo(printable(note), err=True)
    counts = "" if made.roads is None else f" Roads: {made.roads:,}. Buildings: {made.buildings:,}."
    click.echo(f"Wrote {out}: {made.frame.width} × {made.frame.height} px.{counts}")


def _require_new(out: Path) -> None:
    from localization.folders import require_writable

    if out.exists():
        raise BadOption(f"{out} exists already.", "Name a new file.")
    require_writable(out.parent)


COMMANDS: list[click.Command] = [make_map, roadmap]
