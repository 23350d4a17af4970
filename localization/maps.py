"""Reads an overhead map in windows, as RGB with a mask."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from localization.borders import Border, find_borders
from localization.colours import Colours
from localization.errors import BadMap, CrossfixError, MapTooCoarse, ScaleNeeded
from localization.folders import digest_of
from localization.frames import MapFrame
from localization.images import Patch
from localization.roadmaps.palette import ROAD_MAP_TAG, in_palette
from localization.sidecars import Georeference, beside, georeference

# Formats that hold their own pixels. Others, such as VRT, can point at any file or address.
DRIVERS = ["GTiff", "JPEG", "PNG", "WEBP", "JP2OpenJPEG", "MBTiles"]
MAP_SUFFIXES = (".tif", ".tiff", ".jp2", ".mbtiles", ".png", ".jpg", ".jpeg", ".webp")
MAX_SIDE_PX = 200_000
# Even from a kilometre up, a photo would cover only some dozens of such pixels.
COARSEST_PIXEL_M = 20.0
_MAX_BLOCK_VALUES = 2**28
_OVERVIEW_SIDE_PX = 1024
_FORMAT_HINT = "Use a GeoTIFF, JPEG, PNG, WebP, JPEG 2000 or MBTiles file."
_SCALE_HINT = "Give its scale in metres per pixel, control points, or its world file and .prj."

# A plain image is a valid map once it has a scale.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class OverheadMap:
    def __init__(
        self, path: Path, raster: DatasetReader, frame: MapFrame, name: str | None = None
    ) -> None:
        self.path, self.name = path, name or path.name
        self.block_shape: tuple[int, int] = raster.block_shapes[0]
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

    @property
    def source_format(self) -> str:
        return f"{self._raster.driver}, {self._raster.count} × {self._raster.dtypes[0]}"

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the pixels, the mask or the scale do."""
        return self.frame.fingerprint(digest_of(Path(name)) for name in sorted(self._raster.files))

    @cached_property
    def _colours(self) -> Colours:
        with _reading(self.name):
            return Colours.of(self._raster, self._overview_size[::-1])

    @property
    def stretch(self) -> tuple[float, float] | None:
        return self._colours.stretch

    def stretch_to(self, low: float, high: float) -> None:
        self._colours = replace(self._colours, stretch=(low, high))

    def keep_borders(self) -> None:
        """For a tile of a mosaic, whose edge may run through a white roof."""
        self._borders = []

    @cached_property
    def is_road_map(self) -> bool:
        """By its tag, or by its colours where another program has saved it without."""
        if self._raster.tags().items() >= ROAD_MAP_TAG.items():
            return True
        return not self._is_converted and in_palette(self._overview)

    @property
    def _is_converted(self) -> bool:
        return bool(self._raster.tags().get("CROSSFIX_MASK") == "complete")

    @cached_property
    def _overview(self) -> Patch:
        whole = Window(0, 0, self.width, self.height)
        return self._read(whole, *self._overview_size, Resampling.nearest)

    @cached_property
    def _borders(self) -> list[Border]:
        # A white road that runs along the edge is no border.
        return [] if self._is_converted or self.is_road_map else find_borders(self._overview)

    def _read(self, window: Window, width: int, height: int, method: Resampling) -> Patch:
        with _reading(self.name):
            colours = self._colours
            if colours.palette is not None:
                method = Resampling.nearest
            where = {"window": window, "out_shape": (height, width)}
            bands = self._raster.read(colours.bands, resampling=method, **where)
            valid = colours.opaque(bands)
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
        patch.rgb[top:bottom, left:right] = part.rgb
        if not valid.all():
            patch.rgb[top:bottom, left:right] *= valid[..., None]
        patch.valid[top:bottom, left:right] = valid
        return patch


def _inside(start: float, stop: float, count: int, limit: int) -> tuple[np.ndarray, int, int]:
    """Of `count` cells from start to stop: the centres that lie in 0..limit, and their range."""
    centres = start + (np.arange(count) + 0.5) * (stop - start) / count
    first, last = np.searchsorted(centres, (0, limit))
    return centres[first:last], int(first), int(last)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        # GDAL's fast path gives a small PNG that is cut short wrong pixels, and no error.
        with rasterio.Env(GDAL_PNG_WHOLE_IMAGE_OPTIM="NO"):
            yield
    except (RasterioError, CPLE_BaseError, UnicodeError) as error:
        raise BadMap(
            f"{name} is damaged, or is not a kind of map that can be read.", _FORMAT_HINT
        ) from error


def _open_raster(path: Path, name: str) -> DatasetReader:
    if not path.is_file():
        raise BadMap(f"There is no map file at {path}.", "Check the path.")
    with _reading(name):
        raster = DatasetReader(path.absolute(), driver=DRIVERS, sharing=False)
    fault = None
    if not raster.count:
        fault = BadMap(f"{name} holds no picture.", _FORMAT_HINT)
    elif max(raster.shape) > MAX_SIDE_PX:
        fault = BadMap(f"{name} is over {MAX_SIDE_PX:,} pixels a side.", "Crop it to the site.")
    elif math.prod(raster.block_shapes[0]) * raster.count > _MAX_BLOCK_VALUES:
        fault = BadMap(
            f"{name} is stored in blocks too large to read.", "Export it as a tiled GeoTIFF."
        )
    if fault:
        raster.close()
        raise fault
    return raster


