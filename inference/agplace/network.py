"""The whole network: a query's descriptor, and the features from which each place's is read."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional

from inference.agplace.backbones import PICTURE_WIDTHS, PillarNet, ResNet
from inference.agplace.fusion import PICTURE_ROWS, SCAN_ROWS, Fusion, Sensed, Shape, gem
from localization.places.rosettes import CELL_PX, CHANNELS, SECTOR_PX, SECTORS

_MERGED = 64
# A sector with less of the picture in it than this is not seen.
_LEAST_SHARE = 0.1


class Overhead(nn.Module):
    """For one layer of the map. Places overlap, so all share one pass."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = ResNet()
        self.sides = nn.ModuleList(nn.Conv2d(width, _MERGED, 1) for width in PICTURE_WIDTHS)
        self.out = nn.Conv2d(_MERGED, CHANNELS, 3, padding=1)

    def forward(self, rgba: Tensor) -> Tensor:
        """(maps, rows, columns, channels) in cells: unit vectors, and 0 where there is no map."""
        stages = self.backbone(rgba[..., :3])
        merged = self.sides[2](stages[2])
        for stage in (1, 0):
            finer = functional.interpolate(merged, scale_factor=2.0, mode="bilinear")
            merged = finer + self.sides[stage](stages[stage])
        cells = self.out(merged.relu_()).float().permute(0, 2, 3, 1)
        middles = slice(CELL_PX // 2, None, CELL_PX)
        return functional.normalize(cells, dim=3) * rgba[:, middles, middles, 3:]


class Agplace(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.fusion = shape, Fusion(shape)
        self.backbone, self.pillars = ResNet(), PillarNet()
        self.imagery, self.road_map = Overhead(), Overhead()

    def take(self, resnet: Mapping[str, Tensor]) -> None:
        for owner in (self, self.imagery, self.road_map):
            owner.backbone.take(resnet)

    def look(self, band: Tensor) -> Sensed:
        """A band narrower than the circle is the middle of it."""
        stages, sectors = self.backbone(band[..., :3]), band.shape[2] // SECTOR_PX
        shares = band[..., 3].float().mean(1).unflatten(1, (sectors, SECTOR_PX)).mean(2, True)
        spare = ((SECTORS - sectors) // 2,) * 2
        pooled = [
            functional.pad(gem(each, rows, across), (0, 0, *spare))
            for each, rows, across in zip(stages, PICTURE_ROWS, (4, 2, 1), strict=True)
        ]
        seen = functional.pad((shares > _LEAST_SHARE).to(stages[2].dtype), (0, 0, *spare))
        return Sensed(pooled, functional.pad(stages[2], spare), seen)

    def feel(self, pillars: Tensor) -> Sensed:
        """A scan sees the sectors that have a return, or a neighbour with one."""
        stages = self.pillars(pillars)
        pooled = [
            gem(each, rows, each.shape[3] // SECTORS)
            for each, rows in zip(stages, SCAN_ROWS, strict=True)
        ]
        hit = pillars.float().amax((1, 3)).unflatten(1, (SECTORS, -1)).amax(2, True)
        seen = hit + hit.roll(1, 1) + hit.roll(-1, 1) > 0
        return Sensed(pooled, stages[2], seen.to(stages[2].dtype))

    def query(self, band: Tensor, pillars: Tensor) -> Tensor:
        return self.fusion(self.look(band), self.feel(pillars))[0]
