"""Locates the photos of site folders, and measures the results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inference.locator import Locator
from localization.converting import one_file
from localization.evaluation.cases import Case, Tolerance
from localization.evaluation.metrics import TOP_KS, summarise, worst
from localization.evaluation.report import WORST_SHOWN, picture_of, render_report
from localization.maps import open_map
from localization.sites import Site
from localization.tiles import Progress
from localization.truth import read_truth


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, Any]
    pictured: list[tuple[Case, str]]

    def to_html(self) -> str:
        return render_report(self.summary, self.pictured)


def evaluate(
    sites: Sequence[Site],
    tolerance: Tolerance,
    model: Path | None,
    references: Path | None,
    progress: Progress,
) -> Evaluation:
    """Pools the sites. Every truth file is checked before the first photo is located."""
    truths = []
    for site in sites:
        with open_map(one_file(site.map_path), site.metres_per_pixel) as overhead:
            truths.append(read_truth(site, overhead.frame))
    cases: list[Case] = []
    pictures = {}
    for site, truth in zip(sites, truths, strict=True):
        chosen = replace(site.options, top_k=max(TOP_KS))
        with Locator(site.map_path, site.metres_per_pixel, model, progress, references) as locator:
            results = locator.locate_all(list(truth), chosen)
            own = [Case.of(result, truth[result.photo], locator.map.frame) for result in results]
            for case in worst(own, tolerance)[:WORST_SHOWN]:
                pictures[id(case)] = picture_of(locator.map, case)
        cases += own
    about = {
        "sites": [site.name for site in sites],
        "simulated": any(site.synthetic for site in sites),
        "weights": cases[0].result.model,
        "ignore_priors": any(site.options.ignore_priors for site in sites),
    }
    pictured = [(case, pictures[id(case)]) for case in worst(cases, tolerance)[:WORST_SHOWN]]
    return Evaluation(about | summarise(cases, tolerance), pictured)
