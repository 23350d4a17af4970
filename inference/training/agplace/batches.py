"""Runs AGPlace on queries and on windows of the map. With a generator, they are varied."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from safetensors.numpy import load_file
from torch import Tensor

from inference.agplace.fusion import Sensed
from inference.agplace.network import Agplace
from inference.training.windows import Cached, Group
from localization.arrays import Pixels

# How often a window with both layers shows the imagery, the road map, or both.
_LAYER_SHARES = (0.6, 0.2, 0.2)
_WITHOUT_SHINE = 0.2


def sense(
    network: Agplace, samples: Sequence[Cached], mirrored: bool, rng: Generator | None
) -> tuple[Sensed, Sensed]:
    """The photos and the scans."""
    loaded, alike = [load_file(each.path) for each in samples], defaultdict(list)
    for index, each in enumerate(loaded):
        alike[each["band"].shape].append(index)
    pillars = _stacked(network, [each["pillars"] for each in loaded], mirrored)
    if rng:
        # Scanners differ in what they call intensity, and some files have none.
        pillars[torch.from_numpy(rng.random(len(pillars)) < _WITHOUT_SHINE), ..., -2:] = 0
    looks = [
        network.look(_tinted(_stacked(network, [loaded[at]["band"] for at in own], mirrored), rng))
        for own in alike.values()
    ]
    order = np.argsort(np.concatenate(list(alike.values()))).tolist()
    return joined(looks, lambda parts: torch.cat(parts)[order]), network.feel(pillars)


def joined(parts: Sequence[Sensed], join: Callable[[list[Tensor]], Tensor]) -> Sensed:
    pooled = [join(list(stage)) for stage in zip(*(each.pooled for each in parts), strict=True)]
    return Sensed(pooled, join([each.last for each in parts]), join([each.seen for each in parts]))


def survey(
    network: Agplace, group: Group[Cached], mirrored: bool, rng: Generator | None
) -> dict[str, Tensor]:
    """The window's (rows, columns, channels) for each layer, or with `rng` for some."""
    window, fields = group.window, {}
    tiles = [load_file(group.samples[0].tile_path(at)) for at in window.tiles(1)]
    names = sorted(tiles[0])
    if rng and len(names) > 1:
        names = (names[:1], names[1:], names)[rng.choice(3, p=_LAYER_SHARES)]
    for name in names:
        grid = _stacked(network, [tile[name] for tile in tiles], False)
        rgba = grid.unflatten(0, (window.height, -1)).transpose(1, 2).flatten(2, 3).flatten(0, 1)
        turns = int(rng.integers(4)) if rng else 0
        rgba = (rgba.flip(1) if mirrored else rgba).rot90(turns)[None].contiguous()
        field = getattr(network, name)(_tinted(rgba, rng if name == "imagery" else None))[0]
        fields[name] = field.rot90(-turns)
    return fields


def _stacked(network: Agplace, arrays: list[Pixels], mirrored: bool) -> Tensor:
    stack = torch.from_numpy(np.stack(arrays)).to(next(network.parameters()).device)
    return stack.flip(2) if mirrored else stack


def _tinted(rgba: Tensor, rng: Generator | None) -> Tensor:
    """Another exposure, saturation and colour cast for each picture."""
    if rng is None:
        return rgba
    count = len(rgba)
    saturation = rng.uniform(0.5, 1.3, (count, 1, 1))
    gains = rng.lognormal(0, 0.15, (count, 1, 1)) * rng.lognormal(0, 0.04, (count, 1, 3))
    mix = torch.tensor((saturation * np.eye(3) + (1 - saturation) / 3) * gains).float()
    rgb, valid = rgba[..., :3].float(), rgba[..., 3:]
    tinted = (rgb.flatten(1, 2) @ mix.to(rgb.device)).view_as(rgb).clamp(max=255)
    return torch.cat([torch.where(valid > 0, tinted, rgb), valid], dim=3)
