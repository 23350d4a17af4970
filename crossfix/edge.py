"""The commands that make a model lighter: `export`, `distill` and `calibrate`."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crossfix import flags
from crossfix.sites import site_with
from crossfix.terminal import Bars, printable, say
from inference.providers import PRECISIONS

if TYPE_CHECKING:
    from inference.trials import Score

_site = click.argument("folder", metavar="SITE", type=flags.PATH)
_ROW = "{:<10}{:>7}{:>7}{:>9}{:>9}{:>10}  {}".format
_HEADER = _ROW("", "Photos", "Right", "Located", "Wrongly", "Likeness", "").rstrip()


def _trial_options(command: Callable[..., None]) -> Callable[..., None]:
    within, cameras = (flags.metres, flags.degrees), (flags.camera_height, flags.camera)
    for option in reversed((*within, *cameras, flags.scale, flags.model, flags.as_json)):
        command = option(command)
    return command


@click.command()
@_site
@flags.model_out
@click.option(
    "--precision",
    "precisions",
    type=click.Choice(PRECISIONS),
    multiple=True,
    default=PRECISIONS,
    help="Only this one. Repeatable.",
)
@_trial_options
def export(
    folder: Path,
    out: Path,
    precisions: tuple[str, ...],
    metres: float,
    degrees: float,
    camera_height: float | None,
    camera: str | None,
    metres_per_pixel: float | None,
    model: Path | None,
    as_json: bool,
) -> None:
    """Write the model as ONNX in DIR/fp32, DIR/fp16 and DIR/int8.

    Each is tried on the site's photos. One that does worse than the model is not written.
    """
    from inference import exporting
    from inference.trials import Trial, pictures_of
    from inference.weights import require_new
    from localization.evaluation.cases import Tolerance

    require_new(out)
    exporting.require_ready(model)
    site = site_with(folder, metres_per_pixel, camera, camera_height)
    trial = Trial(site, pictures_of(site), model, Tolerance(metres, degrees), Bars())
    done = list(exporting.export(model, list(dict.fromkeys(precisions)), trial, out))
    if as_json:
        say(json.dumps({"source": asdict(trial.source), "exports": list(map(asdict, done))}))
    else:
        say(f"{_HEADER}\n{_row('source', trial.source)}")
        for each in done:
            outcome = f"Refused: {each.refusal}." if each.refusal else out / each.precision
            say(_row(each.precision, each.score, printable(outcome)))
    sys.exit(any(each.refusal for each in done))


@click.command()
@_site
@flags.model_out
@click.option("--steps", default=1000, show_default=True, type=click.IntRange(1, 10**7))
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0, 2**31))
@_trial_options
def distill(
    folder: Path,
    out: Path,
    steps: int,
    seed: int,
    metres: float,
    degrees: float,
    camera_height: float | None,
    camera: str | None,
    metres_per_pixel: float | None,
    model: Path | None,
    as_json: bool,
) -> None:
    """Train a small, quick copy of the model for one site. It needs no true poses.

    It learns from the map and every other photo, and is tried on the rest.
    """
    from inference import exporting
    from inference.weights import require_new
    from localization.evaluation.cases import Tolerance

    require_new(out)
    exporting.require_ready(model)
    site = site_with(folder, metres_per_pixel, camera, camera_height)
    from inference.distilling import running

    done = running.distill(site, model, out, steps, seed, Tolerance(metres, degrees), Bars())
    if as_json:
        say(json.dumps(asdict(done)))
    else:
        say(f"{_HEADER}\n{_row('teacher', done.teacher)}\n{_row('student', done.student)}")
        say(f"It has {done.share:.0%} of the parameters, and is {done.speed:.1f} times as fast.")
        if not done.written:
            say("It located more photos wrongly, so it was not written. Try more --steps.")
        elif done.student.loses_to(done.teacher):
            say(f"It places fewer photos, which more --steps may mend. It is in {printable(out)}")
        else:
            say(f"It does as well here. Use --model {printable(out)} for this site only.")
    sys.exit(not done.written)


def _row(name: str, score: "Score", outcome: str = "") -> str:
    counts = score.photos, score.right, score.located, score.located_wrong
    return _ROW(name, *counts, f"{score.likeness:.3f}", outcome).rstrip()


@click.command()
@_site
@flags.model_out
@flags.scale
@flags.model
def calibrate(folder: Path, out: Path, metres_per_pixel: float | None, model: Path | None) -> None:
    """Copy the model, with a table from a site's pictures that lets TensorRT run it in int8."""
    from inference import calibrating, weights
    from localization.folders import replacing

    weights.require_new(out)
    site, trunk = site_with(folder, metres_per_pixel), weights.find_weights(model)
    with replacing(out.resolve()) as scratch:
        weights.save_model(
            scratch, trunk, weights.load_head(model, trunk)[0], weights.folder_of(model)
        )
        count = calibrating.calibrate(trunk, site, scratch, Bars())
    click.echo(f"Calibrated on {count} pictures. Start the server with CROSSFIX_MODEL={out}.")


COMMANDS: list[click.Command] = [export, distill, calibrate]
