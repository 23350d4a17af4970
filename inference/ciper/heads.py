"""The heads that read whole pictures: one retrieves tiles, and one proposes a pose in a tile."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.ciper.streams import zeroed

_MOMENTUM = 0.05


def _perceptron(*widths: int) -> nn.Sequential:
    steps = (each for pair in pairwise(widths) for each in (nn.Linear(*pair), nn.GELU()))
    return nn.Sequential(nn.LayerNorm(widths[0]), *steps)


class RetrievalHead(nn.Module):
    centres: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = _perceptron(width, 2 * width // 3, width // 3)
        self.out = nn.Linear(width // 3, width // 6)
        self.register_buffer("centres", torch.zeros(2, width // 6))

    def forward(self, cls: Tensor, view: int) -> Tensor:
        """Unit vectors, each view about its own running mean. A batch's mean would fail on one."""
        embedded = self.out(self.layers(cls)).float()
        if self.training:
            self.centres[view].lerp_(embedded.detach().mean(dim=0), _MOMENTUM)
        return functional.normalize(embedded - self.centres[view], dim=1)


class PoseHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = _perceptron(2 * width, 4 * width // 3, 2 * width // 3)
        self.out = zeroed(nn.Linear(2 * width // 3, 4))

    def forward(self, middle: Tensor, last: Tensor) -> Tensor:
        """x and y in half tiles from the tile's centre, and the heading's cosine and sine."""
        return self.out(self.layers(torch.cat([middle, last], dim=1))).float()
