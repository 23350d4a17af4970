import uuid
from functools import lru_cache
from pathlib import Path

import numpy as np
import rasterio
from django.db import models
from django.http import Http404

from localization.frames import MapFrame, PixelPose
from localization.maps import OverheadMap
from webapp import direct, storage
from webapp.limits import NAME_CHARS
from webapp.projects.models import Deletable, Project

IMAGERY, ROAD_MAP = LAYERS = ("imagery", "road_map")
# A frame keeps what it has worked out with pyproj, which is too slow to repeat on each request.
_frame = lru_cache(64)(MapFrame)


@lru_cache(64)
def _north_rad(frame: MapFrame) -> float:
    return frame.ground_heading(0, np.array([frame.width, frame.height]) / 2)


class Map(Deletable):
    """A version of the map: imagery, a road map or both, as tiled GeoTIFFs in one pixel grid.

    The grid is that of the user's imagery, if there is any. The row outlasts the files, because
    decisions are in its pixels.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="maps")
    version = models.PositiveIntegerField(default=1)
    is_current = models.BooleanField(default=True)
    # False for a plain image that awaits its scale. Its pixels count as metres meanwhile.
    is_scaled = models.BooleanField(default=True)
    key = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=NAME_CHARS)
    sha256 = models.CharField(max_length=64)
    # The hash of the first file in this grid, if its georeference or its layers have changed.
    first_sha256 = models.CharField(max_length=64, blank=True)
    # Without imagery, `path` is the road map.
    has_imagery = models.BooleanField(default=True)
    # Of a road map that lies beside imagery, or empty.
    road_map_sha256 = models.CharField(max_length=64, blank=True, default="")
    # What the road map is drawn from, and is kept to draw it in another grid: `name` and `credit`.
    road_source = models.JSONField(default=dict)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()
    affine = models.JSONField(null=True)
    crs_wkt = models.TextField(blank=True)
    given_metres_per_pixel = models.FloatField(null=True)
    # What pages need of the frame.
    geometry = models.JSONField()
    imagery_date = models.DateField(null=True)
    report = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "version"], name="map_version_once"),
            models.UniqueConstraint(
                fields=["project"], condition=models.Q(is_current=True), name="one_current_map"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name} (version {self.version})"

    @property
    def folder(self) -> Path:
        return self.project.folder / "maps" / self.key.hex

    @property
    def path(self) -> Path:
        return self.folder / "map.tif"

    @property
    def road_map_path(self) -> Path:
        return self.folder / "roads.tif" if self.has_imagery else self.path

    @property
    def road_source_path(self) -> Path:
        return self.folder / "roads.source"

    @property
    def has_road_map(self) -> bool:
        return not self.has_imagery or bool(self.road_map_sha256)

    @property
    def layers(self) -> dict[str, Path]:
        """Each file by its kind, the lower first."""
        imagery = {IMAGERY: self.path} if self.has_imagery else {}
        return imagery | ({ROAD_MAP: self.road_map_path} if self.has_road_map else {})

    @property
    def file_names(self) -> tuple[str, ...]:
        source = [self.road_source_path] if self.road_source else []
        return tuple(path.name for path in (*self.layers.values(), *source))

    @property
    def frame(self) -> MapFrame:
        affine = tuple(self.affine) if self.affine else None
        return _frame(
            self.width, self.height, affine, self.crs_wkt or None, self.given_metres_per_pixel
        )

    @property
    def north_rad(self) -> float:
        """True north at the map's middle, as a heading in the ground frame."""
        return _north_rad(self.frame)

    def path_of(self, layer: str | None) -> Path:
        """None is the lower one."""
        if layer not in (None, *self.layers):
            raise Http404
        return self.layers[layer] if layer else self.path

    def open(self, layer: str | None = None) -> OverheadMap:
        path = self.path_of(layer)
        # Not open_map, which would check the georeference again for every tile.
        return OverheadMap(path, rasterio.open(storage.local(path)), self.frame)

    def shows_the_same_as(self, other: Map) -> bool:
        return bool({self.first_sha256, self.sha256} & {other.first_sha256, other.sha256} - {""})

    def carry(self, pose: PixelPose, source: Map) -> PixelPose | None:
        """A pose on another version, in this one's pixels. None where nothing ties the two."""
        if self.shows_the_same_as(source):
            return pose
        return self.frame.carry(pose, source.frame)


def current_map(project: Project) -> Map | None:
    current = "WHERE project_id = %s AND is_current AND deletion_id IS NULL"
    if overhead := direct.first(Map, current, project.pk):
        overhead.project = project
    return overhead


class AssetLayer(Deletable):
    project = models.ForeignKey(Project, models.CASCADE, related_name="asset_layers")
    name = models.CharField(max_length=NAME_CHARS)
    # Each has a `label` and a GeoJSON `geometry` in longitude and latitude.
    features = models.JSONField()
    count = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.name
