"""The local streams, which give each token the fine detail of its own pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from localization.encoding import TOKEN_PX

DETAIL = 32
_LOCAL = 128


def levelled(rgb: Tensor) -> Tensor:
    """(batch, rows, columns, 3) to channels first, with each picture's light taken out."""
    rgb = rgb.float()
    centred = rgb - rgb.mean((1, 2), keepdim=True)
    spread = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
    return (centred / (spread + 4)).permute(0, 3, 1, 2)


def layer(inputs: int, outputs: int, side: int, stride: int, padding: int = 0) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def zeroed(last: nn.Linear | nn.Conv2d) -> nn.Module:
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return last


class LocalStream(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fine = layer(3, DETAIL, TOKEN_PX // 2, TOKEN_PX // 2)
        self.coarse = nn.Sequential(
            layer(DETAIL, 2 * DETAIL, 4, 2, 1), nn.Conv2d(2 * DETAIL, _LOCAL, 1)
        )
        self.join = nn.Sequential(
            nn.Linear(width + _LOCAL, width // 3), nn.GELU(), zeroed(nn.Linear(width // 3, width))
        )

    def forward(self, rgb: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        """The patches' tokens with the stream added, and the detail at two cells to a token."""
        detail = self.fine(levelled(rgb))
        local = functional.normalize(self.coarse(detail).flatten(2).transpose(1, 2), dim=2)
        # A token's length is the square root of its width, and the two should weigh alike.
        both = [functional.layer_norm(patches, patches.shape[2:]), local * _LOCAL**0.5]
        return patches + self.join(torch.cat(both, dim=2)), detail
