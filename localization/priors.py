"""What is known of a photo's place before it is matched. Tags are soft; a search area is hard."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from localization.arrays import Floats, Mask
from localization.cameras import Camera
from localization.errors import BadOption
from localization.frames import MapFrame, PixelPose, angle_between, corners, transform
from localization.levels import Box
from localization.options import LocateOptions
from localization.tags import Tags

_GPS_ERROR_M = 10.0
# GPS errors are stated as a radius that holds two fixes in three.
RADIUS_PER_SIGMA = 1.5
_WRONG_POSITION = 0.01
_NOTED_M = 30.0
COMPASS_RAD = math.radians(20)
_WRONG_HEADING = 0.1
PRIOR_WIDTH = 7


def check_area(frame: MapFrame, area_px: tuple[float, float, float, float]) -> None:
    if not Box.around(corners(*area_px)).clip(Box(0, 0, frame.width, frame.height)).area:
        raise BadOption(
            "The search area lies outside the map.",
            f"Give map pixels within 0,0,{frame.width},{frame.height}.",
        )


@dataclass(frozen=True)
class Prior:
    frame: MapFrame
    xy_m: Floats | None = None
    sigma_m: float = math.inf
    heading_rad: float | None = None
    area_px: tuple[float, float, float, float] | None = None

    @classmethod
    def of(cls, frame: MapFrame, tags: Tags, options: LocateOptions) -> "Prior":
        area_px = options.area_px
        if area_px:
            check_area(frame, area_px)
        if options.ignore_priors:
            return cls(frame, area_px=area_px)
        xy_m = heading_rad = None
        if tags.xy_px is not None:
            xy_m, heading_rad = frame.ground_pose(PixelPose(*tags.xy_px, tags.theta or 0))
            heading_rad = None if tags.theta is None else heading_rad
        elif frame.crs_wkt is None:
            return cls(frame, area_px=area_px)
        else:
            middle_px = np.array([frame.width, frame.height]) / 2
            if tags.lon is not None and tags.lat is not None:
                xy_m = frame.ground_of(tags.lon, tags.lat)
            if (heading_deg := tags.heading_at(*frame.to_lon_lat(*middle_px))) is not None:
                heading_rad = frame.ground_heading(heading_deg, middle_px)
        sigma_m = (tags.position_error_m or _GPS_ERROR_M) / RADIUS_PER_SIGMA
        return cls(frame, xy_m, sigma_m, heading_rad, area_px)

    def or_made_up(self, true_m: Floats, rng: np.random.Generator) -> "Prior":
        """For validation, in which searching the whole map for each photo would take too long."""
        if self.xy_m is not None:
            return self
        return replace(self, xy_m=rng.normal(true_m, _GPS_ERROR_M), sigma_m=_GPS_ERROR_M)

    def log_position(self, xy_m: Floats, slack_m: float) -> Floats:
        """0 at the tag and bounded far from it. `slack_m` allows for the map's own offset."""
        if self.xy_m is None:
            return np.zeros(xy_m.shape[:-1])
        squared = np.square(xy_m - self.xy_m).sum(axis=-1) / (self.sigma_m**2 + slack_m**2)
        return np.log(_WRONG_POSITION + (1 - _WRONG_POSITION) * np.exp(-squared / 2))

    def chance_within(self, cells_m: Floats, cell_m: float, slack_m: float) -> float:
        """That the tag means one of the square cells with these (cells, 2) centres."""
        density = np.exp(self.log_position(cells_m, slack_m)) - _WRONG_POSITION
        return (
            float(density.clip(0).sum()) * cell_m**2 / (math.tau * (self.sigma_m**2 + slack_m**2))
        )

    def log_heading(self, heading_rad: Floats) -> Floats:
        if self.heading_rad is None:
            return np.zeros(np.shape(heading_rad))
        near = np.exp((np.cos(heading_rad - self.heading_rad) - 1) / COMPASS_RAD**2)
        return np.log(_WRONG_HEADING + (1 - _WRONG_HEADING) * near)

    def vector(self, corner_m: Floats | float, size_m: Floats | float) -> Floats:
        """For the network, with the position from −1 to 1 across a box. All 0 for no prior."""
        values = np.zeros(PRIOR_WIDTH, np.float32)
        if self.xy_m is not None:
            across = (2 * (self.xy_m - corner_m) / size_m - 1).clip(-3, 3)
            values[:4] = 1, *across, math.log1p(min(self.sigma_m, 1000)) - 2
        if self.heading_rad is not None:
            values[4:] = 1, math.cos(self.heading_rad), math.sin(self.heading_rad)
        return values

    def disagreements(self, camera: Camera) -> Iterator[str]:
        """Sentences on the tags that this camera contradicts."""
        if self.xy_m is not None:
            apart_m = float(np.linalg.norm(camera.xy_m - self.xy_m))
            if apart_m > 3 * self.sigma_m + _NOTED_M:
                apart = f"{apart_m:.0f} m" if apart_m < 10_000 else "over 10 km"
                yield f"The first candidate is {apart} from the photo's GPS position."
        if self.heading_rad is not None:
            turned_rad = angle_between(camera.heading_rad, self.heading_rad)
            if turned_rad > 3 * COMPASS_RAD:
                turned = f"{math.degrees(turned_rad):.0f}°"
                yield f"The first candidate faces {turned} away from the photo's heading tag."

    def allows(self, xy_m: Floats) -> Mask:
        if self.area_px is None:
            return np.ones(xy_m.shape[:-1], bool)
        xy_px = transform(self.frame.pixel_from_ground, xy_m)
        return np.asarray(((xy_px >= self.area_px[:2]) & (xy_px <= self.area_px[2:])).all(axis=-1))

    def anywhere(self, cell_m: float, reach_m: float = 0) -> Box:
        """The cells within `reach_m` of the search area, or of the map."""
        x0, y0, x1, y1 = self.area_px or (0, 0, math.inf, math.inf)
        area_px = corners(
            max(x0, 0), max(y0, 0), min(x1, self.frame.width), min(y1, self.frame.height)
        )
        area = Box.around(transform(self.frame.ground_from_pixel, area_px) / cell_m)
        return area.grow(math.ceil(reach_m / cell_m))

    def nearby(self, cell_m: float, slack_m: float, reach_m: float = 0) -> Box | None:
        """The cells of `anywhere` within `reach_m` of where the tag may mean. None for none."""
        if self.xy_m is None:
            return None
        radius_m = 3 * math.hypot(self.sigma_m, slack_m) + reach_m
        box = Box.around(np.array([self.xy_m - radius_m, self.xy_m + radius_m]) / cell_m)
        box = box.clip(self.anywhere(cell_m, reach_m))
        return box if box.area else None
