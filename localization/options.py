"""What a caller may say about a photo beyond its tags."""

import math
from dataclasses import dataclass
from typing import Any

from localization.errors import BadOption
from localization.profiles import CAMERA_KINDS, HEIGHT_RANGE_M, CameraProfile

MAX_TOP_K = 20


@dataclass(frozen=True)
class LocateOptions:
    top_k: int = 3
    ignore_priors: bool = False
    camera: str | None = None
    """A kind of camera, or the name of one of `profiles`."""
    camera_height_m: float | None = None
    area_px: tuple[float, float, float, float] | None = None
    profiles: tuple[CameraProfile, ...] = ()

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "LocateOptions":
        area_px, profiles = (
            values.get("area_px"),
            map(CameraProfile.from_json, values.get("profiles", ())),
        )
        tuples: dict[str, Any] = {
            "area_px": area_px and tuple(area_px),
            "profiles": tuple(profiles),
        }
        return cls(**values | tuples)

    @property
    def cameras(self) -> list[str]:
        """What `camera` may be."""
        return [*CAMERA_KINDS, *(profile.name for profile in self.profiles)]

    def profile_for(self, exif_model: str) -> CameraProfile | None:
        named = (profile for profile in self.profiles if profile.name == self.camera)
        model = exif_model.casefold()
        tagged = (
            each
            for each in self.profiles
            if model and (each.exif_model or "").strip().casefold() == model
        )
        return next(named if self.camera else tagged, None)

    def __post_init__(self) -> None:
        if not 1 <= self.top_k <= MAX_TOP_K:
            raise BadOption(f"Cannot return {self.top_k} candidates.", f"Ask for 1 to {MAX_TOP_K}.")
        cameras = self.cameras
        if self.camera not in (None, *cameras):
            raise BadOption(
                f"{self.camera!r} is no kind of camera and no profile.",
                f"Use {', '.join(cameras)}.",
            )
        if len(set(cameras)) < len(cameras):
            raise BadOption("Two camera profiles have one name.", "Rename one.")
        low_m, high_m = HEIGHT_RANGE_M
        if self.camera_height_m is not None and not low_m <= self.camera_height_m <= high_m:
            raise BadOption(
                f"A camera height of {self.camera_height_m} m is out of range.",
                f"Give metres above the ground, from {low_m:g} to {high_m:g}.",
            )
        if self.area_px is not None:
            x0, y0, x1, y1 = self.area_px
            if not (all(map(math.isfinite, self.area_px)) and x0 < x1 and y0 < y1):
                raise BadOption(
                    "The search area is empty.",
                    "Give X0,Y0,X1,Y1 in map pixels, with X0 < X1 and Y0 < Y1.",
                )
