"""Reads photos: the header at once, the pixels on demand and upright."""

import io
import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np
import pi_heif
from PIL import Image, ImageCms, UnidentifiedImageError
from PIL.ExifTags import Base

from localization.arrays import Pixels
from localization.errors import BadPhoto, PhotoTooLarge
from localization.images import resize
from localization.profiles import CameraKind
from localization.tags import SphereCrop, Tags, read_tags

MAX_PIXELS = 250_000_000
MAX_BYTES = 256 << 20
SUFFIXES = {".jpg", ".jpeg", ".mpo", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif"}
_DAMAGE = (
    OSError,
    EOFError,
    SyntaxError,
    ValueError,
    RuntimeError,
    LookupError,
    TypeError,
    struct.error,
)
_FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"]
_REDUCIBLE = ("RGB", "RGBA", "L", "LA", "CMYK", "I", "F")
_NO_PHOTOS = {
    "mp4 mov avi mkv m4v lrv lrf insv": "It is a video.",
    "dng raw cr2 cr3 nef arw orf rw2 raf": "It is a RAW file. Its JPEG twin is what is read.",
    "csv gpx": "It is a table or a track. Give it as the photos' positions.",
    "zip 7z rar tar gz": "It is an archive. Unpack it first.",
}

pi_heif.register_heif_opener()
# Pillow refuses at twice its limit, and only warns below that.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Photo:
    path: Path
    width: int
    height: int
    tags: Tags

    def pixels(self, long_side_px: int) -> Pixels:
        """Upright RGB as (rows, columns, 3), no larger than the file's own size."""
        scale = min(1.0, long_side_px / max(self.width, self.height))
        with _opened(self.path) as image:
            # JPEG decodes at a half, a quarter or an eighth of its size for far less.
            # Rounded down, or an odd side would rule that out.
            across, down = (max(1, int(side * scale + 1e-6)) for side in image.size)
            image.draft("RGB", (across, down))
            image.load()
            # Shrunk before it is turned or converted, since each of those makes a copy.
            factor = int(max(image.size) / max(1, long_side_px) / 2)
            small = image.reduce(factor) if factor > 1 and image.mode in _REDUCIBLE else image
            rgb = _upright(_to_rgb(small), image.getexif().get(Base.Orientation))
        width, height = (max(1, round(side * scale)) for side in (self.width, self.height))
        # An odd side may decode one pixel longer, and resampling that costs as much as decoding.
        return rgb if max(rgb.shape[:2]) == max(width, height) else resize(rgb, width, height)

    @cached_property
    def sphere(self) -> SphereCrop | None:
        """Set for panoramas: by their tags, or where a wide picture's two ends meet."""
        if self.tags.sphere or self.width < 1.95 * self.height:
            return self.tags.sphere
        return self.full_circle if _ends_meet(self.pixels(512)) else None

    @property
    def full_circle(self) -> SphereCrop:
        return SphereCrop.full_circle(self.height / self.width)

    @property
    def kind(self) -> CameraKind | None:
        """None where it takes the network to tell a view from above from one on the ground."""
        if self.sphere:
            return "panorama"
        return "drone" if self.tags.is_drone else None

    @property
    def device(self) -> str:
        """The same for all photos of one camera."""
        sides = sorted((self.width, self.height))
        return f"{self.tags.model} {self.tags.serial} {sides[1]}×{sides[0]}".strip()

    def describe(self) -> dict[str, Any]:
        tags = self.tags
        return {
            "width": self.width,
            "height": self.height,
            "lat": tags.lat,
            "lon": tags.lon,
            "heading_deg": tags.heading_deg,
            "camera": self.kind,
            "position_error_m": tags.position_error_m,
            "height_m": tags.height_m,
            "tilt_deg": tags.tilt_deg,
            "focal_px": None if self.sphere else tags.focal_px,
            "sphere": self.sphere and asdict(self.sphere),
            "exif_model": tags.model or None,
            "device": self.device,
            "taken_s": tags.taken_s,
            "zone_s": tags.zone_s,
            "gps_no_fix": tags.no_fix,
        }


def read_photo(path: str | os.PathLike[str]) -> Photo:
    path = Path(path)
    with _opened(path) as image:
        width, height = image.size
        # Pillow's TIFF reader reports the upright size already.
        if image.format != "TIFF" and image.getexif().get(Base.Orientation) in (5, 6, 7, 8):
            width, height = height, width
        return Photo(path, width, height, read_tags(image, width, height))


def true_suffix(path: Path) -> str:
    """By the file's content, whatever its name says."""
    with _opened(path) as image:
        others = {"PNG": ".png", "TIFF": ".tif", "WEBP": ".webp", "HEIF": ".heic"}
        return others.get(image.format or "", ".jpg")


def find_photos(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Files as given, and the photos anywhere under each folder, by name."""
    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            found += sorted(file for file in path.rglob("*") if _is_photo(file, path))
        else:
            found.append(path)
    return list(dict.fromkeys(found))


def is_hidden(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(part.startswith((".", "__MACOSX")) and part != ".." for part in parts)


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise PhotoTooLarge(f"A photo may have {MAX_BYTES >> 20} MiB.", "Save a smaller copy.")


def why_skipped(name: str) -> str | None:
    """Why a file in a folder or a zip is not taken for a photo, by its path there."""
    if is_hidden(name):
        return "It is a hidden or system file."
    suffix = PurePosixPath(name).suffix.lower()
    if suffix in SUFFIXES:
        return None
    reasons = (reason for suffixes, reason in _NO_PHOTOS.items() if suffix[1:] in suffixes.split())
    return next(reasons, "It is not a JPEG, PNG, TIFF, WebP or HEIC photo.")


def _is_photo(file: Path, root: Path) -> bool:
    return not why_skipped(file.relative_to(root).as_posix()) and file.is_file()


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    if not path.is_file():
        raise BadPhoto(f"There is no photo at {path}.", "Check the path.")
    if path.stat().st_size == 0:
        raise BadPhoto("The file is empty.", "Copy it from the camera again.")
    check_size(path.stat().st_size)
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except Image.DecompressionBombError as error:
        raise PhotoTooLarge(
            f"The photo has over {MAX_PIXELS // 10**6} million pixels.", "Save a smaller copy."
        ) from error
    except UnidentifiedImageError as error:
        raise BadPhoto(
            "The file is not a kind of photo that can be read.",
            "Use JPEG, PNG, TIFF, WebP or HEIC.",
        ) from error
    except PermissionError as error:
        raise BadPhoto("The file may not be read.", "Check its permissions.") from error
    except _DAMAGE as error:
        raise BadPhoto(
            f"The photo is damaged or cut short ({error}).", "Copy it from the camera again."
        ) from error


def _upright(rgb: Pixels, orientation: Any) -> Pixels:
    """Not exif_transpose, which fails on cameras whose other tags it cannot write back."""
    if orientation in (5, 6, 7, 8):
        rgb = np.asarray(cv2.transpose(rgb), np.uint8)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return rgb if flip is None else np.asarray(cv2.flip(rgb, flip), np.uint8)


def _to_rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion would clip everything over 255 to white.
        grey = np.nan_to_num(np.asarray(image, dtype=np.float32))
        low, high = float(grey.min()), float(grey.max())
        image = Image.fromarray(((grey - low) * (255 / max(high - low, 1e-9))).astype(np.uint8))
    elif image.has_transparency_data:
        # What lies under a clear pixel was never meant to be seen.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
                or image
            )
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _ends_meet(rgb: Pixels) -> bool:
    """Whether the first and last columns differ like neighbours, not like strangers."""
    picture = rgb.astype(np.float32)

    def gap(columns: int) -> float:
        return float(np.abs(picture[:, columns:] - picture[:, :-columns]).mean())

    width = picture.shape[1]
    return width >= 16 and gap(width - 1) < (gap(1) + gap(width // 3)) / 2
