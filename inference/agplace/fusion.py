"""AGPlace's two stages. They run on each sector with the same weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.agplace.backbones import PICTURE_WIDTHS, SCAN_WIDTHS, Round
from localization.places.rosettes import BAND_PX, CHANNELS, RINGS, VOXEL_RINGS

WIDTH = RINGS * CHANNELS
PICTURE_ROWS = (BAND_PX // 4, BAND_PX // 8, BAND_PX // 16)
SCAN_ROWS = (VOXEL_RINGS, VOXEL_RINGS // 2, VOXEL_RINGS // 4)
"""Each stage is pooled to so many rows in a sector: heights in a photo, distances in a scan."""
EULER_STEPS = 10
_STAGE_2_SHARE = 0.1


@dataclass(frozen=True)
class Shape:
    """The defaults are the published design. The rest is for ablations."""

    stage_1: bool = True
    stage_2: bool = True
    deepest_first: bool = True
    evolution: Literal["ode", "mlp", "attention"] = "ode"


@dataclass(frozen=True)
class Sensed:
    """One sensor's part, for a batch of queries."""

    pooled: list[Tensor]
    """Of each stage, as (queries, sectors, width)."""
    last: Tensor
    """The last feature map: (queries, channels, rows, sectors)."""
    seen: Tensor
    """(queries, sectors, 1): 0 where it saw nothing."""


def gem(features: Tensor, rows: int, across: int = 1) -> Tensor:
    """The cubic mean over parts of (batch, channels, ·, ·), as (batch, sectors, width)."""
    window = (features.shape[2] // rows, across)
    if window != (1, 1):
        cubes = functional.avg_pool2d(features * features * features, window)
        features = (cubes + 1e-6) ** (1 / 3)
    return features.permute(0, 3, 2, 1).flatten(2)


class Flow(nn.Linear):
    """dγ/dt = ReLU(Wγ + b) from t = 0 to 1, by Euler's method."""

    def __init__(self) -> None:
        super().__init__(WIDTH, WIDTH)

    def slope(self, state: Tensor) -> Tensor:
        return super().forward(state).relu_()

    def forward(self, state: Tensor) -> Tensor:
        for _ in range(EULER_STEPS):
            state = state.add(self.slope(state), alpha=1 / EULER_STEPS)
        return state


class _Mlp(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, state: Tensor) -> Tensor:
        return state + super().forward(state)


class _Attention(nn.Module):
    """Among the sectors."""

    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.MultiheadAttention(WIDTH, 4, batch_first=True)

    def forward(self, state: Tensor) -> Tensor:
        return state + self.heads(state, state, state, need_weights=False)[0]


def _projection(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, WIDTH))


class _Branch(nn.Module):
    """What one sensor gives to stage 1, and its stage 2."""

    def __init__(self, widths: Sequence[int], rows: Sequence[int]) -> None:
        super().__init__()
        self.into = nn.ModuleList(_projection(a * b) for a, b in zip(widths, rows, strict=True))
        self.back, self.out = nn.Linear(WIDTH, widths[-1]), _projection(widths[-1] * rows[-1])
        self.block = nn.Sequential(
            *(nn.Conv2d(widths[-1], 64, 1), nn.ReLU(inplace=True)),
            *(Round(64, 64), nn.ReLU(inplace=True), nn.Conv2d(64, widths[-1], 1)),
        )

    def momentum(self, sensed: Sensed, stage: int) -> Tensor:
        return self.into[stage](sensed.pooled[stage]) * sensed.seen

    def forward(self, sensed: Sensed, state: Tensor | None, refine: bool) -> Tensor:
        features = sensed.last
        if refine:
            if state is not None:
                features = features + self.back(state).transpose(1, 2)[:, :, None]
            features = (features + self.block(features)).relu_()
        return self.out(gem(features, features.shape[2])) * sensed.seen


class Fusion(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._shape = shape
        self.camera = _Branch(PICTURE_WIDTHS, PICTURE_ROWS)
        self.lidar = _Branch(SCAN_WIDTHS, SCAN_ROWS)
        evolution = {"ode": Flow, "mlp": _Mlp, "attention": _Attention}[shape.evolution]
        self.evolutions = nn.ModuleList(evolution() for _ in PICTURE_WIDTHS)
        # The flow only ever adds, and a descriptor needs both signs.
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, photo: Sensed, scan: Sensed) -> tuple[Tensor, Tensor, Tensor]:
        """The descriptor, and the photo's and the scan's own, each (queries, sectors, width)."""
        shape, state = self._shape, None
        stages = range(len(self.evolutions) * shape.stage_1)
        for stage in reversed(stages) if shape.deepest_first else stages:
            start = self.camera.momentum(photo, stage) + self.lidar.momentum(scan, stage)
            state = self.evolutions[stage](start if state is None else start + state)
        own = self.camera(photo, state, shape.stage_2), self.lidar(scan, state, shape.stage_2)
        if state is None:
            fused = own[0] + own[1]
        else:
            fused = self.out(state) * torch.maximum(photo.seen, scan.seen)
            fused = fused + shape.stage_2 * _STAGE_2_SHARE * (own[0] + own[1])
        return _bounded(fused), _bounded(own[0]), _bounded(own[1])


def _bounded(descriptor: Tensor) -> Tensor:
    """Near unit length, unless the network makes it short to say that it cannot tell."""
    descriptor = descriptor.float()
    return descriptor / (descriptor.square().sum((1, 2), keepdim=True) + WIDTH).sqrt()
