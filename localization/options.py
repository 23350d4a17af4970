"""What a caller may say about a photo beyond its tags."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from localization.errors import BadOption

CameraKind = Literal["perspective", "panorama", "drone"]
CAMERA_KINDS: tuple[CameraKind, ...] = get_args(CameraKind)
MAX_TOP_K = 20
HEIGHT_RANGE_M = (0.1, 10_000.0)


@dataclass(frozen=True)
class LocateOptions:
    top_k: int = 3
    ignore_priors: bool = False
    camera: CameraKind | None = None
    camera_height_m: float | None = None
    area_px: tuple[float, float, float, float] | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.top_k <= MAX_TOP_K:
            raise BadOption(f"Cannot return {self.top_k} candidates.", f"Ask for 1 to {MAX_TOP_K}.")
        if self.camera not in (None, *CAMERA_KINDS):
            raise BadOption(
                f"{self.camera!r} is not a kind of camera.", f"Use {', '.join(CAMERA_KINDS)}."
            )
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
