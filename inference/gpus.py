"""The GPU outside the network: the pose search on CuPy, and running out of memory."""

import re

import numpy as np

from localization.devices import CPU, Device
from localization.encoding import Tokens, unit
from localization.errors import ProviderUnavailable
from localization.volumes import Lifted, correlate, vote

# As torch, CuPy, CUDA, cuBLAS, cuDNN and ONNX Runtime's arena word it.
_OUT_OF_MEMORY = re.compile(
    r"out of memory|alloc(ation)?_failed|failed to allocate memory|smaller than requested bytes",
    re.IGNORECASE,
)


def says_out_of_memory(error: BaseException) -> bool:
    return bool(_OUT_OF_MEMORY.search(str(error)))


def open_gpu() -> Device:
    """Raises ProviderUnavailable unless the search gives the CPU's answers there."""
    try:
        import cupy

        name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        device = Device(name, cupy, cupy.asnumpy)
        if not agrees_with_cpu(device):
            raise ArithmeticError("its answers differ from the CPU's")
    except Exception as error:
        raise ProviderUnavailable(
            f"The pose search cannot run on the GPU: {str(error).strip()[:300]}.",
            "Install the CuPy for your CUDA, such as cupy-cuda12x or cupy-cuda13x.",
        ) from error
    return device


def agrees_with_cpu(device: Device) -> bool:
    random = np.random.default_rng(0)
    features = unit(random.normal(size=(24, 30, 16))).astype(np.float32)
    window = Tokens(features, random.random((24, 30)) < 0.9)
    view = Lifted(random.uniform(-4, 4, (20, 2)), features[3, :20])
    return all(
        np.allclose(score(view, window, 1, 8, device), score(view, window, 1, 8, CPU), atol=1e-2)
        for score in (correlate, vote)
    )


def free_memory(device: Device) -> None:
    """CuPy keeps what it has freed, where the network cannot get at it."""
    if pool := getattr(device.xp, "get_default_memory_pool", None):
        pool().free_all_blocks()
