"""Where training runs: the device, its precision, and this process's place under torchrun."""

import ctypes
import os
import platform
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from localization.errors import ProviderUnavailable


@dataclass(frozen=True)
class Machine:
    device: torch.device = torch.device("cpu")
    precision: torch.dtype = torch.float32
    rank: int = 0
    processes: int = 1

    def mixed_precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, self.precision, self.precision != torch.float32)

    @contextmanager
    def threads(self) -> Iterator[ThreadPoolExecutor]:
        """One picture on each core is faster than all cores on one, and reading overlaps."""
        cores = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with ThreadPoolExecutor(cores) as pool:
                yield pool
        finally:
            torch.set_num_threads(cores)

    def wait_for_all(self) -> None:
        if self.processes > 1:
            distributed.barrier()

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Over the processes, in place and in one message."""
        if self.processes > 1:
            tensors = list(tensors)
            flat = torch.cat([each.flatten() for each in tensors])
            distributed.all_reduce(flat)
            for each, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                each.copy_(total.view_as(each) / self.processes)


@contextmanager
def open_machine(wanted: str, mixed: bool) -> Iterator[Machine]:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise ProviderUnavailable("torch finds no GPU.", "Install its CUDA build, or use the cpu.")
    _keep_freed_memory()
    on_gpu = wanted != "cpu" and torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if on_gpu else "cpu")
    precision = _half_for(device) if mixed else torch.float32
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Machine(device, precision)
        return
    if on_gpu:
        torch.cuda.set_device(device)
    # The others wait while the first validates, or while a slow one fills the cache.
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=timedelta(hours=12))
    try:
        yield Machine(device, precision, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _keep_freed_memory() -> None:
    """glibc gives each large tensor back to the kernel, and page faults take a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def _half_for(device: torch.device) -> torch.dtype:
    """Without the hardware for it, bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native else torch.float32
