"""The DINOv2 vision transformer that photos and maps share.

CIPER's parts join it in two places: `tapped` gives the tokens that they continue from, and every
block takes a gain for its keys and values.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from localization.encoding import TOKEN_PX

HEAD_WIDTH = 64
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Gains:
    """Pose-aware attention: K' = K + key ⊙ K and V' = V + value ⊙ V. Each is (batch, 1, width)."""

    key: Tensor
    value: Tensor


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.merge = nn.Linear(width, width)
        self.scale1 = nn.Parameter(torch.ones(width))
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)
        self.scale2 = nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor, gains: Gains | None = None) -> Tensor:
        return self.finish(tokens, self.attend(tokens, gains)[0])

    def finish(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = tokens + self.scale1 * self.merge(attended)
        return tokens + self.scale2 * self.fc2(self.expand(tokens))

    def expand(self, tokens: Tensor) -> Tensor:
        return functional.gelu(self.fc1(self.norm2(tokens)))

    def attend(self, tokens: Tensor, gains: Gains | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The heads' answers, and their keys and values."""
        normed = self.norm1(tokens)
        query, key, value = self.query(normed), self.key(normed), self.value(normed)
        if gains is not None:
            key, value = key + gains.key * key, value + gains.value * value
        heads = (
            each.unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2) for each in (query, key, value)
        )
        attended = functional.scaled_dot_product_attention(*heads)  # type: ignore[arg-type]
        return attended.transpose(1, 2).flatten(2), key, value


class Trunk(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, width: int = 384, depth: int = 12, trained_side: int = 37) -> None:
        super().__init__()
        self.trained_side = trained_side
        self.patches = nn.Conv2d(3, width, TOKEN_PX, stride=TOKEN_PX)
        self.cls = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(torch.zeros(1, 1 + trained_side**2, width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.norm = nn.LayerNorm(width, eps=1e-6)
        for name, values in (("mean", _IMAGENET_MEAN), ("std", _IMAGENET_STD)):
            self.register_buffer(name, 255 * torch.tensor(values, device="cpu"), persistent=False)

    def embed(self, rgb: Tensor) -> Tensor:
        """(batch, rows, columns, 3) in 0..255, to (batch, 1 + patches, width) with CLS first."""
        patches = self.patches(((rgb.float() - self.mean) / self.std).permute(0, 3, 1, 2))
        side = self.trained_side
        # Resizing each axis by a matrix is the same, and ONNX Runtime is 20 times as fast at it.
        identity = torch.eye(side, device=rgb.device)[None, None]
        down, across = (
            functional.interpolate(identity, (length, side), mode="bicubic")[0, 0]
            for length in patches.shape[2:]
        )
        grid = across @ (down @ self.positions[0, 1:].view(side, -1)).unflatten(1, (side, -1))
        cls = (self.cls + self.positions[:, :1]).expand(rgb.shape[0], -1, -1)
        return torch.cat([cls, patches.flatten(2).transpose(1, 2) + grid.flatten(0, 1)], dim=1)

    def tapped(self, rgb: Tensor, frozen_blocks: int) -> tuple[Tensor, Tensor]:
        """The tokens, and the early ones."""
        states = [self.embed(rgb)]
        for block in self.blocks:
            states.append(block(states[-1]))
        return self.norm(states[-1]), self.early_of(states, frozen_blocks)

    def early_of(self, states: list[Tensor], frozen_blocks: int) -> Tensor:
        """The tokens after the frozen blocks, behind the CLS from two thirds of the way up."""
        return torch.cat([states[2 * len(self.blocks) // 3][:, :1], states[frozen_blocks]], dim=1)

    def forward(self, rgb: Tensor) -> Tensor:
        tokens = self.embed(rgb)
        for block in self.blocks:
            tokens = block(tokens)
        return self.norm(tokens)


_PUBLISHED_NAMES = {
    "embeddings.cls_token": "cls",
    "embeddings.position_embeddings": "positions",
    "embeddings.patch_embeddings.projection": "patches",
    "encoder.layer": "blocks",
    "attention.attention.": "",
    "attention.output.dense": "merge",
    "layer_scale1.lambda1": "scale1",
    "layer_scale2.lambda1": "scale2",
    "mlp.": "",
    "layernorm": "norm",
}


def load_trunk(weights: Path) -> Trunk:
    """Load a published DINOv2 checkpoint; its tensors give the size."""
    state = {}
    for name, tensor in load_file(weights).items():
        for published, ours in _PUBLISHED_NAMES.items():
            name = name.replace(published, ours)
        state[name] = tensor.float()
    state.pop("embeddings.mask_token", None)
    _, positions, width = state["positions"].shape
    depth = sum(name.endswith(".scale1") for name in state)
    with torch.device("meta"):
        trunk = Trunk(width, depth, round((positions - 1) ** 0.5))
    trunk.load_state_dict(state, assign=True)
    return trunk.eval()
