"""Draws the photos of a step, and runs the network on them and on the map around them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.numpy import load_file
from torch import Tensor

from inference.ciper.network import Ciper
from inference.training.caching import Sample
from localization.arrays import Floats
from localization.encoding import TOKEN_PX
from localization.ground.learned import TILE_M
from localization.levels import Box
from localization.tiles import MARGIN, Arrays

_GROUP_PHOTOS = 16
# A photo nearer than this to where the window cuts the map off sees too much that is missing.
_EDGE_M = 25.0
_WITHOUT_PRIOR = 0.5


@dataclass(frozen=True)
class Group:
    """Photos that share a window of one map, and so the cost of encoding it."""

    window: Box
    samples: list[Sample]

    @property
    def corner_m(self) -> Floats:
        return np.array([self.window.x0, self.window.y0]) * TILE_M


@dataclass(frozen=True)
class Encoded:
    dense: list[Tensor]
    descriptors: Tensor
    digests: Tensor


def groups_of(samples: Sequence[Sample]) -> list[Group]:
    """Each photo once, in its own window."""
    members = defaultdict(list)
    for sample in samples:
        members[sample.map_folder, sample.window].append(sample)
    return [Group(window, own) for (_, window), own in members.items()]


class Drawer:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self._xy = np.array([each.example.truth.xy_m for each in samples]) / TILE_M
        self._on_map: dict[Path, list[int]] = defaultdict(list)
        for index, sample in enumerate(samples):
            self._on_map[sample.map_folder].append(index)

    def draw(self, rng: Generator, count: int, weights: Floats) -> Iterator[Group]:
        left = weights.astype(float)
        while count > 0 and left.any():
            first = rng.choice(len(left), p=left / left.sum())
            left[first] = 0
            others = self._inside(self._samples[first])
            others = others[left[others] > 0]
            order = np.argsort(rng.exponential(size=len(others)) / left[others])
            chosen = [first, *others[order[: min(count, _GROUP_PHOTOS) - 1]]]
            left[chosen], count = 0, count - len(chosen)
            yield Group(self._samples[first].window, [self._samples[index] for index in chosen])

    def _inside(self, first: Sample) -> np.ndarray:
        window, whole, edge = first.window, first.map_tiles, _EDGE_M / TILE_M
        low = [window.x0 + edge * (window.x0 > 0), window.y0 + edge * (window.y0 > 0)]
        high = [
            window.x1 - edge * (window.x1 < whole.x1),
            window.y1 - edge * (window.y1 < whole.y1),
        ]
        same = np.array(self._on_map[first.map_folder])
        return same[((self._xy[same] >= low) & (self._xy[same] < high)).all(axis=1)]


def encode_photos(
    network: Ciper, samples: Sequence[Sample], adapters: Tensor, rng: Generator | None
) -> Encoded:
    """With `rng`, photos are mirrored and lose their priors at random."""
    alike = defaultdict(list)
    for index, sample in enumerate(samples):
        arrays = load_file(sample.path)
        del arrays["gist"]
        arrays["prior"] = prior_of(sample, rng, 0, sample.prior.frame.size_m)
        alike[arrays["rgb"].shape, arrays["rays_uv"].shape].append((index, arrays))
    results: dict[int, tuple[Tensor, ...]] = {}
    for members in alike.values():
        indices = [index for index, _ in members]
        inputs = _stacked([each for _, each in members], adapters.device)
        if mirrored := bool(rng and rng.random() < 0.5):
            # The fan is symmetric, so its picture points stay as they are.
            inputs |= {name: inputs[name].flip(2) for name in ("solids", "ground_rgb")}
            inputs |= _moved(inputs, mirrored, 0)
        dense, *whole = network.photo(**inputs, adapter=adapters[indices])
        own = zip(dense.flip(2) if mirrored else dense, *whole, strict=True)
        results.update(zip(indices, own, strict=True))
    fans, descriptors, digests = zip(*(results[index] for index in sorted(results)), strict=True)
    return Encoded(list(fans), torch.stack(descriptors), torch.stack(digests))


def encode_window(network: Ciper, group: Group, rng: Generator | None) -> Encoded:
    """Its one dense grid is (rows, columns, channels), and 0 where the map has no imagery."""
    device, window = network.photo_side.rings.device, group.window
    inputs = _stacked([load_file(group.samples[0].tile_path(at)) for at in window.tiles(1)], device)
    mirrored, turns = (rng.random() < 0.5, int(rng.integers(4))) if rng else (False, 0)
    dense, descriptors, digests = network.tile(**_moved(inputs, mirrored, turns))
    dense = dense.rot90(-turns, (1, 2))[:, 2 * MARGIN : -2 * MARGIN, 2 * MARGIN : -2 * MARGIN]
    valid = inputs["valid"].repeat_interleave(2, 1).repeat_interleave(2, 2)
    dense = (dense.flip(2) if mirrored else dense) * valid[..., None]
    rows = dense.unflatten(0, (window.height, window.width)).transpose(1, 2)
    return Encoded([rows.flatten(2, 3).flatten(0, 1)], descriptors, digests)


def prior_of(
    sample: Sample, rng: Generator | None, corner_m: Floats | float, size_m: Floats | float
) -> Floats:
    hidden = sample.example.hides_prior or (rng is not None and rng.random() < _WITHOUT_PRIOR)
    return sample.prior.vector(corner_m, size_m) * (not hidden)


def _stacked(items: list[Arrays], device: torch.device) -> dict[str, Tensor]:
    stacks = {
        name: torch.from_numpy(np.stack([each[name] for each in items])).to(device)
        for name in items[0]
    }
    return stacks | {"early": stacks["early"].float()}


def _moved(inputs: dict[str, Tensor], mirrored: bool, turns: int) -> dict[str, Tensor]:
    """Cached tokens are only laid out anew, which is near enough to encoding the moved picture."""
    rgb, early = inputs["rgb"], inputs["early"]
    grid = early[:, 2:].unflatten(1, (rgb.shape[1] // TOKEN_PX, -1))
    rgb, grid = ((each.flip(2) if mirrored else each).rot90(turns, (1, 2)) for each in (rgb, grid))
    return {"rgb": rgb, "early": torch.cat([early[:, :2], grid.flatten(1, 2)], dim=1)}
