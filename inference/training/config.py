"""All that can be chosen about a training run. It imports little, as `--help` reads it."""

import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple

from localization.errors import BadOption
from localization.texts import decode

_LEAST_STEPS = 200
_HINT = "`crossfix train --help` lists the settings."


class _Usual(NamedTuple):
    epochs: float
    batch: int
    learning_rate: float


_USUAL = {"ciper": _Usual(8, 16, 3e-3), "agplace": _Usual(5, 24, 1e-3)}
_ONLY = {
    **dict.fromkeys(("tuned_blocks", "local_streams", "pose_attention", "soft_labels"), "ciper"),
    **dict.fromkeys(("season_loss", "scenes", "translator"), "ciper"),
    **dict.fromkeys(("resnet", "stage_1", "stage_2", "deepest_first", "evolution"), "agplace"),
    **dict.fromkeys(("mvmm", "sensor_dropout"), "agplace"),
}


def _of(default: Any, text: str, least: float | None = None, most: float = math.inf) -> Any:
    return field(default=default, metadata={"help": text, "least": least, "most": most})


@dataclass(frozen=True)
class TrainConfig:
    network: Literal["ciper", "agplace"] = _of("ciper", "agplace also reads scans and road maps.")
    size: Literal["small", "base", "large"] = _of("small", "The trunk, if no model is named.")
    seed: int = _of(0, "The same seed and data give the same model.", 0, 2**31)
    epochs: float | None = _of(
        None, "How often each photo is seen: 8, or for agplace 5.", 0.01, 10_000
    )
    steps: int | None = _of(None, "So many steps, in place of epochs.", 1, 10**9)
    batch: int | None = _of(None, "Photos in a step, for each process: 16, or 24.", 2, 1024)
    learning_rate: float | None = _of(None, "At its peak: 0.003, or 0.001.", 1e-7, 1)
    tuned_blocks: int = _of(0, "How many of the trunk's last blocks are trained.", 0, 24)
    device: Literal["auto", "cpu", "cuda"] = _of("auto", "auto takes a GPU if there is one.")
    mixed_precision: bool = _of(True, "On a GPU, or a CPU that has bfloat16.")
    local_streams: bool = _of(True, "Add each view's own pixels to its tokens.")
    pose_attention: bool = _of(False, "Let GPS and compass steer the tuned blocks.")
    learned_weights: bool = _of(False, "Learn how much each loss counts.")
    soft_labels: bool = _of(True, "Spread each label over its error radius.")
    season_loss: bool = _of(False, "Hold one place's seasons together.")
    hard_pool: bool = _of(False, "Draw the last round's failures more often.")
    rounds: int = _of(5, "Each ends with a check and a new hard pool.", 1, 1000)
    simulate: int = _of(0, "New simulated sites for each round.", 0, 1000)
    scenes: int = _of(12, "The most scene prototypes.", 1, 256)
    most_months: float | None = _of(None, "Leave out photos further from the map's date.", 0, 1e4)
    translator: Path | None = _of(None, "From `crossfix seasons`: adds each photo in that season.")
    resnet: Path | None = _of(
        None, "agplace: ResNet-18's safetensors file, in place of a download."
    )
    stage_1: bool = _of(True, "agplace: fuse the sensors stage by stage.")
    stage_2: bool = _of(True, "agplace: give the fused state back to each sensor.")
    deepest_first: bool = _of(True, "agplace: the order of stage 1.")
    evolution: Literal["ode", "mlp", "attention"] = _of("ode", "agplace: what moves the state.")
    mvmm: bool = _of(True, "agplace: add the multi-view multi-modal loss.")
    sensor_dropout: bool = _of(True, "agplace: also train with a sensor dropped at random.")

    def __post_init__(self) -> None:
        for each in fields(self):
            value, least, most = (
                getattr(self, each.name),
                each.metadata["least"],
                each.metadata["most"],
            )
            if value != each.default and _ONLY.get(each.name, self.network) != self.network:
                raise BadOption(
                    f"{each.name} is a setting of the network {_ONLY[each.name]}.",
                    "Leave it out, or choose that network.",
                )
            if least is not None and value is not None and not least <= value <= most:
                raise BadOption(f"{each.name} cannot be {value}.", f"Give {least:g} to {most:g}.")
        if self.pose_attention and not self.tuned_blocks:
            raise BadOption("pose_attention works in the tuned blocks.", "Set tuned_blocks to 1.")

    @property
    def photos_a_step(self) -> int:
        return self.batch or _USUAL[self.network].batch

    @property
    def peak_rate(self) -> float:
        return self.learning_rate or _USUAL[self.network].learning_rate

    def steps_for(self, photos: int, processes: int) -> int:
        epochs = self.epochs or _USUAL[self.network].epochs
        wanted = math.ceil(epochs * photos / (self.photos_a_step * processes))
        return self.steps or max(wanted, _LEAST_STEPS)

    @classmethod
    def of(cls, path: Path | None, changes: dict[str, Any]) -> "TrainConfig":
        """From a TOML file, with `changes` over it."""
        import pydantic
        import tomlkit

        try:
            values = tomlkit.parse(decode(path.read_bytes())).unwrap() if path else {}
        except (OSError, ValueError) as error:
            raise BadOption(f"Cannot read {path}: {error}.", "It must be a TOML file.") from error
        values = {name.replace("-", "_"): value for name, value in values.items()}
        for name in ("translator", "resnet"):
            if path and isinstance(values.get(name), str):
                values[name] = path.parent / values[name]
        if unknown := sorted(values.keys() - cls.__dataclass_fields__):
            raise BadOption(f"{path} has the unknown setting {unknown[0]!r}.", _HINT)
        try:
            return pydantic.TypeAdapter(cls).validate_python(values | changes)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            said = f"{first['loc'][0]} cannot be {first['input']!r}: {first['msg']}."
            raise BadOption(said, _HINT) from error
