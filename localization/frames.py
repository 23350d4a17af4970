"""The map's frames and every conversion between them. See docs/coordinates.md."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pyproj import Geod, Transformer

from localization.arrays import Floats

_GEOD = Geod(ellps="WGS84")


def forward_of(angle_rad: float) -> Floats:
    """The unit vector of an angle clockwise from up, where y runs down."""
    return np.array([math.sin(angle_rad), -math.cos(angle_rad)])


def angle_of(vector: Floats) -> float:
    """The inverse of `forward_of`, in [0, 2π)."""
    # A tiny negative angle rounds up to 2π itself, hence the second modulo.
    return math.atan2(vector[0], -vector[1]) % math.tau % math.tau


def angle_between(a_rad: float, b_rad: float) -> float:
    return abs((a_rad - b_rad + math.pi) % math.tau - math.pi)


def turn(angle_rad: float) -> Floats:
    """The 2×2 clockwise rotation, where y runs down."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return np.array([[cos, -sin], [sin, cos]])


def transform(matrix: Floats, points: ArrayLike) -> Floats:
    """Apply a 3×3 homography to (..., 2) points."""
    mapped = np.asarray(points, dtype=float) @ matrix[:, :2].T + matrix[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def similarity(scale: float = 1, angle_rad: float = 0, shift: ArrayLike = (0, 0)) -> Floats:
    """The 3×3 matrix that scales, turns clockwise and then shifts."""
    matrix = np.eye(3)
    matrix[:2, :2] = scale * turn(angle_rad)
    matrix[:2, 2] = shift
    return matrix


def corners(x0: float, y0: float, x1: float, y1: float) -> Floats:
    """A box's corners as (4, 2), clockwise from the top left."""
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], dtype=float)


@lru_cache(64)
def _transformer(source: Any, target: Any) -> Transformer:
    """Finding the way between two datums takes up to a tenth of a second."""
    return Transformer.from_crs(source, target, always_xy=True)


@dataclass(frozen=True)
class PixelPose:
    x: float
    y: float
    theta: float


