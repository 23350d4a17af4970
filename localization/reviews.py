"""What reviewers said of the photos in a training set, and how such a set is split."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from localization.arrays import Floats
from localization.frames import MapFrame
from localization.options import LocateOptions
from localization.sites import Site
from localization.truth import Truth, by_photo, truth_of

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Review:
    split: str
    flagged: bool
    reason: str | None
    camera: str | None
    negatives: tuple[Truth, ...]
    """Poses that are known to be wrong."""

    @property
    def off_map(self) -> bool:
        return self.reason == "off_map"

    def over(self, options: LocateOptions) -> LocateOptions:
        return replace(options, camera=self.camera) if self.camera in options.cameras else options


def split_at(xy_m: Floats, block_m: float) -> str:
    """By square blocks in a fixed pattern, so a place keeps its split from one set to the next."""
    column, row = (math.floor(each / block_m) for each in xy_m)
    return {1: "test", 5: "validation"}.get((column + 3 * row) % 7, "train")


def read_reviews(site: Site, frame: MapFrame) -> dict[Path, Review]:
    def review_of(entry: Any) -> Review:
        if not isinstance(entry, dict) or entry.get("split") not in SPLITS:
            raise LookupError(f"its split must be one of {', '.join(SPLITS)}")
        if not isinstance(negatives := entry.get("negatives") or [], list):
            raise LookupError("its negatives must be a list")
        reason, camera = (entry.get(key) and str(entry[key]) for key in ("reason", "camera"))
        wrong = tuple(truth_of(pose, frame) for pose in negatives)
        return Review(entry["split"], entry.get("verdict") == "flagged", reason, camera, wrong)

    return by_photo(site, site.reviews, "review", review_of)
