"""Runs a trained network beside its trunk: as ONNX where that is, and on torch otherwise.

The parts are small beside the trunk, so they stay on the CPU.
"""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inference import providers
from inference.runtimes import OnnxRuntime, Runtime, exported, trunk_of
from inference.weights import GRAPH_VERSION, NETWORK_FILE, Model, Weights, tuning_path
from localization.arrays import Floats, Pixels
from localization.encoding import TOKEN_PX
from localization.errors import ModelUnavailable
from localization.folders import cache_dir
from localization.ground.tuning import TUNING_FILE, Tuning
from localization.tiles import Arrays

if TYPE_CHECKING:
    from inference.ciper.network import Ciper

PARTS = ("photo", "tile", "pose")


class TrainedNetwork:
    def __init__(self, folder: Path, runtime: Runtime, on_torch: bool = False) -> None:
        """`on_torch` spares the export, for a network that runs only a few times."""
        self.tuning = Tuning.load(folder / TUNING_FILE)
        self.key = f"{self.tuning.network[:16]}-{runtime.key}"
        self._folder, self._runtime = folder, runtime
        self._module = None
        if on_torch or not isinstance(runtime, OnnxRuntime):
            self._module = network_in(folder, runtime.weights, self.tuning.network)
        else:
            # Now, so that a damaged model is refused before the first photo.
            self._session("photo")

    def look(self, rgb: Pixels) -> tuple[Floats, Floats]:
        tokens, early = self._runtime.run(np.array([rgb], order="C"))
        return tokens[0, 1:].reshape(len(rgb) // TOKEN_PX, -1, tokens.shape[2]), early[0]

    def run(self, part: str, inputs: Arrays) -> list[Floats]:
        batch = {name: np.array([each], order="C") for name, each in inputs.items()}
        if self._module is None:
            session = self._session(part)
            # The export drops an input that the network does not use.
            wanted = {each.name: batch[each.name] for each in session.get_inputs()}
            return [each[0] for each in session.run(None, wanted)]
        import torch

        with torch.inference_mode():
            tensors = {name: torch.from_numpy(each) for name, each in batch.items()}
            outputs = getattr(self._module, part)(**tensors)
        return [each[0].numpy() for each in ([outputs] if part == "pose" else outputs)]

    def _session(self, part: str) -> Any:
        return open_part(part_graph(self._folder, self._runtime.weights, part, self.tuning.network))


def load_network(model: Model, runtime: Runtime) -> TrainedNetwork | None:
    path = tuning_path(model)
    return TrainedNetwork(path.parent, runtime) if path else None


def part_graph(folder: Path, weights: Weights, part: str, sha256: str) -> Path:
    """Exported on first use."""
    if weights.is_onnx:
        return folder / f"{part}.onnx"

    def export(path: Path) -> None:
        from inference.export import export_part

        export_part(network_in(folder, weights, sha256), part, path)

    return exported(exports_of(sha256) / f"{part}-{GRAPH_VERSION}.onnx", export)


def exports_of(sha256: str) -> Path:
    return cache_dir() / "models" / "trained" / bytes.fromhex(sha256)[:8].hex()


def network_in(folder: Path, weights: Weights, sha256: str) -> "Ciper":
    from inference.ciper.network import Ciper, Shape
    from inference.network_files import read_network

    trunk = trunk_of(weights)
    return read_network(folder / NETWORK_FILE, lambda shape: Ciper(trunk, Shape(**shape)), sha256)


@lru_cache(4 * len(PARTS))
def open_part(graph: Path) -> Any:
    if not graph.is_file():
        raise ModelUnavailable(f"{graph} is missing.", "Copy the model's folder whole.")
    return providers.open_session(graph, "cpu", {})
