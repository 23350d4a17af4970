"""Reads an overhead map in windows, as RGB with a mask."""

import hashlib
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from pyproj.exceptions import ProjError
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from localization.borders import Border, find_borders
from localization.colours import Colours
from localization.errors import BadMap
from localization.folders import replacing
from localization.frames import MapFrame
from localization.images import Patch

# Formats that hold their own pixels. Others, such as VRT, can point at any file or address.
DRIVERS = ["GTiff", "JPEG", "PNG", "WEBP", "JP2OpenJPEG", "MBTiles"]
MAX_SIDE_PX = 200_000
_OVERVIEW_SIDE_PX = 1024
_FORMAT_HINT = "Use a GeoTIFF, JPEG, PNG, WebP, JPEG 2000 or MBTiles file."
_SCALE_HINT = "Give its scale in metres per pixel, or use a georeferenced copy."

# A plain image is a valid map once it has a scale.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class OverheadMap:
    def __init__(self, path: Path, raster: DatasetReader, frame: MapFrame) -> None:
        self.path = path
        self.frame = frame
        self.width, self.height = frame.width, frame.height
        self._raster = raster
        shrink = max(1.0, max(self.width, self.height) / _OVERVIEW_SIDE_PX)
        self._overview_size = (math.ceil(self.width / shrink), math.ceil(self.height / shrink))

    def __enter__(self) -> "OverheadMap":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._raster.close()

    def describe(self) -> dict[str, Any]:
        return _describe(self._raster, self.frame)

    @property
    def source_format(self) -> str:
        return f"{self._raster.driver}, {self._raster.count} × {self._raster.dtypes[0]}"

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the pixels, the mask or the scale do."""
        digest = hashlib.sha256(self.frame.ground_from_pixel.round(9).tobytes())
        for name in sorted(self._raster.files):
            with Path(name).open("rb") as file:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
        return digest.hexdigest()[:32]

    @cached_property
    def _colours(self) -> Colours:
        return Colours.of(self._raster, self._overview_size[::-1])

    @cached_property
    def _borders(self) -> list[Border]:
        if self._raster.tags().get("CROSSFIX_MASK") == "complete":
            return []
        whole = Window(0, 0, self.width, self.height)
        return find_borders(self._read(whole, *self._overview_size, Resampling.nearest))

    def _read(self, window: Window, width: int, height: int, method: Resampling) -> Patch:
        with _reading(self.path):
            colours = self._colours
            if colours.palette is not None:
                method = Resampling.nearest
            where = {"window": window, "out_shape": (height, width)}
            bands = self._raster.read(colours.bands, resampling=method, **where)
            valid = np.isfinite(bands).all(axis=0)
            flags = self._raster.mask_flag_enums[0]
            if MaskFlags.all_valid not in flags:
                # With a nodata value, a pixel is empty only if all its bands are.
                shared = MaskFlags.per_dataset in flags
                masks = self._raster.read_masks(colours.bands[: 1 if shared else 3], **where)
                valid &= masks.any(axis=0)
        return Patch(colours.to_rgb(bands), valid)

    def read_window(
        self, x0: float, y0: float, x1: float, y1: float, out_width: int, out_height: int
    ) -> Patch:
        """A box of the raster's own grid at the given size. It may reach past the edges."""
        patch = Patch.blank(out_width, out_height)
        x_px, left, right = _inside(x0, x1, out_width, self.width)
        y_px, top, bottom = _inside(y0, y1, out_height, self.height)
        if not (x_px.size and y_px.size):
            return patch
        step_x, step_y = (x1 - x0) / out_width, (y1 - y0) / out_height
        window = Window.from_slices(
            (max(0, y0 + top * step_y), min(self.height, y0 + bottom * step_y)),
            (max(0, x0 + left * step_x), min(self.width, x0 + right * step_x)),
        )
        method = Resampling.average if step_x * step_y > 1 else Resampling.bilinear
        part = self._read(window, x_px.size, y_px.size, method)
        valid = part.valid
        for border in self._borders:
            valid &= ~border.covers(part.rgb, x_px / self.width, y_px / self.height)
        patch.rgb[top:bottom, left:right] = part.rgb * valid[..., None]
        patch.valid[top:bottom, left:right] = valid
        return patch

    def write_cog(self, dest: str | os.PathLike[str]) -> None:
        """Write a lossless RGB copy with overviews and a mask, in the same pixel grid."""
        with replacing(Path(dest)) as scratch, rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
            plain = scratch.with_name("plain.partial")
            self._write_rgb(plain)
            rasterio.shutil.copy(
                plain,
                scratch,
                driver="COG",
                compress="deflate",
                level=1,
                predictor=2,
                blocksize=256,
                overview_resampling="average",
                bigtiff="if_safer",
                num_threads="all_cpus",
            )

    def _write_rgb(self, path: Path, side_px: int = 2048) -> None:
        with rasterio.open(
            path,
            "w",
            driver="GTiff",
            width=self.width,
            height=self.height,
            count=3,
            dtype="uint8",
            crs=self._raster.crs,
            transform=self._raster.transform,
            tiled=True,
            bigtiff="if_safer",
        ) as out:
            out.update_tags(CROSSFIX_MASK="complete")
            for y in range(0, self.height, side_px):
                for x in range(0, self.width, side_px):
                    width, height = min(side_px, self.width - x), min(side_px, self.height - y)
                    patch = self.read_window(x, y, x + width, y + height, width, height)
                    window = Window(x, y, width, height)
                    out.write(patch.rgb.transpose(2, 0, 1), window=window)
                    out.write_mask(patch.valid, window=window)