@dataclass(frozen=True)
class MapFrame:
    """Ties a raster's pixels to the ground frame and, with a georeference, to the globe.

    The ground frame is in metres, with square units and never mirrored, whatever the raster is.
    """

    width: int
    height: int
    affine: tuple[float, ...] | None = None
    crs_wkt: str | None = None
    given_metres_per_pixel: float | None = None

    @cached_property
    def _to_wgs84(self) -> Transformer:
        return _transformer(self.crs_wkt, "EPSG:4326")

    @cached_property
    def crs_from_pixel(self) -> Floats:
        return np.vstack([np.reshape(self.affine or (), (2, 3)), [0, 0, 1]])

    def to_crs(self, xy_px: ArrayLike, crs: Any) -> Floats:
        """(..., 2) pixels in any CRS that pyproj knows, easting or longitude first."""
        x, y = np.moveaxis(transform(self.crs_from_pixel, xy_px), -1, 0)
        return np.stack(_transformer(self.crs_wkt, crs).transform(x, y), -1)

    def bearings_deg(self, xy_px: Floats, thetas: Floats) -> Floats:
        """`bearing_deg` for (poses, 2) pixels at once."""
        ahead_px = xy_px + np.column_stack([np.sin(thetas), -np.cos(thetas)])
        here, ahead = self.to_crs([xy_px, ahead_px], "EPSG:4326")
        return np.asarray(_GEOD.inv(*here.T, *ahead.T)[0]) % 360

    def to_lon_lat(self, x: float, y: float) -> tuple[float, float]:
        lon, lat = self._to_wgs84.transform(*transform(self.crs_from_pixel, (x, y)))
        return lon, lat

    def from_lon_lat(self, lon: float | Floats, lat: float | Floats) -> Floats:
        """(..., 2) pixels; not finite where the map's CRS cannot express the place."""
        # Maps in degrees may count longitude past 180.
        centre_lon = self.to_lon_lat(self.width / 2, self.height / 2)[0]
        lon = lon + 360 * np.round((centre_lon - lon) / 360)
        in_crs = np.stack(self._to_wgs84.transform(lon, lat, direction="INVERSE"), axis=-1)
        with np.errstate(invalid="ignore"):
            return transform(np.linalg.inv(self.crs_from_pixel), in_crs)

    def ground_of(self, lon: float | Floats, lat: float | Floats) -> Floats:
        """A place that the map's CRS cannot express is simply far away."""
        xy_px = np.nan_to_num(self.from_lon_lat(lon, lat), nan=1e9).clip(-1e9, 1e9)
        return transform(self.ground_from_pixel, xy_px)

    def _east_south_per_pixel(self, x: float, y: float) -> Floats:
        """Columns are the metres covered by one step in x, and in y."""
        here = self.to_lon_lat(x, y)
        steps = (_GEOD.inv(*here, *self.to_lon_lat(*to)) for to in ((x + 1, y), (x, y + 1)))
        return np.column_stack([m * forward_of(math.radians(deg)) for deg, _, m in steps])

    @cached_property
    def ground_from_pixel(self) -> Floats:
        """3×3. The ground's x axis is the raster's, and the raster's bounds start at (0, 0)."""
        matrix = np.eye(3)
        if self.given_metres_per_pixel is not None:
            matrix[:2, :2] *= self.given_metres_per_pixel
        else:
            steps_m = self._east_south_per_pixel(self.width / 2, self.height / 2)
            matrix[:2, :2] = turn(-math.atan2(steps_m[1, 0], steps_m[0, 0])) @ steps_m
        matrix[:2, 2] = -transform(matrix, corners(0, 0, self.width, self.height)).min(axis=0)
        return matrix

    @cached_property
    def pixel_from_ground(self) -> Floats:
        return np.linalg.inv(self.ground_from_pixel)

    @property
    def metres_per_pixel(self) -> tuple[float, float]:
        x_m, y_m = np.linalg.norm(self.ground_from_pixel[:2, :2], axis=0)
        return float(x_m), float(y_m)

    @property
    def size_m(self) -> Floats:
        """The (x, y) extent of the raster's bounds in the ground frame."""
        return transform(self.ground_from_pixel, corners(0, 0, self.width, self.height)).max(0)

    def ground_heading(self, bearing_deg: float, xy_px: Floats) -> float:
        """A bearing from true north at a place, as a heading in the ground frame."""
        steps_m = self._east_south_per_pixel(*xy_px)
        step_px = np.linalg.solve(steps_m, forward_of(math.radians(bearing_deg)))
        return angle_of(self.ground_from_pixel[:2, :2] @ step_px)

    def bearing_deg(self, xy_px: Floats, theta: float) -> float:
        """A direction in the raster at a place, as a bearing from true north."""
        return math.degrees(angle_of(self._east_south_per_pixel(*xy_px) @ forward_of(theta)))

    def carry(self, pose: PixelPose, source: "MapFrame") -> PixelPose | None:
        """A pose on another map, in this one's pixels. None where no georeference ties them."""
        if self.crs_wkt is None or source.crs_wkt is None:
            return None
        xy_px = self.from_lon_lat(*source.to_lon_lat(pose.x, pose.y))
        if not np.isfinite(xy_px).all():
            return None
        bearing_deg = source.bearing_deg(np.array([pose.x, pose.y]), pose.theta)
        xy_m = transform(self.ground_from_pixel, xy_px)
        return self.pixel_pose(xy_m, self.ground_heading(bearing_deg, xy_px))

    def regridded(self, ground_from_new: Floats, width: int, height: int) -> "MapFrame":
        """The frame of a raster with square pixels that is cut from this one's ground frame."""
        if self.crs_wkt is None:
            return MapFrame(width, height, given_metres_per_pixel=float(ground_from_new[0, 0]))
        affine = self.crs_from_pixel @ self.pixel_from_ground @ ground_from_new
        return MapFrame(width, height, tuple(affine[:2].ravel().tolist()), self.crs_wkt)

    def fingerprint(self, sha256s: Iterable[str]) -> str:
        """Names the index of a map that consists of the files with these sums."""
        content = self.ground_from_pixel.round(9).tobytes() + "".join(sha256s).encode()
        return hashlib.sha256(content).hexdigest()[:32]

    def ground_pose(self, pose: PixelPose) -> tuple[Floats, float]:
        heading_rad = angle_of(self.ground_from_pixel[:2, :2] @ forward_of(pose.theta))
        return transform(self.ground_from_pixel, (pose.x, pose.y)), heading_rad

    def pixel_pose(self, xy_m: Floats, heading_rad: float) -> PixelPose:
        x, y = transform(self.pixel_from_ground, xy_m)
        theta = angle_of(self.pixel_from_ground[:2, :2] @ forward_of(heading_rad))
        return PixelPose(float(x), float(y), theta)
