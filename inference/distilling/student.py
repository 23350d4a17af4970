"""The student: two convolutions, six slim blocks and three pose-aware ones."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.trunk import HEAD_WIDTH, Block, Trunk
from localization.encoding import TOKEN_PX

SLIM, POSE_AWARE = 6, 3


@dataclass(frozen=True)
class Trace:
    """What one pass shows of a trunk. Each is (pictures, 1 + patches, width)."""

    outputs: list[Tensor]
    middle: Tensor
    keys_values: list[Tensor]
    """Of the last blocks, which are the ones that take gains."""


class Student(Trunk):
    """Half as wide, so with half the heads and half the MLP. It answers in the teacher's width."""

    def __init__(self, teacher: Trunk, is_tapped: bool) -> None:
        """`is_tapped` is for a teacher with a trained network, which needs early tokens too."""
        full = teacher.cls.shape[2]
        width = max(1, full // HEAD_WIDTH // 2) * HEAD_WIDTH
        super().__init__(width, SLIM + POSE_AWARE, teacher.trained_side)
        self.mixing = nn.Conv2d(width, width, 3, padding=1)
        self.outs = nn.ModuleList(nn.Linear(width, full) for _ in range(3 if is_tapped else 1))
        self.sources = sources_in(len(teacher.blocks))
        """For each block, the teacher's that it stands for."""
        self.channels: list[Tensor] = []
        """For each block, the channels of the teacher's heads that it has kept."""

    def embed(self, rgb: Tensor) -> Tensor:
        tokens = super().embed(rgb)
        grid = tokens[:, 1:].unflatten(1, (rgb.shape[1] // TOKEN_PX, -1)).permute(0, 3, 1, 2)
        mixed = self.mixing(functional.gelu(grid)).flatten(2).transpose(1, 2)
        return tokens + functional.pad(mixed, (0, 0, 1, 0))

    def forward(self, rgb: Tensor) -> Tensor:
        return self.outs[0](super().forward(rgb))

    def tapped(self, rgb: Tensor, frozen_blocks: int) -> tuple[Tensor, Tensor]:
        tokens, early = self.answers(super().forward(rgb))
        return tokens, early

    def answers(self, normed: Tensor) -> list[Tensor]:
        if len(self.outs) == 1:
            return [self.outs[0](normed)]
        early = torch.cat([self.outs[2](normed[:, :1]), self.outs[1](normed)], dim=1)
        return [self.outs[0](normed), early]

    def trace(self, rgb: Tensor) -> Trace:
        states, keys_values = walk(self, rgb)
        last = [each for pair in keys_values[SLIM:] for each in pair]
        return Trace(self.answers(self.norm(states[-1])), states[SLIM], last)

    def expected(self, teacher: Trunk, frozen_blocks: int | None, rgb: Tensor) -> Trace:
        """The teacher's trace, cut to what this student can match."""
        states, keys_values = walk(teacher, rgb)
        outputs = [teacher.norm(states[-1])]
        if frozen_blocks is not None:
            outputs.append(teacher.early_of(states, frozen_blocks))
        kept = zip(self.sources[SLIM:], self.channels[SLIM:], strict=True)
        last = [each[..., channels] for at, channels in kept for each in keys_values[at]]
        return Trace(outputs, states[self.sources[SLIM]], last)


def sources_in(depth: int) -> list[int]:
    lower = max(1, depth - POSE_AWARE)
    last = (max(0, at) for at in range(depth - POSE_AWARE, depth))
    return [*(at * lower // SLIM for at in range(SLIM)), *last]


def walk(trunk: Trunk, rgb: Tensor) -> tuple[list[Tensor], list[list[Tensor]]]:
    """The tokens before the first block and after each, and each one's keys and values."""
    states, keys_values = [trunk.embed(rgb)], []
    for block in trunk.blocks:
        assert isinstance(block, Block)
        attended, *own = block.attend(states[-1])
        states.append(block.finish(states[-1], attended))
        keys_values.append(own)
    return states, keys_values
