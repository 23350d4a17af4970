"""Writes a model in each precision, and keeps those that prove as good as their source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from inference.publishing import write_export
from inference.runtimes import require_exporter
from inference.trials import Score, Trial
from inference.weights import Model, find_weights
from localization.errors import BadOption

# On a few easy photos, even spoilt features may give the right poses.
_LEAST_LIKENESS = 0.95


@dataclass(frozen=True)
class Export:
    precision: str
    score: Score
    refusal: str | None


def require_ready(model: Model) -> None:
    """Before long work that ends in an export."""
    require_exporter()
    if (precision := find_weights(model).precision) != "fp32":
        raise BadOption(f"The model is in {precision} already.", "Start from its fp32 form.")


def export(model: Model, precisions: Sequence[str], trial: Trial, out: Path) -> Iterator[Export]:
    """Each that passes becomes a folder under `out`."""
    out.mkdir(parents=True, exist_ok=True)
    for precision in precisions:
        with TemporaryDirectory(dir=out, prefix=".partial-") as scratch:
            write_export(model, folder := Path(scratch, precision), precision)
            score, refusal = trial.score(folder), None
            if score.loses_to(trial.source):
                refusal = "it places the photos worse"
            elif not score.likeness >= _LEAST_LIKENESS:
                refusal = f"its features' likeness is under {_LEAST_LIKENESS}"
            else:
                folder.rename(out / precision)
        yield Export(precision, score, refusal)
