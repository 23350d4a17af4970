"""What an import found, and what the map is therefore good for."""

import math
from typing import Any

import numpy as np

from localization.maps import OverheadMap
from webapp.photos.models import Review
from webapp.projects.models import Project

_GROUND_PIXEL_M = 1.0
_SAMPLE_PX = 256


def describe_import(source: OverheadMap, converted: OverheadMap) -> dict[str, Any]:
    frame = source.frame
    whole = converted.read_window(0, 0, frame.width, frame.height, _SAMPLE_PX, _SAMPLE_PX)
    share, pixel_m2 = float(whole.valid.mean()), np.linalg.det(frame.ground_from_pixel)
    x_m, y_m = frame.metres_per_pixel
    notes = {
        "It has no place on the globe, so GPS tags are not used and positions are in pixels.": (
            frame.crs_wkt is None
        ),
        "Its pixels are over 1 m, which is too coarse for photos taken on the ground.": (
            max(x_m, y_m) > _GROUND_PIXEL_M
        ),
        "Its pixels are not square on the ground.": abs(math.log(x_m / y_m)) > 0.05,
        "It is stored mirrored, and is drawn as stored.": pixel_m2 < 0,
        "Over half of it is empty. Nothing is matched there.": share < 0.5,
    }
    return {
        "source": source.source_format,
        "imagery_share": round(share, 3),
        "imagery_ha": round(share * abs(pixel_m2) * frame.width * frame.height / 1e4, 2),
        "notes": [note for note, holds in notes.items() if holds],
    }


def describe_photos(project: Project) -> list[str]:
    """For the map that has just been put into use."""
    decided = project.photos.exclude(decision=None)
    counts = {
        "Photos whose GPS position is off this map": project.photos.filter(off_map=True),
        "Decisions carried over": decided.exclude(review=Review.PENDING),
        "Decisions that could not be carried over, whose photos are back in the queue": (
            decided.filter(review=Review.PENDING)
        ),
    }
    return [f"{label}: {count}." for label, photos in counts.items() if (count := photos.count())]
