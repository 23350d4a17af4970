"""The four ways in which the student must follow its teacher, on one picture."""

import torch
from torch import Tensor
from torch.nn import functional

from inference.distilling.student import Trace

WEIGHTS = {"embeddings": 1.0, "gram": 1.0, "keys_values": 0.25, "pose_gradient": 0.1}
POSES = 4
# How far the tried poses are off, and the step of the slope: across, down, and turned.
_OFF, _STEP = torch.tensor([1.5, 1.5, 0.25]), torch.tensor([0.5, 0.5, 0.1])


def losses(own: Trace, wanted: Trace, rows: int, draws: Tensor) -> dict[str, Tensor]:
    """`rows` is in tokens, and `draws` is (POSES, 3) in −1..1."""
    grams = [_gram(each.middle) for each in (own, wanted)]
    slopes = [_pose_gradients(_gram(each.outputs[0]), rows, draws) for each in (own, wanted)]
    return {
        "embeddings": _apart(own.outputs, wanted.outputs),
        "gram": functional.mse_loss(grams[0], grams[1]) / grams[1].var().clamp(min=1e-6) / 4,
        "keys_values": _apart(own.keys_values, wanted.keys_values),
        "pose_gradient": (1 - functional.cosine_similarity(slopes[0], slopes[1])).mean(),
    }


def _apart(own: list[Tensor], wanted: list[Tensor]) -> Tensor:
    """The search takes off each picture's mean, so what is left of a token counts twice."""
    total = own[0].new_zeros(())
    for a, b in zip(own, wanted, strict=True):
        total = total + (a - b).square().mean() / b.square().mean()
        total = total + 1 - (_centred(a) * _centred(b)).sum(2).mean()
    return total / len(own)


def _centred(tokens: Tensor) -> Tensor:
    return functional.normalize(tokens - tokens.mean(1, keepdim=True), dim=2)


def _gram(tokens: Tensor) -> Tensor:
    """Between the patches, so that the two widths need not agree."""
    patches = _centred(tokens[:, 1:])[0]
    return patches @ patches.T


def _pose_gradients(gram: Tensor, rows: int, draws: Tensor) -> Tensor:
    """(poses, 3): how the picture's match with itself changes, where it lies a little off."""
    size = torch.tensor([len(gram) // rows, rows])
    points = torch.cartesian_prod(torch.arange(rows), torch.arange(len(gram) // rows)).flip(1)
    x, y = (points + 0.5 - size / 2).T[..., None]
    poses = (draws * _OFF)[:, None, None] + torch.stack([_STEP.diag(), -_STEP.diag()])
    across, down, turned = poses.view(-1, 3).T
    moved = [
        x * turned.cos() - y * turned.sin() + across,
        x * turned.sin() + y * turned.cos() + down,
    ]
    grid = (torch.stack(moved, dim=2) * 2 / size)[:, None].to(gram)
    likeness = functional.grid_sample(gram.view(len(gram), 1, rows, -1), grid, align_corners=False)
    ahead, behind = likeness.mean(0).view(len(draws), 2, 3).unbind(1)
    return ahead - behind
