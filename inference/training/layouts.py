"""Reads the public cross-view data sets as they are laid out on disk.

Each photo has its own aerial picture, north up. Panoramas have north in their middle column.
"""

import csv
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from inference.training.examples import Example, Overhead, site_examples
from localization.errors import BadOption
from localization.frames import turn
from localization.options import LocateOptions
from localization.profiles import CameraProfile
from localization.reviews import split_at
from localization.sites import read_site
from localization.texts import decode
from localization.truth import Truth

_EARTH_M = 6_378_137
_BLOCK_M = 500.0
_RADIUS_M = 4.0
_KEPT_SIDE = 0.75
_ON_A_CAR = LocateOptions(camera="panorama", camera_height_m=2.5)


@dataclass(frozen=True)
class _Pair:
    photo: Path
    aerial: Path
    metres_per_pixel: float
    split: str
    offset_m: tuple[float, float] = (0, 0)
    """Of the camera from the picture's middle, right and down."""
    heading_rad: float = 0.0
    options: LocateOptions = _ON_A_CAR
    radius_m: float = _RADIUS_M


def read_examples(folder: Path, metres_per_pixel: float | None = None) -> list[Example]:
    """From a site folder or a data set, told apart by what the folder holds."""
    for name, (sign, read) in _LAYOUTS.items():
        if not (folder / "photos").is_dir() and any(folder.glob(sign)):
            try:
                pairs = (
                    each for each in read(folder) if each.photo.exists() and each.aerial.exists()
                )
                return [_example(each, metres_per_pixel or each.metres_per_pixel) for each in pairs]
            except (OSError, ValueError, LookupError, csv.Error, MatReadError) as error:
                raise BadOption(
                    f"{folder} looks like {name}, but cannot be read: {error}.",
                    "docs/training.md lists the files that it needs.",
                ) from error
    site = read_site(folder)
    return site_examples(replace(site, metres_per_pixel=metres_per_pixel or site.metres_per_pixel))


def _example(pair: _Pair, metres_per_pixel: float) -> Example:
    """Cut off centre, or the network would learn that the camera is always in the middle."""
    with Image.open(pair.aerial) as picture:
        size_px = np.array(picture.size)
    kept_px = (_KEPT_SIDE * size_px).astype(int)
    xy_px = size_px / 2 + np.array(pair.offset_m) / metres_per_pixel
    rng = np.random.default_rng(zlib.crc32(pair.photo.name.encode(errors="replace")))
    corner_px = (
        (xy_px - kept_px * rng.uniform(0.35, 0.65, 2)).clip(0, size_px - kept_px).astype(int)
    )
    x0, y0, x1, y1 = np.hstack([corner_px, corner_px + kept_px]).tolist()
    truth = Truth((xy_px - corner_px) * metres_per_pixel, pair.heading_rad, {}, pair.radius_m)
    overhead = Overhead(str(pair.aerial), pair.aerial, metres_per_pixel, (x0, y0, x1, y1))
    return Example(pair.photo, overhead, pair.options, truth, pair.split)


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in decode(path.read_bytes()).splitlines() if line.strip()]


def _pixel_m(lat: float, zoom: int) -> float:
    """Of Web Mercator tiles."""
    return math.tau * _EARTH_M * math.cos(math.radians(lat)) / 2 ** (zoom + 8)


def _split(xy_m: np.ndarray) -> str:
    return split_at(xy_m, _BLOCK_M).replace("test", "train")


def _metres(lat: float, lon: float, near_lat: float) -> np.ndarray:
    return np.radians([lon * math.cos(math.radians(near_lat)), -lat]) * _EARTH_M


def _cvusa(root: Path) -> Iterator[_Pair]:
    """Its lists give no places, but its pairs lie far apart. The scale is that of 38° north."""
    for name, split in (("train", "train"), ("val", "validation")):
        for aerial, photo, *_ in csv.reader(_lines(root / "splits" / f"{name}-19zl.csv")):
            yield _Pair(root / photo.strip(), root / aerial.strip(), _pixel_m(38, 19), split)


def _cvact(root: Path) -> Iterator[_Pair]:
    """Its pictures are of zoom 20, enlarged twice."""
    table = loadmat(root / "ACT_data.mat")
    for name, utm in zip(table["panoIds"], table["utm"], strict=True):
        for folder in (root, root / "ANU_data_small"):
            photo = folder / "streetview" / f"{name}_grdView.jpg"
            aerial = folder / "satview_polish" / f"{name}_satView_polish.jpg"
            yield _Pair(photo, aerial, _pixel_m(-35.3, 21), _split(utm))


def _vigor(root: Path) -> Iterator[_Pair]:
    """By the places in the file names: the lists' own offsets assume one scale for all cities."""
    for labels in sorted(root.glob("splits*/*/pano_label_balanced.txt")):
        if labels.parents[1] != min(root.glob("splits*")):
            continue
        city = root / labels.parent.name
        for photo, aerial, *_ in map(str.split, _lines(labels)):
            lat, lon = map(float, photo.split(",")[1:3])
            middle = list(map(float, aerial.rpartition(".")[0].split("_")[1:3]))
            right_m, down_m = _metres(lat, lon, lat) - _metres(middle[0], middle[1], lat)
            split = _split(_metres(lat, lon, round(lat)))
            paths = city / "panorama" / photo, city / "satellite" / aerial
            yield _Pair(*paths, _pixel_m(lat, 20), split, (right_m, down_m))


def _kitti(root: Path) -> Iterator[_Pair]:
    """Split by place and not by drive, as drives share streets."""

    @cache
    def options(day: str) -> LocateOptions:
        lines = _lines(root / "raw_data" / day / "calib_cam_to_cam.txt")
        values = {name: rest.split() for name, _, rest in (line.partition(":") for line in lines)}
        half = float(values["S_rect_02"][0]) / float(values["P_rect_02"][0]) / 2
        camera = CameraProfile(
            "KITTI", "perspective", None, 1.65, 90, 2 * math.degrees(math.atan(half))
        )
        return LocateOptions(camera=camera.name, profiles=(camera,))

    for aerial in sorted(root.glob("satmap/*/*/*.png")):
        drive = root / "raw_data" / aerial.parent.relative_to(root / "satmap")
        if (oxts := drive / "oxts" / "data" / f"{aerial.stem}.txt").exists():
            lat, lon, _, _, _, yaw_rad = map(float, _lines(oxts)[0].split()[:6])
            heading_rad = (math.pi / 2 - yaw_rad) % math.tau
            # The left colour camera is ahead of the receiver, and a little to its right.
            right_m, down_m = turn(heading_rad) @ (0.26, -1.08)
            yield _Pair(
                drive / "image_02" / "data" / aerial.name,
                aerial,
                _pixel_m(lat, 19),
                _split(_metres(lat, lon, round(lat))),
                (right_m, down_m),
                heading_rad,
                options(drive.parent.name),
                radius_m=1.5,
            )


_LAYOUTS: dict[str, tuple[str, Callable[[Path], Iterator[_Pair]]]] = {
    "CVUSA": ("splits/train-19zl.csv", _cvusa),
    "CVACT": ("ACT_data.mat", _cvact),
    "VIGOR": ("splits*/*/pano_label_balanced.txt", _vigor),
    "KITTI": ("satmap", _kitti),
}
