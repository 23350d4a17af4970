"""A photo, a scan or both, made ready to search for, with what is known of their place."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from localization.arrays import Pixels
from localization.cameras import LEVEL_RAD, Equirectangular, Lens, Pinhole
from localization.distortion import straighten
from localization.errors import NoFeatures
from localization.frames import MapFrame
from localization.options import LocateOptions
from localization.photos import Photo
from localization.priors import Prior
from localization.profiles import CAMERA_KINDS, CameraKind, CameraProfile
from localization.scans.levelling import Sweep
from localization.tags import SphereCrop, Tags
from localization.topviews import Picture

_PHOTO_PX, _PANORAMA_PX = 1000, 2048
_MIN_SIDE_PX = 32
_MIN_CONTRAST = 1.5
# A 25 mm lens in 35 mm terms, as on most phones and drones. In lengths of the long side.
_USUAL_FOCAL = 0.72
# Above lies sky, and below lies whatever carries the camera.
_BAND_RAD = (math.radians(25), math.radians(-45))
# A camera higher than this sees roofs, as the map does.
AIR_HEIGHT_M = 10.0
# Under this, a scan was given from the carrier's base, and does not tell the camera's height.
_LEAST_HEIGHT_M = 0.3
NO_PICTURE = Picture(np.zeros((0, 0, 3), np.uint8))


@dataclass(frozen=True)
class Query:
    picture: Picture
    """Empty for a scan alone: see `has_picture`."""
    lens: Lens
    focal_known: bool
    height_m: float | None
    tilt_rad: float | None
    prior: Prior
    height_tagged: bool
    kind: CameraKind | None
    sweep: Sweep | None = None

    @classmethod
    def of_scan(cls, sweep: Sweep, frame: MapFrame, options: LocateOptions, tags: Tags) -> "Query":
        lens, prior = Equirectangular(SphereCrop.full_circle(0.5)), Prior.of(frame, tags, options)
        profile = options.profile_for(tags.model)
        own_m = profile.height_m if profile else None
        height_m = own_m or options.camera_height_m
        query = cls(NO_PICTURE, lens, True, height_m, LEVEL_RAD, prior, own_m is not None, None)
        return query.with_sweep(sweep)

    @classmethod
    def of(cls, photo: Photo, frame: MapFrame, options: LocateOptions) -> "Query":
        tags, prior = photo.tags, Prior.of(frame, photo.tags, options)
        profile = options.profile_for(tags.model)
        kind = (
            profile.kind
            if profile
            else next((k for k in CAMERA_KINDS if k == options.camera), photo.kind)
        )
        profile = profile or CameraProfile("none")
        own_m = tags.height_m or profile.height_m
        # The option is for photos that do not say, so that it can cover a mixed folder.
        height_m, tagged = own_m or options.camera_height_m, own_m is not None
        if kind == "panorama":
            sphere = Equirectangular(photo.sphere or photo.full_circle)
            return cls(
                _picture(photo.pixels(_PANORAMA_PX)),
                sphere,
                True,
                height_m,
                LEVEL_RAD,
                prior,
                tagged,
                kind,
            )
        rgb, focal = photo.pixels(_PHOTO_PX), tags.focal_px and tags.focal_px / photo.width
        if profile.field_of_view_deg:
            focal = 0.5 / math.tan(math.radians(profile.field_of_view_deg) / 2)
        aspect = photo.height / photo.width
        lens = Pinhole(focal, aspect) if focal else usual_lens(aspect)
        rgb = straighten(rgb, lens, profile)
        tilt_deg = profile.tilt_deg if tags.tilt_deg is None else tags.tilt_deg
        tilt_rad = None if tilt_deg is None else math.radians(tilt_deg)
        return cls(_picture(rgb), lens, bool(focal), height_m, tilt_rad, prior, tagged, kind)

    def with_sweep(self, sweep: Sweep) -> "Query":
        """A scan that shows the ground nearby puts the camera there, and measures its height."""
        height_m = self.height_m if (self.height_m or 0) < AIR_HEIGHT_M else None
        if not height_m and sweep.height_m > _LEAST_HEIGHT_M:
            height_m = sweep.height_m
        kind: CameraKind = "perspective" if isinstance(self.lens, Pinhole) else "panorama"
        return replace(
            self, sweep=sweep, height_m=height_m, kind=kind if self.has_picture else None
        )

    @property
    def has_picture(self) -> bool:
        return bool(self.picture.rgb.size)

    @property
    def aloft(self) -> bool:
        """Whether the tags or the options put the camera in the air."""
        return self.kind == "drone" or (
            self.kind != "perspective" and (self.height_m or 0) >= AIR_HEIGHT_M
        )

    def around_horizon(self) -> "Query":
        """A panorama cut to the band that tells where on the ground it stands."""
        if not isinstance(self.lens, Equirectangular):
            return self
        crop, rgb = self.lens.crop, self.picture.rgb
        row_rad = crop.height_rad / len(rgb)
        first, last = (max(0, round((crop.top_rad - edge) / row_rad)) for edge in _BAND_RAD)
        band = rgb[first:last]
        if len(band) < 2:
            return self
        crop = SphereCrop(crop.width_rad, crop.top_rad - first * row_rad, len(band) * row_rad)
        return replace(self, picture=Picture(band), lens=Equirectangular(crop))


def usual_lens(aspect: float) -> Pinhole:
    return Pinhole(_USUAL_FOCAL * max(1, aspect), aspect)


def _picture(rgb: Pixels) -> Picture:
    if min(rgb.shape[:2]) < _MIN_SIDE_PX:
        raise NoFeatures(
            f"The photo is too small or too narrow: under {_MIN_SIDE_PX} pixels across.",
            "Use the original, not a thumbnail.",
        )
    if cv2.meanStdDev(rgb)[1].max() < _MIN_CONTRAST:
        raise NoFeatures("The photo is blank.", "Check the lens cap and the exposure.")
    return Picture(rgb)
