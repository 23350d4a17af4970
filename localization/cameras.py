"""Lenses, and cameras that stand over flat ground. See docs/coordinates.md.

Picture points are `uv`: shares of the width and the height, so they hold at any resolution.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from localization.arrays import Floats
from localization.frames import similarity
from localization.tags import SphereCrop

LEVEL_RAD = math.pi / 2
"""The tilt of a camera that looks at the horizon."""


@dataclass(frozen=True)
class Pinhole:
    focal: float
    """In picture widths."""
    aspect: float
    """Height over width."""

    @property
    def field_of_view_rad(self) -> float:
        return 2 * math.atan(0.5 / self.focal)

    def project(self, rays: Floats) -> Floats:
        """(..., 3) to uv. What lies behind the camera lands far outside the picture."""
        depth = np.maximum(rays[..., 2], 1e-6) / self.focal
        u, v = rays[..., 0] / depth, rays[..., 1] / (depth * self.aspect)
        return np.where(rays[..., 2:] > 0, np.stack([u + 0.5, v + 0.5], axis=-1), -1)

    def rays(self, uv: Floats) -> Floats:
        x, y = uv[..., 0] - 0.5, (uv[..., 1] - 0.5) * self.aspect
        return np.stack([x, y, np.full_like(x, self.focal)], axis=-1)


@dataclass(frozen=True)
class Equirectangular:
    crop: SphereCrop

    @property
    def field_of_view_rad(self) -> float:
        return self.crop.width_rad

    def project(self, rays: Floats) -> Floats:
        x, y, z = np.moveaxis(rays, -1, 0)
        u = np.arctan2(x, z) / self.crop.width_rad + 0.5
        v = (self.crop.top_rad + np.arctan2(y, np.hypot(x, z))) / self.crop.height_rad
        return np.stack([u, v], axis=-1)

    def rays(self, uv: Floats) -> Floats:
        right = (uv[..., 0] - 0.5) * self.crop.width_rad
        down = uv[..., 1] * self.crop.height_rad - self.crop.top_rad
        level = np.cos(down)
        return np.stack([level * np.sin(right), np.sin(down), level * np.cos(right)], axis=-1)


Lens = Pinhole | Equirectangular


@dataclass(frozen=True)
class Camera:
    lens: Lens
    height_m: float
    tilt_rad: float
    """0 looks straight down, with the picture's top edge towards the heading."""
    x_m: float = 0.0
    y_m: float = 0.0
    heading_rad: float = 0.0
    bank_rad: float = 0.0
    """About the level line that points along the heading."""

    @property
    def xy_m(self) -> Floats:
        return np.array([self.x_m, self.y_m])

    def at(self, xy_m: Floats, heading_rad: float) -> "Camera":
        return replace(self, x_m=float(xy_m[0]), y_m=float(xy_m[1]), heading_rad=heading_rad)

    @cached_property
    def rotation(self) -> Floats:
        """Columns are the camera's right, down and forward in the ground frame, whose z is down."""
        cos, sin = math.cos(self.tilt_rad), math.sin(self.tilt_rad)
        tilt = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
        cos, sin = math.cos(self.bank_rad), math.sin(self.bank_rad)
        bank = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
        return similarity(angle_rad=self.heading_rad) @ bank @ tilt

    def uv_of(self, ground_m: ArrayLike) -> Floats:
        """Where (..., 2) points on the ground appear."""
        level = (np.asarray(ground_m) - self.xy_m) @ self.rotation[:2]
        return self.lens.project(level + self.height_m * self.rotation[2])

    def ground_of(self, uv: ArrayLike, reach_m: float = math.inf) -> Floats:
        """Where rays meet the ground. Those that go further than `reach_m` stop there."""
        rays = self.lens.rays(np.asarray(uv, dtype=float)) @ self.rotation.T
        least = np.hypot(rays[..., 0], rays[..., 1]) * max(self.height_m / reach_m, 1e-4)
        return (
            self.xy_m + self.height_m * rays[..., :2] / np.maximum(rays[..., 2], least)[..., None]
        )

    @property
    def reach_m(self) -> float:
        """How far out the ground is still seen steeply enough to be matched."""
        steep = self.tilt_rad < math.radians(55) or isinstance(self.lens, Equirectangular)
        return self.height_m * (2.5 if steep else 2.5 + 6 * (self.tilt_rad - math.radians(55)))

    def footprint(self, reach_m: float | None = None, steps: int = 9) -> Floats:
        """The outline of the ground in view, as (points, 2)."""
        along = np.linspace(0, 1, steps)[:-1]
        zero, one = np.zeros_like(along), np.ones_like(along)
        edge = np.hstack([[along, zero], [one, along], [1 - along, one], [zero, 1 - along]]).T
        return self.ground_of(edge, reach_m or self.reach_m)
