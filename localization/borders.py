"""Finds the white or black fill around a mosaic that no tag marks as empty."""

from dataclasses import dataclass

import cv2
import numpy as np

from localization.arrays import Mask, Pixels
from localization.images import Patch

_FLAT_TOLERANCE = 3
# JPEG rings and resampling blends where the fill meets the imagery.
_RIM_TOLERANCE = 24
# A white roof or a deep shadow may touch the edge too, but along less of it.
_MIN_EDGE_SHARE = 0.05
_LEAST_SOLID_SHARE = 0.3
_SQUARE = np.ones((5, 5), np.uint8)


def _near(rgb: Pixels, level: int, tolerance: int) -> Pixels:
    low, high = np.full(3, level - tolerance), np.full(3, level + tolerance)
    return np.asarray(cv2.inRange(rgb, low, high), np.uint8)


@dataclass(frozen=True)
class Border:
    level: int
    zone: Mask
    """The fill on the overview, grown a little so that it holds the true rim."""

    def covers(self, rgb: Pixels, x_share: np.ndarray, y_share: np.ndarray) -> Mask:
        """Which pixels are fill, given where each column and row lies in the map (0 to 1)."""
        rows, columns = self.zone.shape
        row_of = (y_share * rows).astype(int).clip(0, rows - 1)
        column_of = (x_share * columns).astype(int).clip(0, columns - 1)
        return self.zone[row_of][:, column_of] & (_near(rgb, self.level, _RIM_TOLERANCE) > 0)


def find_borders(overview: Patch) -> list[Border]:
    borders = []
    for level in (0, 255):
        flat = _near(overview.rgb, level, _FLAT_TOLERANCE) * overview.valid
        count, labels = cv2.connectedComponents(flat, connectivity=4)
        edge: np.ndarray = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        is_fill = np.bincount(edge, minlength=count) >= _MIN_EDGE_SHARE * edge.size
        is_fill[0] = False
        if is_fill.any():
            # Once there is a fill, its smaller pieces along the edge are fill too.
            is_fill[edge[edge > 0]] = True
            fill = is_fill.take(labels.astype(np.intp))
            if not _is_drawing(overview.valid & ~fill, flat > 0):
                borders.append(Border(level, cv2.dilate(fill.view(np.uint8), _SQUARE) > 0))
    return borders


def _is_drawing(rest: Mask, flat: Mask) -> bool:
    """A site plan is lines on paper. Its white is ground, and no border."""
    solid = cv2.erode((rest & ~flat).view(np.uint8), _SQUARE)
    return bool(np.count_nonzero(solid) < _LEAST_SOLID_SHARE * np.count_nonzero(rest))
