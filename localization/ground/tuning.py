"""What training found out about its network: where it applies, and how much each part counts."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from localization.cameras import Lens, Pinhole
from localization.errors import ModelUnavailable
from localization.folders import replacing
from localization.ground.scenes import Scenes

TUNING_FILE = "tuning.safetensors"
_VERSION = 1


@dataclass(frozen=True)
class Trust:
    """Multiples of each cue's log-likelihood. The defaults are the untrained model."""

    likeness: float = 1.0
    agreement: float = 1.0
    dense: float = 0.0
    proposals: float = 0.0
    usual: float = 0.0
    """What the dense score, so weighted, gives to a usual right pose."""

    def faded(self, share: float) -> "Trust":
        plain = asdict(Trust())
        return Trust(**{key: at + share * (getattr(self, key) - at) for key, at in plain.items()})


@dataclass(frozen=True, eq=False)
class Tuning:
    network: str
    """The SHA-256 of the network's file."""
    frozen_blocks: int
    scenes: Scenes
    perspective: Trust = Trust()
    panorama: Trust = Trust()
    shortlist: float = 1.0
    """The share of a large map's tiles that retrieval must keep, so as to lose next to no photo."""

    def trust_for(self, lens: Lens) -> Trust:
        return self.perspective if isinstance(lens, Pinhole) else self.panorama

    def save(self, path: Path) -> None:
        about = asdict(self)
        arrays = {
            key: np.ascontiguousarray(v, np.float32) for key, v in about.pop("scenes").items()
        }
        with replacing(path) as scratch:
            scratch.write_bytes(save(arrays, {"about": json.dumps(about | {"version": _VERSION})}))

    @classmethod
    def load(cls, path: Path) -> "Tuning":
        try:
            with safe_open(path, "numpy") as file:
                about = json.loads((file.metadata() or {})["about"])
                if about.pop("version") != _VERSION:
                    raise ModelUnavailable(f"{path} is of a newer version.", "Upgrade Crossfix.")
                scenes = Scenes(*(file.get_tensor(field.name) for field in fields(Scenes)))
            trusts = {kind: Trust(**about[kind]) for kind in ("perspective", "panorama")}
            return cls(scenes=scenes, **about | trusts)
        except (SafetensorError, KeyError, OSError, TypeError, ValueError) as error:
            raise ModelUnavailable(
                f"{path} is damaged.", "Copy the model's folder whole."
            ) from error
