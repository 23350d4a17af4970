"""Fits a camera to ground points, held in place by what its tags say."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy

from localization.arrays import Floats
from localization.cameras import Camera, Pinhole
from localization.query import Query

_NUDGE = 1e-7


@dataclass(frozen=True)
class Belief:
    """A camera's make-up, and one standard deviation of doubt about each part."""

    camera: Camera
    height_share: float
    tilt_rad: float
    bank_rad: float
    focal_share: float


def belief_about(query: Query, guess: Camera) -> Belief:
    # A gimbal holds its angles well. Without its tags, a camera most often looks down.
    tilt_deg = 1.0 if query.tilt_rad is not None else 15 if guess.tilt_rad else 6
    return Belief(
        replace(guess, height_m=query.height_m or guess.height_m),
        height_share=0.3 if query.height_m else 1,
        tilt_rad=math.radians(tilt_deg),
        bank_rad=math.radians(min(tilt_deg, 2)),
        focal_share=0.05 if query.focal_known else 0.4,
    )


@dataclass(frozen=True)
class Fit:
    camera: Camera
    error_m: float
    """One standard deviation of the position, along its worst axis."""


def fit_camera(start: Camera, belief: Belief, uv: Floats, ground_m: Floats, noise_m: float) -> Fit:
    """`noise_m` is one standard deviation of a point, as if the points were independent."""
    believed = belief.camera
    doubts = (belief.height_share, belief.tilt_rad, belief.bank_rad, belief.focal_share)

    def camera_of(values: Floats) -> Camera:
        right, down, heading, height, tilt, bank, focal = values.clip(-8, 8).tolist()
        lens = believed.lens
        return Camera(
            replace(lens, focal=lens.focal * math.exp(focal))
            if isinstance(lens, Pinhole)
            else lens,
            height_m=believed.height_m * math.exp(height),
            tilt_rad=believed.tilt_rad + tilt,
            x_m=start.x_m + right * start.height_m,
            y_m=start.y_m + down * start.height_m,
            heading_rad=(start.heading_rad + heading) % math.tau,
            bank_rad=bank,
        )

    @lru_cache(1)
    def ground_of(*values: float) -> Floats:
        return camera_of(np.array(values)).ground_of(uv)

    def residuals(values: Floats) -> Floats:
        misses_m = ground_of(*values.tolist()) - ground_m
        # A tag or a guess may be far out, so its pull fades as the points insist.
        return np.concatenate([misses_m.ravel() / noise_m, 2 * np.arcsinh(values[3:] / doubts / 2)])

    def slopes(values: Floats) -> Floats:
        """A shift, a turn and a change of height move the points as one. The rest are tried."""
        here_m, moves_m = ground_of(*values.tolist()), np.zeros((7, *ground_m.shape))
        arms_m = here_m - start.xy_m - values[:2] * start.height_m
        moves_m[0, :, 0] = moves_m[1, :, 1] = start.height_m
        moves_m[2], moves_m[3] = arms_m[:, ::-1] * (-1, 1), arms_m
        for index, nudge in enumerate(_NUDGE * np.eye(7)[4:], 4):
            moves_m[index] = (camera_of(values + nudge).ground_of(uv) - here_m) / _NUDGE
        pulls = np.diag(1 / np.hypot(doubts, values[3:] / 2))
        return np.hstack([moves_m.reshape(7, -1) / noise_m, np.vstack([np.zeros((3, 4)), pulls])]).T

    first = np.zeros(7)
    first[3:6] = (
        math.log(start.height_m / believed.height_m),
        start.tilt_rad - believed.tilt_rad,
        start.bank_rad,
    )
    if isinstance(start.lens, Pinhole) and isinstance(believed.lens, Pinhole):
        first[6] = math.log(start.lens.focal / believed.lens.focal)
    # The solver's first step is bounded by the values' size, so none may sit near zero.
    values, covariance, *_ = scipy.optimize.leastsq(
        lambda shifted: residuals(shifted - 10),
        first + 10,
        Dfun=lambda shifted: slopes(shifted - 10),
        full_output=True,
        ftol=1e-4,
        maxfev=25,
    )
    spread = math.inf if covariance is None else np.linalg.eigvalsh(covariance[:2, :2])[-1]
    return Fit(camera_of(values - 10), math.sqrt(abs(spread)) * start.height_m)
