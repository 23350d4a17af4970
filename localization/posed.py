"""A photo at a known pose: which ground each of its points shows, and the other way round."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from localization.arrays import Floats
from localization.cameras import Camera, Equirectangular, Lens, Pinhole
from localization.distortion import bend, unbend
from localization.frames import MapFrame, PixelPose, angle_of, transform
from localization.profiles import CameraProfile
from localization.query import AIR_HEIGHT_M, usual_lens
from localization.tags import SphereCrop
from localization.topviews import in_view

CAMERA_FIELDS = ("height_m", "tilt_deg", "bank_deg", "field_of_view_deg")
"""What a candidate says of its camera, besides the pose."""
SEEN_M = 20.0
"""How far a photo from the ground is taken to show what the map has there."""
# Past this many camera heights, one degree of tilt moves a point by a fifth of its distance.
_FLAT_HEIGHTS = 12.0
_GUESSED_AIR_M, _GUESSED_GROUND_M = 80.0, 1.6


def camera_of(description: Mapping[str, Any], kind: str, fields: Mapping[str, Any]) -> Camera:
    """At the origin, from `Photo.describe()` and a candidate's CAMERA_FIELDS."""
    aspect = description["height"] / description["width"]
    lens: Lens
    if kind == "panorama":
        lens = Equirectangular(sphere_of(description))
    else:
        lens = Pinhole(0.5 / math.tan(math.radians(fields["field_of_view_deg"]) / 2), aspect)
    tilt_rad, bank_rad = (math.radians(fields[name]) for name in ("tilt_deg", "bank_deg"))
    return Camera(lens, fields["height_m"], tilt_rad, bank_rad=bank_rad)


def sphere_of(description: Mapping[str, Any]) -> SphereCrop:
    if sphere := description.get("sphere"):
        return SphereCrop(**sphere)
    return SphereCrop.full_circle(description["height"] / description["width"])


def camera_fields(camera: Camera) -> dict[str, float]:
    angles_rad = (camera.tilt_rad, camera.bank_rad, camera.lens.field_of_view_rad)
    values = (camera.height_m, *map(math.degrees, angles_rad))
    return {name: round(value, 2) for name, value in zip(CAMERA_FIELDS, values, strict=True)}


def guessed_camera(description: Mapping[str, Any], profile: CameraProfile | None) -> dict[str, Any]:
    """The kind and CAMERA_FIELDS of a photo that has no candidate to take them from."""
    kind = profile.kind if profile else description["camera"] or "perspective"
    profile = profile or CameraProfile("none")
    width, aloft = description["width"], kind == "drone"
    lens = usual_lens(description["height"] / width)
    if focal_px := description["focal_px"]:
        lens = Pinhole(focal_px / width, lens.aspect)
    wide_deg = profile.field_of_view_deg or math.degrees(lens.field_of_view_rad)
    tilts_deg = (description["tilt_deg"], profile.tilt_deg, 0 if aloft else 90)
    usual_m = _GUESSED_AIR_M if aloft else _GUESSED_GROUND_M
    fields = {
        "height_m": description["height_m"] or profile.height_m or usual_m,
        "tilt_deg": next(tilt for tilt in tilts_deg if tilt is not None),
        "bank_deg": 0,
        "field_of_view_deg": wide_deg,
    }
    if kind == "panorama":
        wide_deg = math.degrees(sphere_of(description).width_rad)
        fields |= {"tilt_deg": 90, "field_of_view_deg": wide_deg}
    return {"kind": kind, **fields, "guessed": True}


@dataclass(frozen=True)
class Sightline:
    """From the camera through a point of its photo."""

    theta: float
    xy_px: Floats | None
    """Where it meets the ground. None at or near the horizon."""
    distance_m: float | None


@dataclass(frozen=True)
class Posed:
    frame: MapFrame
    camera: Camera
    profile: CameraProfile | None = None
    """For its distortion. Picture points are those of the photo as it was taken."""

    @classmethod
    def at(
        cls, frame: MapFrame, camera: Camera, pose: PixelPose, profile: CameraProfile | None = None
    ) -> "Posed":
        return cls(frame, camera.at(*frame.ground_pose(pose)), profile)

    @property
    def aloft(self) -> bool:
        return self.camera.height_m >= AIR_HEIGHT_M

    @property
    def at_origin(self) -> Camera:
        return self.camera.at(np.zeros(2), 0)

    @property
    def seen_m(self) -> float:
        return self.camera.reach_m if self.aloft else SEEN_M

    def sightline(self, uv: ArrayLike) -> Sightline:
        camera = self.camera
        straight = unbend(np.asarray(uv, float), camera.lens, self.profile)
        ray = camera.rotation @ camera.lens.rays(straight)
        theta = self.frame.pixel_pose(camera.xy_m, angle_of(ray)).theta
        if math.hypot(*ray[:2]) > _FLAT_HEIGHTS * ray[2]:
            return Sightline(theta, None, None)
        ground_m = camera.ground_of(straight)
        xy_px = transform(self.frame.pixel_from_ground, ground_m)
        return Sightline(theta, xy_px, math.dist(ground_m, camera.xy_m))

    def uv_of(self, xy_px: ArrayLike) -> Floats | None:
        """Where a place on the map appears, or None. Ground underfoot is at the bottom edge."""
        ground_m = transform(self.frame.ground_from_pixel, xy_px)
        uv, seen = in_view(self.camera, ground_m, self.seen_m, underfoot=not self.aloft)
        return bend(uv.clip(0, 1), self.camera.lens, self.profile) if seen else None
