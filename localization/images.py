"""Pixels that travel with their mask."""

from dataclasses import dataclass

import cv2
import numpy as np

from localization.arrays import Floats, Mask, Pixels
from localization.frames import similarity

# Crossfix puts the first pixel's centre at (0.5, 0.5); OpenCV puts it at (0, 0).
_FROM_OPENCV = similarity(shift=(0.5, 0.5))
_TO_OPENCV = similarity(shift=(-0.5, -0.5))


@dataclass(frozen=True)
class Patch:
    rgb: Pixels
    """(rows, columns, 3)"""
    valid: Mask
    """(rows, columns); false where there is no imagery"""

    @classmethod
    def blank(cls, width: int, height: int) -> "Patch":
        return cls(np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool))

    @classmethod
    def whole(cls, rgb: Pixels) -> "Patch":
        return cls(rgb, np.ones(rgb.shape[:2], bool))

    def warp(self, source_from_target: Floats, width: int, height: int) -> "Patch":
        """Resample through a homography. It does not filter, so shrink the source first."""
        matrix = _TO_OPENCV @ source_from_target @ _FROM_OPENCV
        size, inverse = (width, height), cv2.WARP_INVERSE_MAP
        rgb = cv2.warpPerspective(
            self.rgb,
            matrix,
            size,
            flags=inverse | cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        valid = cv2.warpPerspective(
            self.valid.view(np.uint8), matrix, size, flags=inverse | cv2.INTER_NEAREST
        )
        return Patch(np.asarray(rgb, np.uint8), valid > 0)


def resize(rgb: Pixels, width: int, height: int) -> Pixels:
    shrinks = width * height < rgb.shape[0] * rgb.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(rgb, (width, height), interpolation=method), np.uint8)
