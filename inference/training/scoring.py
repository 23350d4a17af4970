"""Scores photos at chosen cells of a window, for every heading at once."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from localization.arrays import Floats
from localization.ground.fans import BEARINGS, points_m
from localization.ground.views import STEP_M

HEADINGS_RAD = np.arange(BEARINGS) * math.tau / BEARINGS
_OFFSETS = np.rint(points_m(BEARINGS) / STEP_M).astype(int).transpose(1, 0, 2)
_REACH = int(np.abs(_OFFSETS).max())


def cells_m(overhead: Tensor, corner_m: Floats) -> Floats:
    """(cells, 2): the middle of each cell of a window, row by row."""
    return (np.indices(overhead.shape[:2]).reshape(2, -1).T[:, ::-1] + 0.5) * STEP_M + corner_m


def score(fans: Sequence[Tensor], overhead: Tensor, cells: np.ndarray) -> Tensor:
    """(photos, cells, headings), the same as `localization.volumes.correlate` gives.

    Turning a camera shifts its fan by whole bearings. So the map is read once around each cell,
    and all headings come from one product of spectra.
    """
    columns, fourier = overhead.shape[1], _fourier(overhead.device)
    padded = functional.pad(overhead, (0, 0, *[_REACH] * 4))
    strides = np.array([1, padded.shape[1]])
    starts = (np.column_stack(np.divmod(cells, columns)[::-1]) + _REACH) @ strides
    index = torch.from_numpy((_OFFSETS @ strides)[:, None] + starts[:, None]).to(overhead.device)
    around = _Rows.apply(padded.flatten(0, 1), index.flatten()).view(BEARINGS, -1)
    widened = [
        functional.pad(each, (0, 0, *[(BEARINGS - each.shape[1]) // 2] * 2)) for each in fans
    ]
    photos = fourier @ torch.stack(widened).permute(2, 0, 1, 3).reshape(BEARINGS, -1)
    # (frequency, cosine or sine, photo or cell, ring and channel)
    photos = photos.view(-1, 2, len(fans), photos.shape[1] // len(fans))
    maps = (fourier @ around).view(len(photos), 2, len(cells), -1)
    both = torch.cat([photos, torch.stack([photos[:, 1], -photos[:, 0]], dim=1)], dim=2)
    real, imaginary = (maps @ both.transpose(2, 3)).float().sum(dim=1).permute(2, 1, 0).chunk(2)
    return torch.fft.irfft(torch.complex(real, imaginary), BEARINGS)


class _Rows(torch.autograd.Function):
    """`index_select`, with its gradient added up in float32: a cell gets hundreds of terms."""

    @staticmethod
    def forward(ctx: torch.autograd.function.FunctionCtx, table: Tensor, index: Tensor) -> Tensor:
        ctx.index, ctx.rows = index, len(table)  # type: ignore[attr-defined]
        return table.index_select(0, index)

    @staticmethod
    def backward(ctx: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        total = gradient.new_zeros(ctx.rows, gradient.shape[1], dtype=torch.float32)  # type: ignore[attr-defined]
        return total.index_add_(0, ctx.index, gradient.float()), None  # type: ignore[attr-defined]


@cache
def _fourier(device: torch.device) -> Tensor:
    angles = np.outer(np.arange(BEARINGS // 2 + 1), HEADINGS_RAD)
    rows = np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(-1, BEARINGS)
    with torch.inference_mode(False):
        return torch.tensor(rows, dtype=torch.float32, device=device)
