"""All of CIPER's trained parts. They continue from the tokens of the trunk's frozen blocks.

The trunk itself stays as it is, since drone photos, references and the probes rest on it. The
blocks that are tuned are copies of its last ones.
"""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.ciper.attention import PoseAttention
from inference.ciper.dense import MapSide, PhotoSide
from inference.ciper.heads import PoseHead, RetrievalHead
from inference.ciper.streams import LocalStream
from inference.trunk import Trunk
from localization.encoding import TOKEN_PX

_PHOTO, _TILE = 0, 1
_DIGEST_SIDE = 7


@dataclass(frozen=True)
class Shape:
    frozen_blocks: int
    local_streams: bool
    pose_attention: bool


class Ciper(nn.Module):
    def __init__(self, trunk: Trunk, shape: Shape) -> None:
        super().__init__()
        self.width = width = trunk.cls.shape[2]
        self.shape, self.digest_rows = shape, 2 + _DIGEST_SIDE**2
        self.blocks = copy.deepcopy(trunk.blocks[shape.frozen_blocks :]).requires_grad_()
        self.streams = nn.ModuleList(LocalStream(width) for _ in range(2 * shape.local_streams))
        self.attention = PoseAttention(width, len(self.blocks)) if shape.pose_attention else None
        self.photo_side, self.map_side = PhotoSide(width), MapSide(width, shape.local_streams)
        self.retrieval, self.posing = RetrievalHead(width), PoseHead(width)

    def photo(
        self,
        rgb: Tensor,
        early: Tensor,
        solids: Tensor,
        rays_uv: Tensor,
        ground_uv: Tensor,
        ground_rgb: Tensor,
        prior: Tensor,
        adapter: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Its dense features, its descriptor, and its digest for `pose`."""
        grid, _, descriptor, digest = self._read(_PHOTO, rgb, early, prior)
        dense = self.photo_side(grid, solids, rays_uv, ground_uv, ground_rgb, adapter)
        return dense, descriptor, digest

    def tile(self, rgb: Tensor, early: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The same for a tile of the map. It takes no prior, so that it can be cached."""
        grid, detail, descriptor, digest = self._read(_TILE, rgb, early, None)
        return self.map_side(grid, detail), descriptor, digest

    def pose(self, photo: Tensor, tile: Tensor, prior: Tensor) -> Tensor:
        """From two digests, which pass through the tuned blocks together."""
        middle, cls = (photo[:, :2] + tile[:, :2]).unbind(1)
        together = torch.cat([cls[:, None], photo[:, 2:], tile[:, 2:]], dim=1)
        return self.posing(middle, self._tuned(together, prior)[:, 0])

    def _read(
        self, view: int, rgb: Tensor, early: Tensor, prior: Tensor | None
    ) -> tuple[Tensor, Tensor | None, Tensor, Tensor]:
        """`early` is as `Trunk.tapped` gives it."""
        sides = (rgb.shape[1] // TOKEN_PX, rgb.shape[2] // TOKEN_PX)
        patches, detail = early[:, 2:], None
        if self.streams:
            patches, detail = self.streams[view](rgb, patches)
        tokens = self._tuned(torch.cat([early[:, 1:2], patches], dim=1), prior)
        few = functional.interpolate(
            patches.unflatten(1, sides).permute(0, 3, 1, 2), (_DIGEST_SIDE,) * 2, mode="bilinear"
        )
        digest = torch.cat([early[:, :2], few.flatten(2).transpose(1, 2)], dim=1)
        return tokens[:, 1:].unflatten(1, sides), detail, self.retrieval(tokens[:, 0], view), digest

    def _tuned(self, tokens: Tensor, prior: Tensor | None) -> Tensor:
        gains = self.attention(prior) if self.attention and prior is not None else None
        for index, block in enumerate(self.blocks):
            tokens = block(tokens, gains[index] if gains else None)
        return tokens
