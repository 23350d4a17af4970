"""Short training runs with one part changed: `python -m benchmarks.ablations SITES [VARIANT...]`.

SITES is the folder that `crossfix simulate --training` wrote.
"""

import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from inference.training.config import TrainConfig
from inference.training.examples import Example, site_examples, tagged_truth
from inference.training.machines import open_machine
from inference.training.running import Folders, Run
from localization.photos import read_photo
from localization.sites import read_site

_TRAINED_SITES, _HELD_OUT_SITES = 8, 3
_PLAIN = TrainConfig(
    rounds=1,
    scenes=4,
    local_streams=True,
    soft_labels=True,
    learned_weights=False,
    season_loss=False,
    hard_pool=False,
)
_VARIANTS: dict[str, dict[str, Any]] = {
    "plain": {},
    "no-local-streams": {"local_streams": False},
    "learned-weights": {"learned_weights": True},
    "season-loss": {"season_loss": True},
    "hard-pool": {"hard_pool": True, "rounds": 3},
    "half-gps": {},
    "half-gps-no-soft-labels": {"soft_labels": False},
    "tuned-block": {"tuned_blocks": 1},
    "tuned-block-pose-attention": {"tuned_blocks": 1, "pose_attention": True},
}


@click.command()
@click.argument("sites", type=click.Path(exists=True, path_type=Path))
@click.argument("variants", nargs=-1, type=click.Choice(list(_VARIANTS)))
@click.option("--steps", default=120, show_default=True)
@click.option("--seeds", default=3, show_default=True)
@click.option("--cache", type=click.Path(path_type=Path), required=True)
def main(sites: Path, variants: tuple[str, ...], steps: int, seeds: int, cache: Path) -> None:
    examples = [
        replace(each, split="train" if index < _TRAINED_SITES else "validation")
        for index, folder in enumerate(sorted(sites.iterdir())[: _TRAINED_SITES + _HELD_OUT_SITES])
        for each in site_examples(read_site(folder))
    ]
    for name in variants or _VARIANTS:
        own = _half_with_only_gps(examples) if "half-gps" in name else examples
        configs = (
            replace(_PLAIN, steps=steps, seed=seed, **_VARIANTS[name]) for seed in range(seeds)
        )
        ends = [_last_check(own, config, cache) for config in configs]
        recalls, medians = ([end[key] for end in ends] for key in ("recall", "median_m"))
        click.echo(
            f"{name:<28} recall {statistics.fmean(recalls):.1%} ({min(recalls):.1%} to "
            f"{max(recalls):.1%}), median {statistics.fmean(medians):.1f} m"
        )


def _half_with_only_gps(examples: list[Example]) -> list[Example]:
    def stripped(example: Example) -> Example:
        with example.overhead.open() as opened:
            truth = tagged_truth(opened.frame, read_photo(example.photo).tags)
        return replace(example, truth=truth, from_tags=True) if truth else example

    return [
        stripped(each) if index % 2 and each.split == "train" else each
        for index, each in enumerate(examples)
    ]


def _last_check(examples: list[Example], config: TrainConfig, cache: Path) -> dict[str, Any]:
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as out, open_machine("auto", mixed=True) as machine:
        Run(examples, config, Folders(Path(out), None, cache), machine, lambda *_: None).fit(
            rows.append
        )
    return rows[-1]


if __name__ == "__main__":
    main()
