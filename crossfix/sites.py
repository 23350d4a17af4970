"""The commands on site folders: `simulate`, `evaluate` and `adapt`."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossfix import flags
from crossfix.terminal import Bars, printable, say
from localization.errors import BadOption
from localization.profiles import CAMERA_KINDS
from localization.simulator.options import (
    LAYOUTS,
    SEASONS,
    STANDARD,
    TRAINING,
    WEATHERS,
    SiteOptions,
)

if TYPE_CHECKING:
    from localization.results import Sensor
    from localization.shortlists import Layer
    from localization.sites import Site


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
@click.option("--out", required=True, type=flags.PATH, metavar="SITE", help="A new folder.")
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
    type=flags.PATH,
    metavar="MAP",
    help="Use this orthophoto as the ground.",
)
@flags.scale
@click.option("--standard", is_flag=True, help="Write the standard benchmark's sites under SITE.")
@click.option("--training", is_flag=True, help="Write the standard training sites under SITE.")
def simulate(out: Path, standard: bool, training: bool, **chosen: Any) -> None:
    """Write a simulated site, with exact poses."""
    from localization.simulator.sites import write_site

    options = SiteOptions(**chosen)
    if standard + training + (options != SiteOptions()) > 1:
        raise click.UsageError(
            f"--{'standard' if standard else 'training'} takes no other option than --out."
        )
    sites = {out / each.layout: each for each in STANDARD if standard}
    sites |= {out / str(each.seed): each for each in TRAINING if training}
    for folder, each in (sites or {out: options}).items():
        write_site(folder, each, Bars())
        click.echo(f"Wrote a simulated site with {each.photos} photos to {folder}.")


@click.command()
@click.argument("folders", metavar="SITE...", nargs=-1, required=True, type=flags.PATH)
@flags.as_json
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write an HTML report.",
)
@flags.metres
@flags.degrees
@click.option("--no-photos", is_flag=True, help="Use only the scans, with their photos' tags.")
@click.option("--no-scans", is_flag=True, help="Use only the photos.")
@click.option("--no-imagery", is_flag=True, help="Use only the road map.")
@click.option("--no-road-map", is_flag=True, help="Use only the imagery.")
@flags.ignore_priors
@flags.camera_height
@flags.camera
@flags.scale
@flags.model
@flags.references
def evaluate(
    folders: tuple[Path, ...],
    as_json: bool,
    report: Path | None,
    metres: float,
    degrees: float,
    no_photos: bool,
    no_scans: bool,
    no_imagery: bool,
    no_road_map: bool,
    ignore_priors: bool,
    camera_height: float | None,
    camera: str | None,
    metres_per_pixel: float | None,
    model: Path | None,
    references: Path | None,
) -> None:
    """Locate the photos and scans of site folders, and measure the results against the truth."""
    from inference import evaluating
    from localization.evaluation.cases import Tolerance

    if report and not report.resolve().parent.is_dir():
        raise BadOption(f"There is no folder for {report}.", "Make it first.")
    sites = [
        site_with(folder, metres_per_pixel, camera, camera_height, ignore_priors)
        for folder in dict.fromkeys(folders)
    ]
    left_out: dict[Sensor | Layer, bool] = {
        "camera": no_photos,
        "lidar": no_scans,
        "imagery": no_imagery,
        "road_map": no_road_map,
    }
    without, tolerance = [name for name, out in left_out.items() if out], Tolerance(metres, degrees)
    evaluation = evaluating.evaluate(sites, tolerance, model, references, Bars(), without)
    say(json.dumps(evaluation.summary) if as_json else "\n".join(_headlines(evaluation.summary)))
    if report:
        report.write_text(evaluation.to_html(), "utf-8", "replace")


@click.command()
@click.argument("folder", metavar="SITE", type=flags.PATH)
@flags.model_out
@flags.as_json
@flags.camera_height
@flags.camera
@flags.scale
@flags.model
def adapt(
    folder: Path,
    out: Path,
    as_json: bool,
    camera_height: float | None,
    camera: str | None,
    metres_per_pixel: float | None,
    model: Path | None,
) -> None:
    """Fit the model to a site's posed ground photos. Use the result with --model DIR."""
    from inference import Locator, adapting
    from inference.weights import folder_of, require_new, save_model

    require_new(out)
    site, bars = site_with(folder, metres_per_pixel, camera, camera_height), Bars()
    with Locator(site.map_path, site.metres_per_pixel, model, bars) as locator:
        done = adapting.adapt(locator, site, bars)
        save_model(out, locator.runtime.weights, done.head, folder_of(model))
    if as_json:
        counts = {"photos": done.photos, "skipped": done.skipped, "helps": done.helps}
        say(json.dumps(counts | {"before": asdict(done.before), "after": asdict(done.after)}))
        return
    say(f"{done.photos} photos ({done.skipped} skipped), in {adapting.FOLDS} folds by place:")
    for name, scores in (("before", done.before), ("after", done.after)):
        median = f"median {scores.median_m:.1f} m"
        say(f"  {name:<7} top 1 {scores.top_1}, top 3 {scores.top_3}, {median}")
    verdict = (
        f"helps here. Use --model {out}"
        if done.helps
        else "does not help here. Keep the model that you have."
    )
    say(f"Adapting {printable(verdict)}")


def site_with(
    folder: Path,
    metres_per_pixel: float | None,
    camera: str | None = None,
    height_m: float | None = None,
    ignore_priors: bool = False,
) -> "Site":
    """With the command's options over those of its site.json."""
    from localization.sites import read_site

    site = read_site(folder)
    height_m = site.options.camera_height_m if height_m is None else height_m
    options = replace(
        site.options, camera=camera, camera_height_m=height_m, ignore_priors=ignore_priors
    )
    scale = site.metres_per_pixel if metres_per_pixel is None else metres_per_pixel
    return replace(site, options=options, metres_per_pixel=scale)


def _headlines(summary: dict[str, Any]) -> Iterator[str]:
    row = "{:<14}{:>7}{:>9}{:>9}{:>7}{:>7}{:>10}{:>13}{:>14}".format
    within = "{metres:g} m and {degrees:g}°".format(**summary["tolerance"])
    simulated = " (simulated)" if summary["simulated"] else ""
    yield f"{printable(', '.join(summary['sites']))}{simulated}; right is within {within}"
    if "lidar" in summary["sensors"] or "road_map" in summary["layers"]:
        yield "Used: " + ", ".join(summary["sensors"] + summary["layers"]).replace("_", " ")
    yield row(
        "",
        "Photos",
        "Located",
        "Wrongly",
        "Top 1",
        "Top 3",
        "Median",
        "Prior top 1",
        "Prior median",
    )
    for name, scores in [*summary["by"]["camera"].items(), ("all", summary)]:
        model, prior = scores["model"], scores["prior"]
        medians = (each["position_m"]["median"] for each in (model, prior))
        ours, tags = ("-" if metres is None else f"{metres:.1f} m" for metres in medians)
        counts = (scores[key] for key in ("photos", "located", "located_wrong"))
        yield row(
            printable(name),
            *counts,
            model["hits"]["1"],
            model["hits"]["3"],
            ours,
            prior["hits"]["1"],
            tags,
        )


COMMANDS: list[click.Command] = [simulate, evaluate, adapt]
