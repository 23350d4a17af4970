"""Between a photo as its lens bent it, and the pinhole picture that the search works on."""

import cv2
import numpy as np

from localization.arrays import Floats, Pixels
from localization.cameras import Lens, Pinhole
from localization.profiles import CameraProfile


def straighten(rgb: Pixels, lens: Lens, profile: CameraProfile | None) -> Pixels:
    if not (profile and profile.bends and isinstance(lens, Pinhole)):
        return rgb
    rows, columns = rgb.shape[:2]
    focal_px = lens.focal * columns
    matrix = np.array([[focal_px, 0, (columns - 1) / 2], [0, focal_px, (rows - 1) / 2], [0, 0, 1]])
    x, y = (cv2.fisheye if profile.fisheye else cv2).initUndistortRectifyMap(
        matrix, _terms(profile), np.eye(3), matrix, (columns, rows), cv2.CV_32FC1
    )
    return np.asarray(
        cv2.remap(rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )


def unbend(uv: Floats, lens: Lens, profile: CameraProfile | None) -> Floats:
    """One point of the photo, in the straightened picture."""
    if not (profile and profile.bends and isinstance(lens, Pinhole)):
        return uv
    bent = (lens.rays(uv)[:2] / lens.focal).reshape(1, 1, 2)
    model = cv2.fisheye if profile.fisheye else cv2
    return lens.project(np.append(model.undistortPoints(bent, np.eye(3), _terms(profile)), 1))


def bend(uv: Floats, lens: Lens, profile: CameraProfile | None) -> Floats:
    """The inverse of `unbend`."""
    if not (profile and profile.bends and isinstance(lens, Pinhole)):
        return uv
    ray, still = lens.rays(uv).reshape(1, 1, 3), np.zeros((3, 1))
    model = cv2.fisheye if profile.fisheye else cv2
    bent, _ = model.projectPoints(ray, still, still, np.eye(3), _terms(profile))
    return lens.project(np.append(bent, 1))


def _terms(profile: CameraProfile) -> Floats:
    count = 4 if profile.fisheye else 5
    return np.pad(np.array(profile.distortion, float), (0, count - len(profile.distortion)))
