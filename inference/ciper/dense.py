"""The dense head: features around the camera and on the map, whose products score a pose."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from inference.ciper.streams import DETAIL, layer, levelled, zeroed
from localization.ground.fans import BEARINGS, RINGS, ranges_m
from localization.ground.scenes import ADAPTER_WIDTH

CHANNELS = 16
_WIDTH = ADAPTER_WIDTH // 2
_SOLIDS = 3


class _Residual(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.spread = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation)
        self.mix = nn.Conv2d(_WIDTH, _WIDTH, 1)

    def forward(self, grid: Tensor) -> Tensor:
        return grid + self.mix(self.spread(grid).relu())


def _reduced(width: int, to: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, to))


def _sampled(grid: Tensor, uv: Tensor) -> tuple[Tensor, Tensor]:
    """Values at picture points, and 1 where the point is in the picture."""
    seen = ((uv >= 0) & (uv <= 1)).all(dim=3)[:, None].float()
    values = functional.grid_sample(grid.float(), 2 * uv - 1, "bilinear", "border", False)
    return values * seen, seen


class PhotoSide(nn.Module):
    log_ranges: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = _reduced(width, _WIDTH)
        self.context = _Residual(1)
        self.placing = zeroed(nn.Conv2d(_WIDTH, 3, 1))
        self.ground = nn.Sequential(layer(4, 16, 4, 2, 1), layer(16, DETAIL, 4, 2, 1))
        self.gather = nn.Conv2d(2 * _WIDTH + DETAIL + 2, _WIDTH, 1)
        self.rings = nn.Parameter(torch.zeros(_WIDTH, RINGS, 1))
        self.body = nn.Sequential(_Residual(1), _Residual(2), _Residual(1))
        self.out = zeroed(nn.Conv2d(_WIDTH, CHANNELS, 1))
        self.register_buffer("log_ranges", torch.tensor(ranges_m()).float().log(), False)

    def forward(
        self,
        tokens: Tensor,
        solids: Tensor,
        rays_uv: Tensor,
        ground_uv: Tensor,
        ground_rgb: Tensor,
        adapter: Tensor,
    ) -> Tensor:
        """From (batch, rows, columns, width) and a fan, to (batch, rings, bearings, CHANNELS)."""
        grid = self.context(self.reduce(tokens).permute(0, 3, 1, 2))
        grid = torch.cat([grid.float(), solids.permute(0, 3, 1, 2)], dim=1)
        rays, in_view = _sampled(grid, rays_uv)
        below, seen = _sampled(grid[:, : _WIDTH + 1], ground_uv)
        shown = ground_rgb[..., 3:].permute(0, 3, 1, 2) / 255
        pixels = self.ground(torch.cat([levelled(ground_rgb[..., :3]) * shown, shown], dim=1))
        parts = [self._upright(rays, in_view), below, seen, pixels.float()]
        gain, shift = adapter[..., None, None].chunk(2, dim=1)
        fan = self.body((self.gather(torch.cat(parts, dim=1)) + self.rings) * (1 + gain) + shift)
        # A sum over the whole circle starts out as large as one over a narrow view.
        looked = in_view.amax(dim=2, keepdim=True)
        scale = looked / (looked.sum(dim=3, keepdim=True) * BEARINGS + 1).sqrt()
        return (self.out(fan) * scale).permute(0, 2, 3, 1)

    def _upright(self, rays: Tensor, in_view: Tensor) -> Tensor:
        """Lays each ray's features out along its bearing, around the distance of what it meets."""
        features, (_, thing, log_range) = rays[:, :_WIDTH], rays[:, _WIDTH:].unbind(1)
        further, sharper, heavier = self.placing(features).float().unbind(1)
        misses = (self.log_ranges - (log_range + further)[..., None]) * sharper.exp()[..., None]
        weight = (4 * thing - 2 + heavier).sigmoid() * in_view[:, 0]
        # Denormal numbers are slow.
        shares = (-12 * misses.square()).clamp(min=-16).exp() * weight[..., None]
        laid = features.permute(0, 3, 1, 2) @ shares.transpose(1, 2)
        return laid.permute(0, 2, 3, 1).float() / (1 + shares.sum(dim=1).transpose(1, 2))[:, None]


class MapSide(nn.Module):
    def __init__(self, width: int, detailed: bool) -> None:
        super().__init__()
        self.reduce = _reduced(width, 4 * DETAIL)
        self.gather = nn.Conv2d(DETAIL * (1 + detailed), _WIDTH, 1)
        self.body = nn.Sequential(_Residual(1), _Residual(2), _Residual(1))
        self.out = nn.Conv2d(_WIDTH, CHANNELS, 1)

    def forward(self, tokens: Tensor, detail: Tensor | None) -> Tensor:
        """From (batch, rows, columns, width), to (batch, 2 × rows, 2 × columns, CHANNELS)."""
        cells = functional.pixel_shuffle(self.reduce(tokens).permute(0, 3, 1, 2), 2)
        if detail is not None:
            cells = torch.cat([cells, detail], dim=1)
        return self.out(self.body(self.gather(cells))).permute(0, 2, 3, 1)
