"""Fits a ground photo's pose to the map's pixels, more finely than the search's grid can."""

import math
from dataclasses import replace

import cv2
import numpy as np

from localization.arrays import Floats
from localization.cameras import Camera, Pinhole
from localization.ground.overlay import local_contrast
from localization.levels import Box, Levels
from localization.odometry import Sighting
from localization.topviews import sample

_PIXEL_M, _SURROUND_PX = 0.25, 8
_BLURS_PX = (3, 2, 1.2, 1, 0.7, 0.7)
# Reach, and the distance from which a pixel counts for less.
_PANORAMA_M, _PHOTO_M = (12.0, 5.0), (18.0, 8.0)
# How far the search is off: in x, y, heading, log height, tilt and bank.
_SIGMAS = np.array([1, 1, math.radians(2), 0.1, math.radians(1.2), math.radians(1.2)])
_MOST_SIGMAS = 3.0
_CHANNEL_WEIGHTS = np.array([1, 0.5, 0.5])
# Neighbouring pixels repeat each other's evidence.
_PIXEL_WORTH = 0.5
_LEAST_PIXELS, _LEAST_CORRELATION = 50, 0.3
_NUDGE = 0.01


def polish(levels: Levels, sighting: Sighting, start: Camera) -> Camera:
    """By Gauss-Newton steps, in which height and slant are free too, so as not to bend the pose.

    `start` stands unless the ground and the map then clearly agree.
    """
    reach_m, near_m = _PHOTO_M if isinstance(start.lens, Pinhole) else _PANORAMA_M
    outline_px = start.footprint(reach_m, steps=17) / _PIXEL_M
    box = Box.around(outline_px).grow(_SURROUND_PX)
    patch, grid_m = levels.read(_PIXEL_M, box), box.centres()[::2, ::2] * _PIXEL_M
    overhead, shift, correlation = local_contrast(patch, _SURROUND_PX), np.zeros(6), 0.0
    for blur_px in _BLURS_PX:
        camera = _moved(start, shift)
        top = sighting.picture.top_view(camera, _PIXEL_M, box, reach_m)
        shared = (top.valid & patch.valid)[::2, ::2]
        if shared.sum() < _LEAST_PIXELS:
            return start
        ours, theirs = (
            cv2.GaussianBlur(each, (0, 0), blur_px)
            for each in (local_contrast(top, _SURROUND_PX), overhead)
        )
        down, right = np.gradient(ours + theirs, 2 * _PIXEL_M, axis=(0, 1))
        ours, theirs, down, right = (each[::2, ::2][shared] for each in (ours, theirs, down, right))
        points_m = grid_m[shared]
        uv = camera.uv_of(points_m)
        near = near_m / np.maximum(np.linalg.norm(points_m - camera.xy_m, axis=1), near_m)
        weights = np.outer(near**2 * sample(sighting.ground_share, uv[None])[0], _CHANNEL_WEIGHTS)
        flows = [
            (_moved(start, shift + nudge).ground_of(uv, 2 * reach_m) - points_m) / _NUDGE
            for nudge in _NUDGE * np.eye(6)
        ]
        slopes = (np.stack([right, down], axis=2) @ np.stack(flows, axis=2)).reshape(-1, 6)
        misses = (ours - theirs).ravel()
        # Parked cars and shadows miss by much, and count for little.
        pull = slopes.T * (_PIXEL_WORTH * weights.ravel() / (misses.var() + misses**2 + 1e-6))
        shift = shift + np.linalg.solve(pull @ slopes + np.eye(6), pull @ misses - shift)
        if np.abs(shift).max() > _MOST_SIGMAS:
            return start
        sizes = (weights * ours**2).sum() * (weights * theirs**2).sum()
        correlation = (weights * ours * theirs).sum() / math.sqrt(sizes + 1e-9)
    fitted = _moved(start, shift)
    return start.at(fitted.xy_m, fitted.heading_rad) if correlation >= _LEAST_CORRELATION else start


def _moved(camera: Camera, sigmas: Floats) -> Camera:
    x_m, y_m, turn_rad, log_height, tilt_rad, bank_rad = (sigmas * _SIGMAS).tolist()
    return replace(
        camera.at(camera.xy_m + np.array([x_m, y_m]), (camera.heading_rad + turn_rad) % math.tau),
        height_m=camera.height_m * math.exp(log_height),
        tilt_rad=camera.tilt_rad + tilt_rad,
        bank_rad=camera.bank_rad + bank_rad,
    )
