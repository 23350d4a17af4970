"""Writes networks as ONNX, for any picture size."""

import contextlib
import io
import logging
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from onnxscript import opset18
from torch import Tensor, nn

from inference.agplace.network import Agplace
from inference.ciper.network import Ciper
from inference.trunk import Trunk
from localization.encoding import TOKEN_PX
from localization.folders import replacing
from localization.ground.fans import ELEVATIONS, FINER, RINGS
from localization.ground.scenes import ADAPTER_WIDTH
from localization.places import rosettes
from localization.places.index import VIEW_PX
from localization.priors import PRIOR_WIDTH
from localization.tiles import TILE_PX

Inputs = dict[str, tuple[Tensor, tuple[int, ...]]]
"""An example of each, and its axes of free length."""


class _Calling(nn.Module):
    def __init__(self, owner: nn.Module, method: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self._method = owner, method

    def forward(self, *inputs: Tensor) -> Any:
        return self._method(*inputs)


def export_trunk(trunk: Trunk, frozen_blocks: int | None, path: Path) -> None:
    inputs: Inputs = {"rgb": (_pixels(2, 3 * TOKEN_PX, 4 * TOKEN_PX, 3), (0, 1, 2))}
    if frozen_blocks is None:
        _export(_Calling(trunk, trunk.forward), inputs, ["tokens"], path)
    else:
        tapped = _Calling(trunk, lambda rgb: trunk.tapped(rgb, frozen_blocks))
        _export(tapped, inputs, ["tokens", "early"], path)


def export_part(network: Ciper, part: str, path: Path) -> None:
    """For one item at a time."""
    width, rows, columns, bearings, side = network.width, 5, 9, 24, TILE_PX // TOKEN_PX
    prior: Inputs = {"prior": (torch.ones(1, PRIOR_WIDTH), ())}
    outputs = ["dense", "descriptor", "digest"]
    if part == "photo":
        inputs: Inputs = {
            "rgb": (_pixels(1, rows * TOKEN_PX, columns * TOKEN_PX, 3), (1, 2)),
            "early": (torch.zeros(1, 2 + rows * columns, width), (1,)),
            "solids": (torch.zeros(1, rows, columns, 3), (1, 2)),
            "rays_uv": (torch.zeros(1, ELEVATIONS, bearings, 2), (2,)),
            "ground_uv": (torch.zeros(1, RINGS, bearings, 2), (2,)),
            "ground_rgb": (_pixels(1, FINER * RINGS, FINER * bearings, 4), (2,)),
            **prior,
            "adapter": (torch.zeros(1, ADAPTER_WIDTH), ()),
        }
    elif part == "tile":
        early = torch.zeros(1, 2 + side**2, width)
        inputs = {"rgb": (_pixels(1, TILE_PX, TILE_PX, 3), ()), "early": (early, ())}
    else:
        shape, outputs = (1, network.digest_rows, width), ["pose"]
        inputs = {name: (torch.zeros(shape), ()) for name in ("photo", "tile")} | prior
    _export(_Calling(network, getattr(network, part)), inputs, outputs, path)


def export_places(network: Agplace, part: str, path: Path) -> None:
    if part in ("narrow", "round"):
        width = rosettes.SECTOR_PX * (rosettes.SECTORS if part == "round" else rosettes.NARROW)
        pillars = _pixels(1, rosettes.VOXEL_RINGS, rosettes.VOXEL_SECTORS, rosettes.PILLAR_WIDTH)
        inputs: Inputs = {
            "band": (_pixels(1, rosettes.BAND_PX, width, 4), ()),
            "pillars": (pillars, ()),
        }
        _export(_Calling(network, network.query), inputs, ["descriptor"], path)
    else:
        layer, inputs = getattr(network, part), {"rgba": (_pixels(1, VIEW_PX, VIEW_PX, 4), ())}
        _export(_Calling(layer, layer.forward), inputs, ["field"], path)


def _pixels(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.uint8)


def _gelu(x: Any) -> Any:
    """Spelt in the one order that ONNX Runtime fuses into a single pass."""
    op: Any = opset18
    root, one, half = (op.Constant(value_float=each) for each in (math.sqrt(2), 1.0, 0.5))
    return op.Mul(op.Mul(x, op.Add(op.Erf(op.Div(x, root)), one)), half)


def _export(module: nn.Module, inputs: Inputs, outputs: list[str], path: Path) -> None:
    free = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _, axes in inputs.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # Standard output belongs to the results.
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=(free,) if any(free) else None,
            opset_version=18,
            dynamo=True,
            custom_translation_table={torch.ops.aten.gelu.default: _gelu},
        )
    assert program is not None
    with replacing(path) as scratch:
        program.save(scratch, external_data=False)
