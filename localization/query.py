"""A photo made ready to search for: its pixels, its lens, and what is known of its place."""

import math
from dataclasses import dataclass, replace

import cv2

from localization.arrays import Pixels
from localization.cameras import LEVEL_RAD, Equirectangular, Lens, Pinhole
from localization.errors import NoFeatures
from localization.frames import MapFrame
from localization.options import LocateOptions
from localization.photos import Photo
from localization.priors import Prior
from localization.tags import SphereCrop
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


@dataclass(frozen=True)
class Query:
    picture: Picture
    lens: Lens
    focal_known: bool
    height_m: float | None
    tilt_rad: float | None
    prior: Prior
    height_tagged: bool

    @classmethod
    def of(cls, photo: Photo, frame: MapFrame, options: LocateOptions) -> "Query":
        tags = photo.tags
        prior = Prior.of(frame, tags, options)
        # The option is for photos that do not say, so that it can cover a mixed folder.
        height_m = tags.height_m or options.camera_height_m
        tagged = tags.height_m is not None
        if (options.camera or photo.kind) == "panorama":
            lens = Equirectangular(photo.sphere or photo.full_circle)
            return cls(
                _picture(photo.pixels(_PANORAMA_PX)), lens, True, height_m, LEVEL_RAD, prior, tagged
            )
        focal_px = tags.focal_px or _USUAL_FOCAL * max(photo.width, photo.height)
        return cls(
            _picture(photo.pixels(_PHOTO_PX)),
            Pinhole(focal_px / photo.width, photo.height / photo.width),
            tags.focal_px is not None,
            height_m,
            None if tags.tilt_deg is None else math.radians(tags.tilt_deg),
            prior,
            tagged,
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


def _picture(rgb: Pixels) -> Picture:
    if min(rgb.shape[:2]) < _MIN_SIDE_PX:
        raise NoFeatures(
            f"The photo is too small or too narrow: under {_MIN_SIDE_PX} pixels across.",
            "Use the original, not a thumbnail.",
        )
    if cv2.meanStdDev(rgb)[1].max() < _MIN_CONTRAST:
        raise NoFeatures("The photo is blank.", "Check the lens cap and the exposure.")
    return Picture(rgb)
