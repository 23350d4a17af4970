"""Lays a photo flat on the ground, as the map would show it."""

import math

import cv2
import numpy as np

from localization.arrays import Floats, Mask, Pixels
from localization.cameras import Camera
from localization.images import Patch
from localization.levels import Box


def in_view(
    camera: Camera, ground_m: Floats, reach_m: float, underfoot: bool = False
) -> tuple[Floats, Mask]:
    """The uv of (..., 2) ground points, and which of them the camera sees.

    With `underfoot`, the ground below the picture's bottom edge is taken to look like that edge.
    """
    uv = camera.uv_of(ground_m)
    u, v, x_m, y_m = uv[..., 0], uv[..., 1], ground_m[..., 0], ground_m[..., 1]
    near = (x_m - camera.x_m) ** 2 + (y_m - camera.y_m) ** 2 <= reach_m**2
    return uv, near & (u >= 0) & (u <= 1) & (v >= 0) & ((v <= 1) | underfoot)


def sample(grid: np.ndarray, uv: Floats) -> np.ndarray:
    """Bilinear values of a (rows, columns, channels) grid at (rows, columns, 2) picture points."""
    rows, columns = grid.shape[:2]
    x, y = (uv[..., axis].astype(np.float32) * n - 0.5 for axis, n in enumerate((columns, rows)))
    return cv2.remap(grid, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def view_size_m(camera: Camera) -> float:
    """The side of a square with the footprint's area."""
    outline = camera.footprint(steps=17) - camera.xy_m
    return math.sqrt(cv2.contourArea(outline.astype(np.float32)))


class Picture:
    """A photo at halving sizes, so that near and far ground are both sampled without aliasing."""

    def __init__(self, rgb: Pixels) -> None:
        self.rgb = rgb
        self._sizes = [rgb]
        while min(self._sizes[-1].shape[:2]) >= 32:
            larger = self._sizes[-1]
            half = (larger.shape[1] // 2, larger.shape[0] // 2)
            self._sizes.append(np.asarray(cv2.resize(larger, half, interpolation=cv2.INTER_AREA)))

    def at_most(self, long_side_px: int) -> Pixels:
        return next((rgb for rgb in self._sizes if max(rgb.shape) <= long_side_px), self._sizes[-1])

    def top_view(
        self,
        camera: Camera,
        metres_per_pixel: float,
        box: Box,
        reach_m: float | None = None,
        underfoot: bool = False,
    ) -> Patch:
        """`box` is in pixels of the ground frame at that scale."""
        uv, valid = in_view(
            camera, box.centres() * metres_per_pixel, reach_m or camera.reach_m, underfoot
        )
        return self.at(uv, valid)

    def at(self, uv: Floats, valid: Mask) -> Patch:
        """Its colours at a smooth (rows, columns, 2) grid of picture points."""
        uv = uv.clip(-1, 2).astype(np.float32)
        (du_dy, du_dx), (dv_dy, dv_dx) = np.gradient(uv[..., 0]), np.gradient(uv[..., 1])
        # A step across a panorama's seam is a small one.
        du_dx, du_dy = ((step + 0.25) % 0.5 - 0.25 for step in (du_dx, du_dy))
        covered_px = np.abs(du_dx * dv_dy - du_dy * dv_dx) * math.prod(self.rgb.shape[:2])
        sizes = (np.log2(np.maximum(covered_px, 1)) / 2).astype(int).clip(0, len(self._sizes) - 1)
        rgb = np.zeros((*valid.shape, 3), np.uint8)
        for size in np.flatnonzero(np.bincount(sizes[valid])):
            cv2.copyTo(sample(self._sizes[size], uv), (sizes == size).view(np.uint8), rgb)
        return Patch(rgb, valid)
