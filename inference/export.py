"""Writes the trunk as ONNX, for any batch size and any picture size."""

import contextlib
import io
import logging
import warnings
from pathlib import Path

import torch

from inference.trunk import Trunk
from localization.encoding import TOKEN_PX
from localization.folders import replacing


def export_onnx(trunk: Trunk, path: Path) -> None:
    example = torch.zeros(2, 3 * TOKEN_PX, 4 * TOKEN_PX, 3, dtype=torch.uint8)
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    # Standard output belongs to the results.
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            trunk,
            (example,),
            input_names=["rgb"],
            output_names=["tokens"],
            dynamic_shapes=({0: free, 1: free, 2: free},),
            opset_version=18,
            dynamo=True,
        )
    assert program is not None
    with replacing(path) as scratch:
        program.save(scratch, external_data=False)
