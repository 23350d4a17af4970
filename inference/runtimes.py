"""Runs the trunk on ONNX Runtime where that is installed, and on torch otherwise."""

import logging
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock

from inference import gpus, providers, tensorrt
from inference.providers import Choice
from inference.weights import FOLDER_HINT, GRAPH_VERSION, Weights
from localization.arrays import Floats, Pixels
from localization.devices import CPU, Device
from localization.encoding import TOKEN_PX
from localization.errors import BadOption, ModelUnavailable, ProviderUnavailable
from localization.field import TURNS
from localization.folders import cache_dir

if TYPE_CHECKING:
    from inference.trunk import Trunk

log = logging.getLogger(__name__)
_WARM_UP = {"rgb": np.zeros((1, 2 * TOKEN_PX, 2 * TOKEN_PX, 3), np.uint8)}
_CHECKED_RUNS = 3
_ANY = Choice()


class Runtime(ABC):
    def __init__(self, weights: Weights, choice: Choice, provider: str) -> None:
        self.weights, self.provider, self._choice = weights, provider, choice
        self.precision = weights.precision
        # A CPU gains nothing from a batch.
        self.batch = 1 if provider == "cpu" else TURNS
        self.device = CPU if provider == "cpu" else _search_device(choice)

    @property
    def key(self) -> str:
        return self.weights.sha256[:16] + ("" if self.precision == "fp32" else self.precision)

    @cached_property
    def for_air(self) -> "Runtime":
        """May be rougher: the pixels verify each place that it finds for a photo from the air."""
        return self

    @abstractmethod
    def run(self, batch: Pixels) -> list[Floats]:
        """(batch, rows, columns, 3) to (batch, 1 + patches, width); for a trained model, both
        outputs of `Trunk.tapped`."""

    def encode(self, rgb: Pixels) -> Floats:
        return self.encode_all([rgb])[0]

    def encode_all(self, pictures: Sequence[Pixels]) -> Floats:
        rows, columns = (side // TOKEN_PX for side in pictures[0].shape[:2])
        starts = range(0, len(pictures), self.batch)
        parts = [self.run(np.array(pictures[at : at + self.batch], order="C"))[0] for at in starts]
        return np.concatenate(parts)[:, 1:].reshape(len(pictures), rows, columns, -1)

    def ran_out(self, error: BaseException) -> bool:
        """Whether the error means that the GPU's memory is full."""
        return self.provider != "cpu" and gpus.says_out_of_memory(error)

    def shrink(self) -> bool:
        """Need less of the GPU's memory from now on. False once there is nothing left to try."""
        gpus.free_memory(self.device)
        before, self.batch = self.batch, max(1, self.batch // 2)
        return self.batch < before


class TorchRuntime(Runtime):
    def __init__(self, weights: Weights, choice: Choice = _ANY) -> None:
        import torch

        on_gpu = choice.provider != "cpu" and torch.cuda.is_available()
        if choice.provider == "tensorrt":
            raise providers.unavailable("tensorrt", "it runs through ONNX Runtime, not torch")
        if choice.provider == "cuda" and not on_gpu:
            raise providers.unavailable("cuda", "torch finds no GPU")
        super().__init__(weights, choice, "cuda" if on_gpu else "cpu")
        self._trunk = trunk_of(weights).to(self.provider)

    def run(self, batch: Pixels) -> list[Floats]:
        import torch

        rgb, frozen = torch.from_numpy(batch).to(self.provider), self.weights.frozen_blocks
        with torch.inference_mode():
            outputs = [self._trunk(rgb)] if frozen is None else self._trunk.tapped(rgb, frozen)
            return [each.cpu().numpy() for each in outputs]


class OnnxRuntime(Runtime):
    def __init__(self, weights: Weights, choice: Choice = _ANY) -> None:
        self.graph = graph_of(weights)
        wanted = choice.provider
        if wanted == "auto":
            on_gpu = providers.is_offered("cuda") and weights.precision != "int8"
            wanted = "cuda" if on_gpu else "cpu"
        if wanted != "cpu" and weights.precision == "int8":
            raise providers.unavailable(wanted, "an int8 export is for the CPU")
        try:
            if wanted != "cpu":
                self._session = providers.open_session(self.graph, wanted, _WARM_UP)
        except ProviderUnavailable as error:
            if choice.provider != "auto":
                raise
            log.warning("Running on the CPU. %s", error)
            wanted = "cpu"
        super().__init__(weights, choice, wanted)

    @cached_property
    def _session(self) -> Any:
        """A CPU's is opened on first use, since photos from the air may need only `for_air`."""
        return providers.open_session(self.graph, "cpu", _WARM_UP)

    @cached_property
    def for_air(self) -> Runtime:
        quick = self.weights.quick if self.provider == "cpu" and not self._choice.exact else None
        return OnnxRuntime(quick, Choice("cpu")) if quick else self

    def run(self, batch: Pixels) -> list[Floats]:
        return self._session.run(None, {"rgb": batch})


class TensorRtRuntime(OnnxRuntime):
    """Pictures of other sizes run on CUDA, since building an engine takes minutes."""

    def __init__(self, weights: Weights, choice: Choice) -> None:
        if not providers.is_offered("tensorrt"):
            raise providers.unavailable("tensorrt", "this build of ONNX Runtime lacks it")
        super().__init__(weights, Choice("cuda"))
        self.provider, self.precision = choice.provider, choice.precision
        self._runs = Counter[tensorrt.Size]()
        self._engines = {
            size: tensorrt.open_engine(self.graph, weights, size, self.precision, self.device.name)
            for size in tensorrt.fixed_sizes()
        }

    def run(self, batch: Pixels) -> list[Floats]:
        size = batch.shape[1], batch.shape[2]
        if size not in self._engines:
            if not self._runs[size]:
                log.info("Pictures of %dx%d have no TensorRT engine, and run on CUDA.", *size)
            outputs = super().run(batch)
        else:
            outputs = self._engines[size].run(None, {"rgb": batch})
            if self._runs[size] < _CHECKED_RUNS:
                tensorrt.require_alike(outputs[0], super().run(batch)[0], self.precision)
        self._runs[size] += 1
        return outputs


def _search_device(choice: Choice) -> Device:
    try:
        return gpus.open_gpu()
    except ProviderUnavailable as error:
        if choice.provider != "auto":
            raise
        log.warning("%s", error)
        return CPU


def graph_of(weights: Weights) -> Path:
    """The trunk as ONNX, exported on first use."""
    if weights.is_onnx:
        return weights.path
    frozen = weights.frozen_blocks
    name = f"trunk-{GRAPH_VERSION}{'' if frozen is None else f'-{frozen}'}-{weights.precision}.onnx"

    def export(path: Path) -> None:
        if weights.precision == "fp32":
            from inference.export import export_trunk

            export_trunk(trunk_of(weights), frozen, path)
        else:
            from inference.precisions import convert

            convert(graph_of(replace(weights, precision="fp32")), weights.precision, path)

    return exported(cache_dir() / "models" / weights.sha256[:16] / name, export)


def require_exporter() -> None:
    if not find_spec("onnxscript"):
        raise ModelUnavailable(
            "The model cannot be exported as ONNX.", "Install the package's cpu extra."
        )


def exported(path: Path, export: Callable[[Path], None]) -> Path:
    if not path.exists():
        require_exporter()
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                export(path)
    return path


def trunk_of(weights: Weights) -> "Trunk":
    from safetensors import SafetensorError

    from inference.trunk import load_trunk

    try:
        return load_trunk(weights.path)
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise ModelUnavailable(
            f"{weights.path} is damaged, or is not a DINOv2 model.", FOLDER_HINT
        ) from error


def load_runtime(weights: Weights) -> Runtime:
    has_onnx = bool(find_spec("onnxruntime") and (weights.is_onnx or find_spec("onnxscript")))
    usable = {"onnx": has_onnx, "torch": not weights.is_onnx}
    name = os.environ.get("CROSSFIX_RUNTIME") or ("onnx" if has_onnx else "torch")
    if not usable.get(name):
        raise BadOption(
            f"The runtime {name!r} cannot run {weights.path.name} here.",
            "Install the package's cpu or gpu extra, and set CROSSFIX_RUNTIME to onnx or nothing.",
        )
    return _runtime(name, weights, Choice.from_environment())


@lru_cache(maxsize=3)
def _runtime(name: str, weights: Weights, choice: Choice) -> Runtime:
    if name == "torch":
        return TorchRuntime(weights, choice)
    return (TensorRtRuntime if choice.provider == "tensorrt" else OnnxRuntime)(weights, choice)
