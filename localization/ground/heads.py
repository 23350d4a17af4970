"""The linear layers on the trunk for photos taken on the ground, and how they are fitted."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from localization.arrays import Floats
from localization.errors import ModelUnavailable
from localization.folders import replacing

HEAD_FILE = "head.safetensors"
DEFAULT_HEAD = Path(__file__).with_name(HEAD_FILE)
_VERSION = "1"
_AXES = 12
_OWN_WEIGHT, _EARLIER_WEIGHT = 1.0, 0.6
_PROBE_RIDGE, _PAIRING_RIDGE = 0.03, 3.0


@dataclass(frozen=True, eq=False)
class Head:
    """Each array ends with a row of offsets. Probes read a photo's tokens, or their mean."""

    trunk: str
    """The key of the trunk that it was fitted on."""
    horizon: Floats
    """To tanh of a third of the rows below the horizon."""
    solids: Floats
    """To the share of ground, the share of upright things, and the log of their distance."""
    lens: Floats
    """From the mean, to the logs of the focal length in long sides and of the camera's height."""
    panorama: Floats
    """From the mean, to the log of the camera's height."""
    ground: Floats
    """From upright and flat features side by side, to the axes shared with `ground_map`."""
    ground_map: Floats
    things: Floats
    things_map: Floats

    def joined(self, earlier: "Head") -> "Head":
        """With the earlier head's pairings beside its own, since a few photos show little."""
        changes = {}
        for name in ("ground", "things"):
            own, other = getattr(self, name), getattr(earlier, name)
            changes[name] = np.hstack([_OWN_WEIGHT * own, _EARLIER_WEIGHT * other])
            changes[f"{name}_map"] = np.hstack(
                [getattr(each, f"{name}_map") for each in (self, earlier)]
            )
        return replace(self, trunk=self.trunk, **changes)

    def save(self, path: Path) -> None:
        arrays = {name: np.ascontiguousarray(getattr(self, name), np.float32) for name in _ARRAYS}
        with replacing(path) as scratch:
            scratch.write_bytes(save(arrays, {"version": _VERSION, "trunk": self.trunk}))

    @classmethod
    def load(cls, path: Path) -> "Head":
        try:
            with safe_open(path, "numpy") as file:
                about = file.metadata() or {}
                if about["version"] != _VERSION:
                    raise ModelUnavailable(f"{path} is of a newer version.", "Upgrade Crossfix.")
                return cls(about["trunk"], *map(file.get_tensor, _ARRAYS))
        except (SafetensorError, KeyError, OSError) as error:
            raise ModelUnavailable(f"{path} is damaged.", "Run `crossfix adapt` again.") from error


_ARRAYS = [field.name for field in fields(Head)][1:]


def apply(layer: Floats, features: Floats) -> Floats:
    return features @ layer[:-1] + layer[-1]


def moments(inputs: Floats, outputs: Floats, weights: Floats | float = 1.0) -> Floats:
    """All that a fit needs from (samples, width) pairs. Those of several photos add up."""
    both = np.column_stack([inputs, outputs, np.ones(len(inputs))]).astype(np.float32)
    return (both.T * np.asarray(weights, np.float32)) @ both


def _centred(summed: Floats) -> tuple[Floats, Floats]:
    summed = summed.astype(float) / max(summed[-1, -1], 1e-9)
    mean = summed[-1, :-1]
    return mean, summed[:-1, :-1] - np.outer(mean, mean)


def _layer(axes: Floats, mean: Floats, offset: Floats | float = 0.0) -> Floats:
    return np.vstack([axes, offset - mean @ axes]).astype(np.float32)


def fit_probe(summed: Floats, width: int) -> Floats:
    """Ridge regression from the first `width` columns to the rest."""
    mean, spread = _centred(summed)
    axes = np.linalg.solve(
        spread[:width, :width] + _PROBE_RIDGE * np.eye(width), spread[:width, width:]
    )
    return _layer(axes, mean[:width], mean[width:])


def fit_pairing(summed: Floats, map_width: int) -> tuple[Floats, Floats]:
    """Ridge CCA: the axes on which a photo's features and the map's under them agree best."""
    mean, spread = _centred(summed)
    photo, overhead = slice(-map_width), slice(-map_width, None)
    whiteners = []
    for part in (photo, overhead):
        variances, axes = np.linalg.eigh(spread[part, part])
        whiteners.append(
            axes / np.sqrt(variances.clip(0) + _PAIRING_RIDGE * variances.mean() + 1e-6)
        )
    left, strengths, right = np.linalg.svd(
        whiteners[0].T @ spread[photo, overhead] @ whiteners[1], False
    )
    photo_axes = whiteners[0] @ left[:, :_AXES] * strengths[:_AXES]
    return _layer(photo_axes, mean[photo]), _layer(whiteners[1] @ right[:_AXES].T, mean[overhead])
