"""AGPlace's side of a training run."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file

from inference import weights as stored
from inference.agplace.fusion import Shape
from inference.agplace.network import Agplace
from inference.agplace.serving import network_in
from inference.network_files import save_network
from inference.training.agplace.caching import cached
from inference.training.agplace.checking import retrievals
from inference.training.agplace.objective import Objective
from inference.training.config import TrainConfig
from inference.training.examples import Example
from inference.training.machines import Machine
from inference.training.starts import Start
from inference.training.windows import Cached
from localization.errors import ModelUnavailable
from localization.places.records import PLACES_FILE, Record
from localization.shortlists import RADIUS_M
from localization.tiles import Progress

# A case has a say if this many of its held-out queries, and twice those by chance, came first.
_LEAST_FIRST, _LEAST_SHARE = 5, 0.1
# A miss on another map has no distance.
_FURTHEST_M = 1000


class AgplaceCourse:
    group_photos = 8

    def __init__(self, start: Start, config: TrainConfig, cache: Path, machine: Machine) -> None:
        self._start, self._config, self._cache, self._machine = start, config, cache, machine
        shape = Shape(config.stage_1, config.stage_2, config.deepest_first, config.evolution)
        self._network = network = Agplace(shape)
        if path := stored.places_path(start.folder):
            earlier = network_in(path.parent, Record.load(path).network)
            network.load_state_dict(earlier.state_dict(), strict=False)
        else:
            resnet = stored.find_resnet(config.resnet)
            try:
                network.take(load_file(resnet))
            except (OSError, SafetensorError, KeyError, RuntimeError) as error:
                raise ModelUnavailable(
                    f"{resnet} is missing, damaged, or not a ResNet-18.",
                    "Name a safetensors file with timm's or torchvision's layer names.",
                ) from error

    def samples(self, examples: Sequence[Example], progress: Progress) -> list[Cached]:
        return list(cached(examples, self._cache, self._machine, progress))

    def begin(self, training: list[Cached]) -> Objective:
        return Objective(self._network, self._config, training)

    def check(self, samples: list[Cached]) -> tuple[dict[Cached, bool], float]:
        _, found = next(retrievals(self._network, samples))
        misses_m = np.minimum([each[0] for each in found.misses_m], _FURTHEST_M).tolist()
        wrong = (each > RADIUS_M for each in misses_m)
        return dict(zip(found.samples, wrong, strict=True)), statistics.median(misses_m)

    def finish(self, held_out: list[Cached], folder: Path, progress: Progress) -> dict[str, Any]:
        start, cases, sharpness, firsts = self._start, {}, {}, dict[str, float]()
        stored.save_model(folder, start.weights, start.head, start.folder)
        progress("Validating", 0, 1)
        with self._machine.mixed_precision():
            for case, found in retrievals(self._network, held_out):
                first, count = found.recalls[1], len(found.samples)
                # A road map that is mostly empty only adds noise to the imagery.
                firsts[case], alone = first, firsts.get(case.removesuffix("+road_map"), 0)
                if first >= max(_LEAST_SHARE, _LEAST_FIRST / count, 2 * found.chance[1], alone):
                    sharpness[case] = found.sharpness
                cases[case] = {
                    "queries": count,
                    "recall": {top: round(each, 3) for top, each in found.recalls.items()},
                    "by_chance": {top: round(each, 3) for top, each in found.chance.items()},
                    "has_say": case in sharpness,
                }
        progress("Validating", 1, 1)
        sha256 = save_network(self._network, folder / stored.AGPLACE_FILE)
        Record(sha256, sharpness).save(folder / PLACES_FILE)
        return {"cases": cases, "helps": bool(sharpness)}
