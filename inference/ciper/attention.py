"""Pose-aware attention: what is known of a photo's place scales each block's keys and values."""

import torch
from torch import Tensor, nn

from inference.trunk import Gains
from localization.priors import PRIOR_WIDTH


class PoseAttention(nn.Module):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(PRIOR_WIDTH, PRIOR_WIDTH), nn.Linear(PRIOR_WIDTH, width)
        self.strengths = nn.Parameter(torch.zeros(blocks, 2))
        """λ and μ of each block."""

    def forward(self, prior: Tensor) -> list[Gains]:
        """A prior of zeros is no prior, and gives plain attention."""
        given = prior.abs().amax(dim=1, keepdim=True) > 0
        gate = (self.second(self.first(prior).tanh()) * given)[:, None]
        return [Gains(both[0] * gate, both[1] * gate) for both in self.strengths.unbind()]

    @torch.no_grad()
    def start_from(self, priors: Tensor, tokens: Tensor) -> None:
        """Ties the principal axes of a few posed photos' priors to those of their tokens."""
        count = min(PRIOR_WIDTH, len(priors))
        spreads, axes = torch.linalg.svd(priors - priors.mean(0), full_matrices=False)[1:]
        self.first.weight[:count] = (axes / (spreads[:, None] / len(priors) ** 0.5 + 0.1))[:count]
        self.first.bias.copy_(-self.first.weight @ priors.mean(0))
        axes = torch.linalg.svd(tokens - tokens.mean(0), full_matrices=False)[2]
        self.second.weight[:, :count] = axes[:count].T * (tokens.shape[1] / count) ** 0.5
        self.second.bias.zero_()
