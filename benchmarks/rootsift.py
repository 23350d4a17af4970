"""The classic peer for drone photos: RootSIFT over the whole map, RANSAC, and PnP."""

import math
from pathlib import Path

import cv2
import numpy as np

from localization.arrays import Floats, Pixels
from localization.cameras import Pinhole
from localization.frames import angle_of
from localization.levels import Levels
from localization.maps import OverheadMap
from localization.photos import read_photo

_RATIO, _LEAST_INLIERS = 0.9, 4


class RootSift:
    def __init__(self, overhead: OverheadMap, pixel_m: float) -> None:
        self._pixel_m, self._sift, levels = pixel_m, cv2.SIFT.create(), Levels(overhead)
        patch = levels.read(pixel_m, levels.bounds(pixel_m))
        self._points, descriptors = self._describe(patch.rgb, patch.valid.view(np.uint8))
        self._matcher = cv2.FlannBasedMatcher({"algorithm": 1, "trees": 4}, {"checks": 64})
        self._matcher.add([descriptors])
        self._matcher.train()

    def _describe(self, rgb: Pixels, mask: Pixels | None = None) -> tuple[Floats, Floats]:
        grey = cv2.createCLAHE(2, (8, 8)).apply(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        keypoints, descriptors = self._sift.detectAndCompute(grey, mask)
        rooted = np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True))
        return np.array([keypoint.pt for keypoint in keypoints]) + 0.5, rooted

    def locate(self, path: Path) -> tuple[Floats, float] | None:
        """A pose in the ground frame. It needs the photo's height and focal length."""
        photo = read_photo(path)
        if not (photo.tags.height_m and photo.tags.focal_px):
            return None
        lens = Pinhole(photo.tags.focal_px / photo.width, photo.height / photo.width)
        rgb = photo.pixels(round(photo.tags.height_m / lens.focal / self._pixel_m))
        points, descriptors = self._describe(rgb)
        pairs = [
            a
            for a, b in self._matcher.knnMatch(descriptors, k=2)
            if a.distance < _RATIO * b.distance
        ]
        if len(pairs) < _LEAST_INLIERS:
            return None
        seen = points[[pair.queryIdx for pair in pairs]]
        mapped = self._points[[pair.trainIdx for pair in pairs]]
        inliers = (
            cv2.estimateAffinePartial2D(seen, mapped, ransacReprojThreshold=10, maxIters=10_000)[
                1
            ].ravel()
            > 0
        )
        if len(np.unique(mapped[inliers], axis=0)) < _LEAST_INLIERS:
            return None
        rays = lens.rays(seen[inliers] / rgb.shape[1::-1])
        ground = np.column_stack([mapped[inliers] * self._pixel_m, np.zeros(inliers.sum())])
        _, turn, shift = cv2.solvePnP(
            ground, rays[:, :2] / lens.focal, np.eye(3), None, flags=cv2.SOLVEPNP_ITERATIVE
        )
        rotation = np.asarray(cv2.Rodrigues(turn)[0], float)
        xy_m = (-rotation.T @ shift).ravel()[:2]
        return (xy_m, angle_of(-rotation[1, :2])) if math.isfinite(xy_m.sum()) else None
