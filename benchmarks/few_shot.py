"""What five photos teach a model of a site: `python -m benchmarks.few_shot MODEL SITE`.

They are the five in the site's top left corner, and every photo over 30 m from them is a query.
"""

import math
import tempfile
from pathlib import Path

import click

from inference import Locator
from inference.training.examples import site_examples
from inference.training.prototypes import SHOTS
from inference.training.teaching import teach
from localization.evaluation.cases import Case, Tolerance
from localization.sites import read_site

_GAP_M = 30
_FOLDER = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("model", type=_FOLDER)
@click.argument("folder", type=_FOLDER)
def main(model: Path, folder: Path) -> None:
    site = read_site(folder)
    examples = sorted(site_examples(site), key=lambda each: each.truth.xy_m.sum())
    shown = examples[:SHOTS]
    queries = [
        each
        for each in examples
        if all(math.dist(each.truth.xy_m, other.truth.xy_m) > _GAP_M for other in shown)
    ]
    with tempfile.TemporaryDirectory() as taught:
        click.echo(teach(shown, model, Path(taught), lambda *_: None))
        for name, own in (("untrained", None), ("before", model), ("after", taught)):
            with Locator(site.map_path, site.metres_per_pixel, own) as locator:
                results = (locator.locate(each.photo, each.options) for each in queries)
                cases = [
                    Case.of(result, each.truth, locator.map.frame)
                    for result, each in zip(results, queries, strict=True)
                ]
            right = [case.first.within(Tolerance()) for case in cases]
            located = [hit for case, hit in zip(cases, right, strict=True) if case.located]
            click.echo(
                f"{name}: {sum(right)} of {len(cases)} right; "
                f"{len(located)} located, {located.count(False)} wrongly"
            )


if __name__ == "__main__":
    main()
