"""How one photo's camera stands to another's, from the details that both show."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import scipy

from localization.arrays import Floats, Mask, Pixels
from localization.cameras import Lens
from localization.encoding import unit

_KEYPOINTS = 2000
_RATIO = 0.8
_LEAST_MATCHES = 15
_SLACK_PX = 1.0
# OpenCV solves on a plane before the camera, which rays far to the side never meet.
_LEAST_FORWARD = 0.3
_STILL_SHARE = 0.8


@dataclass(frozen=True)
class Details:
    """RootSIFT keypoints."""

    uv: Floats
    descriptors: Floats
    width_px: int

    @classmethod
    def of(cls, rgb: Pixels) -> "Details":
        grey = cv2.createCLAHE(2, (4, 4)).apply(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        keypoints, found = cv2.SIFT.create(_KEYPOINTS, contrastThreshold=0.02).detectAndCompute(
            grey, None
        )
        descriptors = np.zeros((0, 128), np.float32) if found is None else unit(np.sqrt(found))
        xy_px = np.reshape([keypoint.pt for keypoint in keypoints], (-1, 2)) + 0.5
        return cls(xy_px / grey.shape[::-1], descriptors, grey.shape[1])

    def match(self, other: "Details") -> tuple[Floats, Floats]:
        """The uv, here and there, of points that are each other's best and have no close second."""
        if min(len(self.uv), len(other.uv)) < _LEAST_MATCHES:
            return self.uv[:0], other.uv[:0]
        likeness, rows = self.descriptors @ other.descriptors.T, np.arange(len(self.uv))
        best = likeness.argmax(axis=1)
        first = likeness[rows, best]
        mutual = first >= likeness.max(axis=0)[best]
        likeness[rows, best] = 0
        kept = mutual & (1 - first < _RATIO**2 * (1 - likeness.max(axis=1)))
        # SIFT repeats a point for each direction that it has.
        pairs = np.unique(np.hstack([self.uv[kept], other.uv[best[kept]]]), axis=0)
        return pairs[:, :2], pairs[:, 2:]


@dataclass(frozen=True)
class Relation:
    """The second camera, in the first one's frame. Two photos alone cannot give the distance."""

    rotation: Floats
    """Columns are the second camera's axes."""
    direction: Floats
    """Towards the second camera; zero if it stands in the same place."""
    points: Floats
    """(matches, 3), in lengths of the step between the cameras."""
    matches: int


def relate(first: Details, first_lens: Lens, second: Details, second_lens: Lens) -> Relation | None:
    here_uv, there_uv = first.match(second)
    a, b = unit(first_lens.rays(here_uv)), unit(second_lens.rays(there_uv))
    pixels_rad = (
        first_lens.field_of_view_rad / first.width_px,
        second_lens.field_of_view_rad / second.width_px,
    )
    slack_rad = _SLACK_PX * max(pixels_rad)
    ahead = np.minimum(np.abs(a[:, 2]), np.abs(b[:, 2])) > _LEAST_FORWARD
    if ahead.sum() < _LEAST_MATCHES:
        return None
    flat_a, flat_b = (rays[ahead, :2] / rays[ahead, 2:] for rays in (a, b))
    essential, _ = cv2.findEssentialMat(
        flat_b, flat_a, np.eye(3), cv2.USAC_ACCURATE, 0.999, 1.5 * slack_rad, 3000
    )
    options = []
    if essential is not None:
        *rotations, shift = (
            np.asarray(part, float) for part in cv2.decomposeEssentialMat(essential[:3])
        )
        options = [(rotation, sign * shift.ravel()) for rotation in rotations for sign in (1, -1)]
    moved = max((_fitting(a, b, turn, step, slack_rad).sum() for turn, step in options), default=0)
    turn, still = _turn_in_place(a, b, 2 * slack_rad)
    if still >= max(_LEAST_MATCHES, _STILL_SHARE * moved):
        return Relation(turn, np.zeros(3), np.zeros((0, 3)), still)
    if moved < _LEAST_MATCHES:
        return None
    rotation, direction = max(
        options, key=lambda option: _fitting(a, b, option[0], option[1], slack_rad).sum()
    )
    fits = _fitting(a, b, rotation, direction, 2 * slack_rad)
    rotation, direction = _refined(a[fits], b[fits], rotation, direction, slack_rad)
    fits = _fitting(a, b, rotation, direction, slack_rad)
    depths, _ = _depths(a, b @ rotation.T, direction)
    near = fits & (depths > 0) & (np.linalg.norm(a - b @ rotation.T, axis=1) > 4 * slack_rad)
    count = int(fits.sum())
    relation = Relation(rotation, direction, a[near] * depths[near, None], count)
    return relation if count >= _LEAST_MATCHES else None


def _misses(a: Floats, turned: Floats, direction: Floats) -> Floats:
    """About how far, in radians, two rays are from lying in one plane with the step."""
    normals = np.cross(direction, a)
    spread = np.square(normals).sum(axis=1) + np.square(np.cross(direction, turned)).sum(axis=1)
    return (normals * turned).sum(axis=1) / np.sqrt(spread + 1e-12)


def _depths(a: Floats, turned: Floats, direction: Floats) -> tuple[Floats, Floats]:
    cos, along_a, along_b = (a * turned).sum(axis=1), a @ direction, turned @ direction
    squared_sin = 1 - cos**2 + 1e-12
    return (along_a - cos * along_b) / squared_sin, (cos * along_a - along_b) / squared_sin


def _fitting(a: Floats, b: Floats, rotation: Floats, direction: Floats, slack_rad: float) -> Mask:
    turned = b @ rotation.T
    far = np.linalg.norm(a - turned, axis=1) < 2 * slack_rad
    in_front = np.minimum(*_depths(a, turned, direction)) > 0
    return (np.abs(_misses(a, turned, direction)) < slack_rad) & (in_front | far)


def _refined(
    a: Floats, b: Floats, rotation: Floats, direction: Floats, slack_rad: float
) -> tuple[Floats, Floats]:
    sideways = np.linalg.svd(direction[None])[2][1:]

    def pose(values: Floats) -> tuple[Floats, Floats]:
        turn = scipy.spatial.transform.Rotation.from_rotvec(values[:3]).as_matrix()
        return turn @ rotation, unit(direction + values[3:] @ sideways)

    def misses(values: Floats) -> Floats:
        turn, step = pose(values)
        return _misses(a, b @ turn.T, step) / slack_rad

    fit = scipy.optimize.least_squares(misses, np.zeros(5), loss="cauchy", f_scale=0.5, max_nfev=15)
    return pose(fit.x)


def _turn_in_place(a: Floats, b: Floats, slack_rad: float) -> tuple[Floats, int]:
    """The best pure rotation, and how many matches it explains."""
    weights = np.ones(len(a))
    for scale_rad in np.geomspace(math.radians(30), slack_rad, 8):
        turn = scipy.spatial.transform.Rotation.align_vectors(a, b, weights)[0].as_matrix()
        misses_rad = np.linalg.norm(a - b @ turn.T, axis=1)
        weights = 1 / (1 + (misses_rad / scale_rad) ** 2) ** 2
    return turn, int((misses_rad < slack_rad).sum())
