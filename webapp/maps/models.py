import uuid
from pathlib import Path

import rasterio
from django.db import models

from localization.frames import MapFrame
from localization.maps import OverheadMap
from webapp.limits import NAME_CHARS
from webapp.projects.models import Project


class Map(models.Model):
    """An imported raster: a COG in the pixel grid of the user's file."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=NAME_CHARS)
    sha256 = models.CharField(max_length=64)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    affine = models.JSONField(null=True)
    crs_wkt = models.TextField(blank=True)
    given_metres_per_pixel = models.FloatField(null=True)
    # What pages need of the frame. It takes pyproj too long to work out on each request.
    geometry = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return self.project.folder / "maps" / self.key.hex

    @property
    def path(self) -> Path:
        return self.folder / "map.tif"

    @property
    def frame(self) -> MapFrame:
        affine = tuple(self.affine) if self.affine else None
        return MapFrame(
            self.width, self.height, affine, self.crs_wkt or None, self.given_metres_per_pixel
        )

    def open(self) -> OverheadMap:
        # Not open_map, which would check the georeference again for every tile.
        return OverheadMap(self.path, rasterio.open(self.path), self.frame)


class MapUpload(models.Model):
    """A map file on its way in, chunk by chunk."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="map_uploads")
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=NAME_CHARS)
    # GDAL knows MBTiles by its suffix. No other part of the user's name becomes a path.
    suffix = models.CharField(max_length=16)
    size = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return self.project.folder / "uploads" / self.key.hex

    @property
    def path(self) -> Path:
        return self.folder / f"upload{self.suffix}"

    @property
    def received(self) -> int:
        return self.path.stat().st_size