def _inside(start: float, stop: float, count: int, limit: int) -> tuple[np.ndarray, int, int]:
    """Of `count` cells from start to stop: the centres that lie in 0..limit, and their range."""
    centres = start + (np.arange(count) + 0.5) * (stop - start) / count
    first, last = np.searchsorted(centres, (0, limit))
    return centres[first:last], int(first), int(last)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with rasterio.Env():
            yield
    except (RasterioError, CPLE_BaseError) as error:
        raise BadMap(
            f"{path.name} is damaged, or is not a kind of map that can be read.", _FORMAT_HINT
        ) from error


def _open_raster(path: Path) -> DatasetReader:
    if not path.is_file():
        raise BadMap(f"There is no map file at {path}.", "Check the path.")
    with _reading(path):
        raster = DatasetReader(path.absolute(), driver=DRIVERS, sharing=False)
    if max(raster.shape) > MAX_SIDE_PX:
        raster.close()
        raise BadMap(f"{path.name} is over {MAX_SIDE_PX:,} pixels a side.", "Crop it to the site.")
    return raster


def _frame_of(raster: DatasetReader, metres_per_pixel: float | None) -> MapFrame | None:
    """None where the scale is unknown."""
    if metres_per_pixel is not None and not 1e-4 <= metres_per_pixel <= 1e4:
        raise BadMap(
            f"{metres_per_pixel} metres per pixel is not a usable scale.",
            "Give the ground width of one pixel, such as 0.25.",
        )
    if raster.crs and not raster.transform.is_identity:
        affine, wkt = tuple(raster.transform[:6]), raster.crs.to_wkt(version="WKT2_2019")
        frame = MapFrame(raster.width, raster.height, affine, wkt)
        try:
            placed = bool(np.isfinite(frame.pixel_from_ground).all())
        except (ProjError, np.linalg.LinAlgError):
            placed = False
        if placed:
            _check_scale(frame, metres_per_pixel)
            return frame
        if metres_per_pixel is None and "ENGCRS" in wkt and "metre" in wkt:
            # A local site grid: true metres, but no place on the globe.
            metres_per_pixel = math.sqrt(abs(raster.transform.determinant))
    if metres_per_pixel is None:
        return None
    return MapFrame(raster.width, raster.height, given_metres_per_pixel=metres_per_pixel)


def _check_scale(frame: MapFrame, metres_per_pixel: float | None) -> None:
    own_m = math.sqrt(math.prod(frame.metres_per_pixel))
    if metres_per_pixel is not None and not math.isclose(own_m, metres_per_pixel, rel_tol=0.1):
        raise BadMap(
            f"The map's georeference says {own_m:.3g} metres per pixel, not {metres_per_pixel:g}.",
            "Leave the scale out: it is only for maps with no georeference.",
        )


def _describe(raster: DatasetReader, frame: MapFrame | None) -> dict[str, Any]:
    return {
        "width": raster.width,
        "height": raster.height,
        "metres_per_pixel": list(frame.metres_per_pixel) if frame else None,
        "crs": raster.crs.to_string() if raster.crs else None,
    }


def describe_map(path: Path, metres_per_pixel: float | None = None) -> dict[str, Any]:
    """What a map's header says, even where it has no scale."""
    with _open_raster(path) as raster:
        return _describe(raster, _frame_of(raster, metres_per_pixel))


def open_map(path: str | os.PathLike[str], metres_per_pixel: float | None = None) -> OverheadMap:
    path = Path(path)
    raster = _open_raster(path)
    try:
        frame = _frame_of(raster, metres_per_pixel)
        if frame is None:
            fault = "georeference" if raster.transform.is_identity else "usable coordinate system"
            raise BadMap(f"{path.name} has no {fault}, so its scale is unknown.", _SCALE_HINT)
    except BadMap:
        raster.close()
        raise
    return OverheadMap(path, raster, frame)
