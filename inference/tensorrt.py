"""TensorRT engines for a few fixed picture sizes, built once and kept."""

import ctypes
import ctypes.util
import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from inference.providers import open_session
from inference.weights import CALIBRATION_FILE, Weights
from localization.arrays import Floats
from localization.encoding import TOKEN_PX, unit
from localization.errors import BadOption, ModelUnavailable, ProviderUnavailable
from localization.field import TURNS
from localization.folders import cache_dir
from localization.tiles import TILE_PX

Size = tuple[int, int]
"""Rows and columns."""
# A map's tile; a panorama and its ground; a 16:9 photo from the air; a 4:3 one on the ground.
_USUAL_SIZES = f"{TILE_PX}x{TILE_PX},126x840,196x196,168x294,252x336"
_LEAST_LIKENESS = 0.98


def fixed_sizes() -> list[Size]:
    sizes = []
    for text in (os.environ.get("CROSSFIX_TENSORRT_SIZES") or _USUAL_SIZES).split(","):
        found = re.fullmatch(r"\s*([1-9]\d{1,3})x([1-9]\d{1,3})\s*", text)
        if not found or any(int(side) % TOKEN_PX for side in found.groups()):
            raise BadOption(
                f"CROSSFIX_TENSORRT_SIZES holds {text!r}.",
                f"Give ROWSxCOLUMNS in multiples of {TOKEN_PX}, such as {_USUAL_SIZES}.",
            )
        sizes.append((int(found[1]), int(found[2])))
    return sizes


def open_engine(model: Path, weights: Weights, size: Size, precision: str, gpu: str) -> Any:
    table = weights.calibration if precision == "int8" else None
    if precision == "int8" and table is None:
        raise ModelUnavailable(
            "The model has no calibration for int8.", "Make one with `crossfix calibrate`."
        )
    folder = _cache_folder(model, size, precision, gpu, table)
    folder.mkdir(parents=True, exist_ok=True)
    # A batch of tiles shrinks when memory runs out.
    most = TURNS if size == (TILE_PX, TILE_PX) else 1
    least_shape, shape = (f"rgb:{batch}x{size[0]}x{size[1]}x3" for batch in (1, most))
    options = {
        "trt_fp16_enable": str(precision != "fp32"),
        "trt_int8_enable": str(precision == "int8"),
        # The trunk's activations overflow in a half-precision norm.
        "trt_layer_norm_fp32_fallback": "True",
        "trt_max_workspace_size": str(2 * 2**30),
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(folder),
        "trt_profile_min_shapes": least_shape,
        "trt_profile_opt_shapes": shape,
        "trt_profile_max_shapes": shape,
    }
    with FileLock(folder / "build.lock"):
        if table:
            # ONNX Runtime looks for the table beside the engines.
            shutil.copyfile(table, folder / CALIBRATION_FILE)
            options["trt_int8_calibration_table_name"] = CALIBRATION_FILE
        return open_session(model, "tensorrt", {"rgb": np.zeros((1, *size, 3), np.uint8)}, options)


def require_alike(reduced: Floats, exact: Floats, precision: str) -> None:
    """Spoilt features would still give poses, so an engine must prove itself on real pictures."""
    likeness = float((unit(reduced) * unit(exact)).sum(axis=-1).mean())
    if not likeness >= _LEAST_LIKENESS:
        raise ProviderUnavailable(
            f"TensorRT in {precision} spoils the features: their cosine with fp32 is "
            f"{likeness:.2f}, under {_LEAST_LIKENESS}.",
            "Choose a higher precision, or the provider cuda.",
        )


def _cache_folder(model: Path, size: Size, precision: str, gpu: str, table: Path | None) -> Path:
    """ONNX Runtime would take an engine that was built for other weights or another TensorRT."""
    import onnxruntime

    library = ctypes.util.find_library("nvinfer")
    tensorrt = ctypes.CDLL(library).getInferLibVersion() if library else None
    digest = hashlib.sha256(ascii((onnxruntime.__version__, tensorrt, gpu)).encode())
    for path in filter(None, (model, table)):
        digest.update(path.read_bytes())
    return cache_dir() / "engines" / digest.hexdigest()[:24] / f"{precision}-{size[0]}x{size[1]}"