def _placing(
    raster: DatasetReader, path: Path, sidecars: Mapping[str, bytes] | None
) -> Georeference:
    own = Georeference(
        None if raster.transform.is_identity else tuple(raster.transform[:6]),
        raster.crs.to_wkt(version="WKT2_2019") if raster.crs else None,
    )
    # A local grid says nothing of the globe, so a .prj comes before it.
    local = Georeference(crs_wkt=own.crs_wkt if (own.crs_wkt or "").startswith("ENGCRS") else None)
    own = replace(own, crs_wkt=None) if local.crs_wkt else own
    # Files that happen to lie beside a raster must not spoil one that needs none of them.
    if sidecars is None:
        sidecars = {} if own.affine and own.crs_wkt else beside(path)
    return georeference(own, sidecars) | local


def _frame_of(
    raster: DatasetReader, placing: Georeference, metres_per_pixel: float | None
) -> MapFrame | None:
    """None where the scale is unknown."""
    if metres_per_pixel is not None:
        check_scale(metres_per_pixel)
    if placing.affine and placing.crs_wkt:
        frame = MapFrame(raster.width, raster.height, placing.affine, placing.crs_wkt)
        if _is_placed(frame):
            _check_agreement(frame, metres_per_pixel)
            return frame
        crs = CRS.from_wkt(placing.crs_wkt)
        if (
            metres_per_pixel is None
            and crs.is_engineering
            and crs.axis_info[0].unit_name != "unknown"
        ):
            # A local site grid: true lengths, but no place on the globe.
            a, b, _, d, e, _ = placing.affine
            metres_per_pixel = (
                math.sqrt(abs(a * e - b * d)) * crs.axis_info[0].unit_conversion_factor
            )
            check_scale(metres_per_pixel)
    if metres_per_pixel is None:
        return None
    return MapFrame(raster.width, raster.height, given_metres_per_pixel=metres_per_pixel)


def _is_placed(frame: MapFrame) -> bool:
    try:
        with np.errstate(all="ignore"):
            return bool(np.isfinite(frame.pixel_from_ground).all())
    except (ProjError, np.linalg.LinAlgError, ValueError):
        return False


def check_scale(metres_per_pixel: float) -> None:
    if not 1e-4 <= metres_per_pixel <= 1e4:
        raise BadMap(
            f"{metres_per_pixel:g} metres per pixel is not a usable scale.",
            "Give the ground width of one pixel, such as 0.25.",
        )


def check_frame(frame: MapFrame, name: str) -> None:
    if not _is_placed(frame):
        raise BadMap(f"{name} has no place on the globe.", _SCALE_HINT)
    if (pixel_m := max(frame.metres_per_pixel)) > COARSEST_PIXEL_M:
        raise MapTooCoarse(
            f"{name} has pixels of {pixel_m:,.0f} m, which is too coarse to find a photo on.",
            "Use imagery of 1 m a pixel or finer for photos from the ground, or 5 m for drones.",
        )
    check_scale(min(frame.metres_per_pixel))


def _check_agreement(frame: MapFrame, metres_per_pixel: float | None) -> None:
    own_m = math.sqrt(math.prod(frame.metres_per_pixel))
    if metres_per_pixel is not None and not math.isclose(own_m, metres_per_pixel, rel_tol=0.1):
        raise BadMap(
            f"The map's georeference says {own_m:.3g} metres per pixel, not {metres_per_pixel:g}.",
            "Leave the scale out: it is only for maps with no georeference.",
        )


def describe_map(
    path: Path,
    metres_per_pixel: float | None = None,
    sidecars: Mapping[str, bytes] | None = None,
    name: str | None = None,
) -> dict[str, Any]:
    """What a map's header says, even where it has no scale or is too coarse."""
    with _open_raster(path, name or path.name) as raster:
        placing = _placing(raster, path, sidecars)
        frame, crs = (
            _frame_of(raster, placing, metres_per_pixel),
            placing.crs_wkt and CRS(placing.crs_wkt),
        )
        return {
            "width": raster.width,
            "height": raster.height,
            "metres_per_pixel": list(frame.metres_per_pixel) if frame else None,
            "crs": (":".join(crs.to_authority() or ()) or crs.name) if crs else None,
        }


def open_map(
    path: str | os.PathLike[str],
    metres_per_pixel: float | None = None,
    sidecars: Mapping[str, bytes] | None = None,
    name: str | None = None,
) -> OverheadMap:
    """`sidecars` are in place of those beside the file, and `name` is for messages."""
    path = Path(path)
    name = name or path.name
    raster = _open_raster(path, name)
    try:
        placing = _placing(raster, path, sidecars)
        frame = _frame_of(raster, placing, metres_per_pixel)
        if frame is None:
            fault = "usable coordinate system" if placing.affine else "georeference"
            raise ScaleNeeded(f"{name} has no {fault}, so its scale is unknown.", _SCALE_HINT)
        check_frame(frame, name)
    except CrossfixError:
        raster.close()
        raise
    return OverheadMap(path, raster, frame, name)
