"""The step on the ground from one photo to another."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import scipy

from localization.arrays import Floats
from localization.cameras import Camera
from localization.encoding import unit
from localization.frames import angle_of, forward_of
from localization.levels import Box
from localization.topviews import Picture, sample
from localization.twoviews import Details, Relation, relate

_DETAILS_PX = 1280
_STEEPEST = 0.35
_LEAST_POINTS = 6
# The ground is matched in these units of the camera's height.
_PIXEL, _REACH, _HALF_WIDTH, _LONGEST = 0.055, 13.0, 6.0, 10.0
_CLEAR_PEAK = 3.5
_MEASURED_SHARE, _ESTIMATED_SHARE = 0.12, 0.45


@dataclass(frozen=True)
class Sighting:
    """A photo, and its camera at the origin with its heading up."""

    picture: Picture
    camera: Camera
    ground_share: Floats
    """(rows, columns) over the picture"""
    ranges_m: Floats
    """Likewise: roughly how far away upright things are."""
    gist: Floats
    """A unit vector, near those of photos of the same scene."""

    @cached_property
    def details(self) -> Details:
        return Details.of(self.picture.at_most(_DETAILS_PX))


@dataclass(frozen=True)
class Step:
    """To the second camera, with the first one's heading up."""

    bearing_rad: float
    length_m: float
    doubt_m: float
    """One standard deviation of the length."""
    turn_rad: float
    matches: int

    @property
    def xy_m(self) -> Floats:
        return self.length_m * forward_of(self.bearing_rad)


def step_between(first: Sighting, second: Sighting) -> Step | None:
    """None unless the two show the same scene."""
    relation = relate(first.details, first.camera.lens, second.details, second.camera.lens)
    if relation is None:
        return None
    level, height_m = first.camera.rotation, first.camera.height_m
    direction = level @ relation.direction
    turn_rad = _posed(second.camera, level @ relation.rotation).heading_rad
    if not direction.any():
        return Step(0, 0, 0.1 * height_m, turn_rad, relation.matches)
    bearing_rad = angle_of(direction)
    heights = _heights_by_ground(first, second, relation) if abs(direction[2]) < _STEEPEST else None
    if heights is not None:
        length_m, share = heights * height_m, _MEASURED_SHARE
    elif len(relation.points) >= _LEAST_POINTS:
        length_m, share = _length_by_ranges(first, relation.points), _ESTIMATED_SHARE
    else:
        length_m, share = 2 * height_m, 2
    return Step(
        bearing_rad,
        length_m * math.hypot(*direction[:2]),
        share * length_m + 0.1,
        turn_rad,
        relation.matches,
    )


def _posed(camera: Camera, rotation: Floats) -> Camera:
    turn = scipy.spatial.transform.Rotation.from_matrix(rotation)
    heading_rad, bank_rad, tilt_rad = turn.as_euler("ZYX")
    return replace(camera, heading_rad=heading_rad, bank_rad=bank_rad, tilt_rad=tilt_rad)


def _length_by_ranges(sighting: Sighting, points: Floats) -> float:
    """The length that puts the matched points as far away as they look."""
    camera, uv = sighting.camera, sighting.camera.lens.project(points)
    upright = sample(sighting.ground_share, uv[None])[0] < 0.5
    ranges_m = np.where(
        upright,
        sample(sighting.ranges_m, uv[None])[0],
        np.linalg.norm(camera.ground_of(uv, 50), axis=1),
    )
    lengths_m = ranges_m / np.linalg.norm(points @ camera.rotation[:2].T, axis=1)
    # Grain on the ground is often mismatched.
    return float(np.median(lengths_m[upright] if upright.sum() >= _LEAST_POINTS else lengths_m))


def _heights_by_ground(first: Sighting, second: Sighting, relation: Relation) -> float | None:
    """The length in camera heights, by sliding the two top views. None without one clear fit."""
    # A frame in which the step is level and runs up the page; it also mends the camera's tilt.
    ahead, down = relation.direction, first.camera.rotation[2]
    down = unit(down - (down @ ahead) * ahead)
    frame = np.array([np.cross(down, ahead), -ahead, down])
    half, reach = round(_HALF_WIDTH / _PIXEL), round(_REACH / _PIXEL)
    views = []
    for sighting, rotation in ((first, frame), (second, frame @ relation.rotation)):
        camera = replace(_posed(sighting.camera, rotation), height_m=1)
        view = sighting.picture.top_view(camera, _PIXEL, Box(-half, -reach, half, reach), _REACH)
        grey = cv2.GaussianBlur(
            np.log(view.rgb.sum(axis=2, dtype=np.float32) + 30), (0, 0), 1.2, sigmaY=2
        )
        # Lines that run along the step would fit at any length.
        across = cv2.Sobel(grey, cv2.CV_32F, 0, 1)
        valid = cv2.erode(view.valid.view(np.uint8), np.ones((13, 7), np.uint8)).astype(np.float32)
        across = valid * across / (cv2.blur(np.abs(across) * valid, (21, 21)) + 0.01)
        views.append((across, across**2, valid))
    (a, a_power, a_valid), (b, b_power, b_valid) = views
    shifts = range(3, round(_LONGEST / _PIXEL))
    products, overlaps = a @ b.T, a_power @ b_power.T
    fits = np.array(
        [products.trace(shift) / math.sqrt(overlaps.trace(shift) + 200) for shift in shifts]
    )
    both = a_valid @ b_valid.T
    shared = np.array([both.trace(shift) > 500 for shift in shifts])
    if shared.sum() < 20:
        return None
    best = int(np.argmax(fits * shared))
    others = fits[shared & (np.abs(np.arange(len(fits)) - best) > 10)]
    clear = fits[best] > _CLEAR_PEAK * 1.5 * np.median(np.abs(others)) and fits[
        best
    ] > 1.25 * others.max(initial=0)
    return shifts[best] * _PIXEL if clear else None
