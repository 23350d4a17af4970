"""Rewrites an ONNX graph in a lower precision. Its inputs and outputs stay as they are."""

import logging
from pathlib import Path

import onnx
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16

from localization.folders import replacing


def convert(source: Path, precision: str, path: Path) -> None:
    model = onnx.load(source)
    # Both tools give advice on the root logger.
    logging.disable(logging.WARNING)
    try:
        with replacing(path) as scratch:
            if precision == "int8":
                # With all 8 bits in the weights, sums saturate on a CPU that lacks VNNI.
                quantize_dynamic(model, scratch, ["MatMul"], per_channel=True, reduce_range=True)
            else:
                # The trunk's activations overflow in a half-precision norm.
                kept = [*DEFAULT_OP_BLOCK_LIST, "LayerNormalization"]
                half = convert_float_to_float16(model, keep_io_types=True, op_block_list=kept)
                onnx.save(half, scratch)
    finally:
        logging.disable(logging.NOTSET)
