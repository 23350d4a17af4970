"""Starts the student as a cut-down teacher, which saves it most of the steps.

Its tokens are the teacher's along their main axes. Each block keeps the teacher's busiest heads
and units, and its outputs are fitted by least squares to make up for the rest.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.distilling.student import Student, walk
from inference.trunk import HEAD_WIDTH, Block, Trunk

_RIDGE = 1e-3


@torch.no_grad()
def slice_into(student: Student, teacher: Trunk, frozen_blocks: int | None, rgb: Tensor) -> None:
    """`rgb` is a batch of typical pictures."""
    walked = (walk(teacher, each)[0] for each in rgb.split(1))
    states = [torch.cat(depth) for depth in zip(*walked, strict=True)]
    units = (functional.normalize(each, dim=2).flatten(0, 1) for each in states)
    spread = torch.stack([each.T @ each for each in units]).sum(0)
    axes = torch.linalg.eigh(spread)[1][:, -student.cls.shape[2] :]
    assert student.patches.bias is not None and teacher.patches.bias is not None
    student.patches.weight.copy_(torch.einsum("wcyx,wa->acyx", teacher.patches.weight, axes))
    student.patches.bias.copy_(teacher.patches.bias @ axes)
    student.cls.copy_(teacher.cls @ axes)
    student.positions.copy_(teacher.positions @ axes)
    for each in student.mixing.parameters():
        each.zero_()
    tokens, ends = student.embed(rgb), [*student.sources[1:], len(teacher.blocks)]
    for block, start, end in zip(student.blocks, student.sources, ends, strict=True):
        source = teacher.blocks[start]
        assert isinstance(block, Block) and isinstance(source, Block)
        before, attended = states[start], source.attend(states[start])[0]
        between = before + source.scale1 * source.merge(attended)
        busy = _busy(attended, source.merge, source.scale1).view(-1, HEAD_WIDTH).sum(1)
        heads = busy.topk(axes.shape[1] // HEAD_WIDTH).indices
        channels = torch.arange(len(axes), device=axes.device).view(-1, HEAD_WIDTH)[heads].flatten()
        student.channels.append(channels)
        for name in ("query", "key", "value"):
            wanted = getattr(source, name)(source.norm1(before))[..., channels]
            _fit(getattr(block, name), block.norm1(tokens), wanted)
        tokens = tokens + _fit_step(
            block.merge, block.scale1, block.attend(tokens)[0], between @ axes - tokens
        )
        kept = _busy(source.expand(between), source.fc2, source.scale2).topk(block.fc1.out_features)
        _fit(block.fc1, block.norm2(tokens), source.fc1(source.norm2(between))[..., kept.indices])
        tokens = tokens + _fit_step(
            block.fc2, block.scale2, block.expand(tokens), states[end] @ axes - tokens
        )
    normed, targets = student.norm(tokens), [teacher.norm(states[-1])]
    if frozen_blocks is not None:
        early = teacher.early_of(states, frozen_blocks)
        targets += [early[:, 1:], early[:, :1]]
    for out, target in zip(student.outs, targets, strict=True):
        assert isinstance(out, nn.Linear)
        _fit(out, normed[:, : target.shape[1]], target)


def _busy(inputs: Tensor, layer: nn.Linear, scale: Tensor) -> Tensor:
    """How much each input adds to the variance of the layer's output."""
    return inputs.flatten(0, 1).var(0) * (layer.weight * scale[:, None]).square().sum(0)


def _fit_step(layer: nn.Linear, scale: Tensor, inputs: Tensor, wanted: Tensor) -> Tensor:
    """The steps are tiny at first and large later. `scale` takes that, so one rate suits all."""
    scale.fill_(wanted.std().clamp(min=1e-6))
    _fit(layer, inputs, wanted / scale)
    return scale * layer(inputs)


def _fit(layer: nn.Linear, inputs: Tensor, wanted: Tensor) -> None:
    x, y = inputs.flatten(0, 1), wanted.flatten(0, 1)
    x_mean, y_mean = x.mean(0), y.mean(0)
    x, y = x - x_mean, y - y_mean
    spread = (x.T @ x).double()
    spread.diagonal().add_(_RIDGE * spread.diagonal().mean() + 1e-9)
    layer.weight.copy_(torch.linalg.solve(spread, (x.T @ y).double()).T)
    layer.bias.copy_(y_mean - layer.weight @ x_mean)
