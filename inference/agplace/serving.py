"""Runs a trained AGPlace: as ONNX where that can be had, and on torch otherwise.

It is small beside the trunk, so it stays on the CPU.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inference.ciper.serving import exports_of, open_part
from inference.runtimes import OnnxRuntime, Runtime, exported
from inference.weights import AGPLACE_FILE, GRAPH_VERSION, Model, places_path
from localization.arrays import Floats
from localization.places.records import PLACES_FILE, Record
from localization.tiles import Arrays

if TYPE_CHECKING:
    from inference.agplace.network import Agplace

_QUERY_PARTS = ("narrow", "round")


class PlaceNetwork:
    def __init__(self, folder: Path, on_torch: bool) -> None:
        self.record, self._folder = Record.load(folder / PLACES_FILE), folder
        self._module = network_in(folder, self.record.network) if on_torch else None
        if self.record.sharpness and not on_torch:
            # Now, so that a damaged model is refused before the first photo.
            open_part(part_graph(folder, "narrow", self.record.network))

    def run(self, part: str, inputs: Arrays) -> Floats:
        batch = {name: np.array([each], order="C") for name, each in inputs.items()}
        if self._module is None:
            session = open_part(part_graph(self._folder, part, self.record.network))
            return session.run(None, batch)[0][0]
        import torch

        with torch.inference_mode():
            method = getattr(self._module, "query" if part in _QUERY_PARTS else part)
            return method(*map(torch.from_numpy, batch.values()))[0].numpy()


def load_places(model: Model, runtime: Runtime) -> PlaceNetwork | None:
    path = places_path(model)
    return PlaceNetwork(path.parent, not isinstance(runtime, OnnxRuntime)) if path else None


def parts_of(record: Record) -> list[str]:
    """Those that have a say."""
    return [*_QUERY_PARTS, *record.layers] if record.sharpness else []


def graph_name(part: str) -> str:
    return f"places-{part}.onnx"


def part_graph(folder: Path, part: str, sha256: str) -> Path:
    """Exported on first use, unless the folder is itself an export."""
    if not (folder / AGPLACE_FILE).exists():
        return folder / graph_name(part)

    def export(path: Path) -> None:
        from inference.export import export_places

        export_places(network_in(folder, sha256), part, path)

    return exported(exports_of(sha256) / f"{part}-{GRAPH_VERSION}.onnx", export)


def network_in(folder: Path, sha256: str) -> "Agplace":
    from inference.agplace.fusion import Shape
    from inference.agplace.network import Agplace
    from inference.network_files import read_network

    return read_network(folder / AGPLACE_FILE, lambda shape: Agplace(Shape(**shape)), sha256)
