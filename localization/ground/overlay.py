"""Compares the ground near the camera with the map, pixel by pixel: kerbs, markings and verges."""

import cv2
import numpy as np

from localization.arrays import Floats
from localization.cameras import Camera
from localization.cores import spread
from localization.frames import similarity
from localization.ground.views import STEP_M
from localization.images import Patch, resize
from localization.levels import Box, Levels
from localization.topviews import Picture, sample

FINER = 4
PIXEL_M = STEP_M / FINER
_REACH_PX = 36
_SURROUND_PX = 6
# Contrast under these is noise: in log brightness, greenness and yellowness.
_FLOORS = np.array([0.05, 0.01, 0.02], np.float32)
_TINTS = np.array([[1, 1, 1], [-1, 2, -1], [1, 1, -2]], np.float32)
_FULL_WEIGHT_M = 6.0


def local_contrast(patch: Patch, surround_px: float = _SURROUND_PX) -> Floats:
    """(rows, columns, 3): how brightness and colour differ from their surroundings, near ±1."""
    mixed = np.asarray(cv2.transform(patch.rgb.astype(np.float32), _TINTS))
    total = mixed[..., :1] + 40
    values = np.dstack([np.log(total), mixed[..., 1:] / total])
    valid = patch.valid.astype(np.float32)[..., None]
    share = cv2.GaussianBlur(valid, (0, 0), surround_px)[..., None] + 1e-4
    differences = (values - cv2.GaussianBlur(values * valid, (0, 0), surround_px) / share) * valid
    usual = np.sqrt(cv2.GaussianBlur(differences**2, (0, 0), surround_px) / share)
    return np.asarray(differences / (usual + _FLOORS), np.float32)


class Overlay:
    def __init__(self, picture: Picture, camera: Camera, ground_share: Floats) -> None:
        """The camera is at the origin, and `ground_share` is (rows, columns) over the picture."""
        box = Box(0, 0, 0, 0).grow(_REACH_PX)
        fine = picture.top_view(camera, PIXEL_M / 2, box.times(2), _REACH_PX * PIXEL_M)
        valid = fine.valid[::2, ::2] & fine.valid[1::2, 1::2]
        points_m = box.centres() * PIXEL_M
        near = 1 / np.maximum(np.linalg.norm(points_m, axis=2), _FULL_WEIGHT_M)
        weights = sample(ground_share, camera.uv_of(points_m)) * valid * near
        flat = (
            local_contrast(Patch(resize(fine.rgb, box.width, box.height), valid))
            * weights[..., None]
        )
        for channels in (flat[..., :1], flat[..., 1:]):
            channels /= np.linalg.norm(channels) + 1e-3
        self._flat = flat.astype(np.float32)

    def score(
        self, levels: Levels, cells: np.ndarray, headings_rad: Floats
    ) -> tuple[Floats, Floats]:
        """For (poses, 2) cells of the grid of steps: the best agreement in each, and its place."""
        box = Box.around(np.vstack([cells, cells + 1]))
        outer = box.times(FINER).grow(_REACH_PX + 2 * _SURROUND_PX)
        overhead = local_contrast(levels.read(PIXEL_M, outer))
        scores, xy_m = np.zeros(len(cells)), np.zeros(cells.shape)
        inside = Box(0, 0, FINER + 1, FINER + 1).centres().reshape(-1, 2).astype(int)
        middle = np.full(2, _REACH_PX - 0.5)

        def score_at(heading_rad: float) -> None:
            these = np.flatnonzero(headings_rad == heading_rad)
            part = Box.around(np.vstack([cells[these], cells[these] + 1])).times(FINER)
            turn = similarity(1, float(heading_rad), middle) @ similarity(shift=-middle)
            flat = cv2.warpAffine(self._flat, turn[:2], self._flat.shape[:2])
            agreement = cv2.matchTemplate(
                overhead[part.grow(_REACH_PX).within(outer)], flat, cv2.TM_CCORR
            )
            xy_px = cells[these, None] * FINER + inside
            values = agreement[xy_px[..., 1] - part.y0, xy_px[..., 0] - part.x0]
            scores[these] = values.max(axis=1)
            xy_m[these] = xy_px[np.arange(len(these)), values.argmax(axis=1)] * PIXEL_M

        spread(score_at, np.unique(headings_rad).tolist())
        return scores, xy_m
