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
_AGPLACE_VARIANTS: dict[str, dict[str, Any]] = {
    "agplace": {},
    "no-stage-1": {"stage_1": False},
    "no-stage-2": {"stage_2": False},
    "no-mvmm": {"mvmm": False},
    "reversed": {"deepest_first": False},
    "mlp": {"evolution": "mlp"},
    "attention": {"evolution": "attention"},
    "no-sensor-dropout": {"sensor_dropout": False},
}
_CONFIGS = {name: replace(_PLAIN, **own) for name, own in _VARIANTS.items()} | {
    name: TrainConfig("agplace", rounds=1, batch=8, **own)
    for name, own in _AGPLACE_VARIANTS.items()
}


@click.command()
@click.argument("sites", type=click.Path(exists=True, path_type=Path))
@click.argument("variants", nargs=-1, type=click.Choice(list(_CONFIGS)))
@click.option("--steps", default=120, show_default=True)
@click.option("--seeds", default=3, show_default=True)
@click.option("--trained", default=8, show_default=True, help="How many sites.")
@click.option("--held-out", default=3, show_default=True, help="How many more.")
@click.option("--cache", type=click.Path(path_type=Path), required=True)
def main(
    sites: Path,
    variants: tuple[str, ...],
    steps: int,
    seeds: int,
    trained: int,
    held_out: int,
    cache: Path,
) -> None:
    examples = [
        replace(each, split="train" if index < trained else "validation")
        for index, folder in enumerate(sorted(sites.iterdir())[: trained + held_out])
        for each in site_examples(read_site(folder))
    ]
    for name in variants or _CONFIGS:
        own = _half_with_only_gps(examples) if "half-gps" in name else examples
        configs = (replace(_CONFIGS[name], steps=steps, seed=seed) for seed in range(seeds))
        ends = [_recalls(own, config, cache) for config in configs]
        for case in ends[0]:
            recalls = [end[case] for end in ends]
            click.echo(
                f"{name:<28} {case:<34} {statistics.fmean(recalls):.1%} "
                f"({min(recalls):.1%} to {max(recalls):.1%})"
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


def _recalls(examples: list[Example], config: TrainConfig, cache: Path) -> dict[str, float]:
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as out, open_machine("auto", mixed=True) as machine:
        run = Run(examples, config, Folders(Path(out), None, cache), machine, lambda *_: None)
        run.fit(rows.append)
        if config.network == "ciper":
            return {"within 5 m and 10°": rows[-1]["recall"]}
        return {case: own["recall"]["1"] for case, own in run.finish()["cases"].items()}


if __name__ == "__main__":
    main()
