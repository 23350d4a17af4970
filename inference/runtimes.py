"""Runs the trunk on ONNX Runtime where that is installed, and on torch otherwise."""

import os
from abc import ABC, abstractmethod
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock

from inference.weights import FOLDER_HINT, Weights
from localization.arrays import Floats, Pixels
from localization.encoding import TOKEN_PX
from localization.errors import BadOption, ModelUnavailable
from localization.folders import cache_dir

if TYPE_CHECKING:
    from inference.trunk import Trunk

# Raise it when the exported graph changes.
_GRAPH_VERSION = 1


class Runtime(ABC):
    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    @property
    def key(self) -> str:
        return self.weights.sha256[:16]

    @abstractmethod
    def run(self, batch: Pixels) -> Floats:
        """(batch, rows, columns, 3) to (batch, 1 + patches, width)."""

    def encode(self, rgb: Pixels) -> Floats:
        rows, columns = (side // TOKEN_PX for side in rgb.shape[:2])
        return self.run(np.array(rgb[None], order="C"))[0, 1:].reshape(rows, columns, -1)


class TorchRuntime(Runtime):
    def __init__(self, weights: Weights) -> None:
        import torch

        super().__init__(weights)
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._trunk = _load(weights).to(self._device)

    def run(self, batch: Pixels) -> Floats:
        import torch

        with torch.inference_mode():
            return self._trunk(torch.from_numpy(batch).to(self._device)).cpu().numpy()


class OnnxRuntime(Runtime):
    def __init__(self, weights: Weights) -> None:
        import onnxruntime

        super().__init__(weights)
        options = onnxruntime.SessionOptions()
        # Idle threads would spin on the cores that the search needs next.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        offered = onnxruntime.get_available_providers()
        providers = [p for p in ("CUDAExecutionProvider", "CPUExecutionProvider") if p in offered]
        self._session = onnxruntime.InferenceSession(self._exported(), options, providers)

    def _exported(self) -> Path:
        path = cache_dir() / "models" / self.key / f"trunk-{_GRAPH_VERSION}.onnx"
        if not path.exists():
            from inference.export import export_onnx

            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    export_onnx(_load(self.weights), path)
        return path

    def run(self, batch: Pixels) -> Floats:
        return self._session.run(None, {"rgb": batch})[0]


def _load(weights: Weights) -> "Trunk":
    from safetensors import SafetensorError

    from inference.trunk import load_trunk

    try:
        return load_trunk(weights.path)
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise ModelUnavailable(
            f"{weights.path} is damaged, or is not a DINOv2 model.", FOLDER_HINT
        ) from error


def load_runtime(weights: Weights) -> Runtime:
    has_onnx = all(map(find_spec, ("onnxruntime", "onnxscript")))
    name = os.environ.get("CROSSFIX_RUNTIME") or ("onnx" if has_onnx else "torch")
    if name != "torch" and not (name == "onnx" and has_onnx):
        raise BadOption(
            f"The runtime {name!r} in CROSSFIX_RUNTIME is not available.",
            "Use torch, or onnx with the package's cpu or gpu extra installed.",
        )
    return _runtime(name, weights)


@lru_cache(maxsize=2)
def _runtime(name: str, weights: Weights) -> Runtime:
    return (OnnxRuntime if name == "onnx" else TorchRuntime)(weights)
