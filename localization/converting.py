"""Turns one map file, or several, into a cloud-optimised GeoTIFF."""

import errno
import hashlib
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.transform import Affine
from rasterio.windows import Window

from localization import mosaics
from localization.errors import BadMap
from localization.field import Progress
from localization.folders import cache_dir, replacing
from localization.frames import MapFrame
from localization.maps import MAP_SUFFIXES, OverheadMap, open_map
from localization.mosaics import Mosaic

# GDAL's default is a twentieth of the machine's memory.
_GDAL = {"GDAL_CACHEMAX": 400 * 2**20, "GDAL_TIFF_INTERNAL_MASK": True}
_BLOCK_PX, _WINDOW_PIXELS = 256, 2**23
_SPARE_BYTES = 2**16


@dataclass(frozen=True)
class MapFile:
    path: Path
    name: str | None = None
    """For messages, where the path is not the user's."""
    sidecars: Mapping[str, bytes] | None = None
    """None takes those beside the file."""


@contextmanager
def open_source(
    files: Sequence[MapFile], metres_per_pixel: float | None
) -> Iterator[OverheadMap | Mosaic]:
    if len(files) > mosaics.MAX_FILES:
        raise BadMap(f"A map may have {mosaics.MAX_FILES} files.", "Merge them in your GIS first.")
    with rasterio.Env(**_GDAL), ExitStack() as opened:
        parts = [
            opened.enter_context(open_map(each.path, metres_per_pixel, each.sidecars, each.name))
            for each in files
        ]
        yield Mosaic(parts) if len(parts) > 1 else parts[0]


def map_files(paths: Sequence[Path]) -> list[MapFile]:
    """Files as given, and the rasters in each folder."""
    found: list[Path] = []
    for path in paths:
        inside = sorted(path.iterdir()) if path.is_dir() else []
        rasters = [each for each in inside if each.suffix.lower() in MAP_SUFFIXES]
        found += [each for each in rasters if each.name[0] != "."] if path.is_dir() else [path]
    if not found:
        raise BadMap(f"{paths[0]} holds no map file.", f"Use {', '.join(MAP_SUFFIXES)}.")
    return list(map(MapFile, found))


def one_file(path: Path, progress: Progress = lambda *_: None) -> Path:
    """The path itself, or for a folder the mosaic of its files, which is kept in the cache."""
    if not path.is_dir():
        return path
    files = map_files([path])
    if len(files) == 1:
        return files[0].path
    stats = [(each.resolve(), each.stat()) for each in sorted(path.iterdir())]
    state = [(each, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for each, stat in stats]
    joined = (
        cache_dir() / "mosaics" / f"{hashlib.sha256(ascii(state).encode()).hexdigest()[:32]}.tif"
    )
    if not joined.exists():
        with open_source(files, None) as source:
            write_cog(source, joined, progress=progress)
    return joined


def write_cog(
    source: OverheadMap | Mosaic,
    dest: Path,
    frame: MapFrame | None = None,
    progress: Progress = lambda *_: None,
) -> float:
    """A lossless RGB copy with overviews and a mask, in the same pixel grid.

    `frame` gives it another georeference. Returns the share that holds imagery.
    """
    frame = frame or source.frame
    with replacing(dest) as scratch, rasterio.Env(**_GDAL), _writing(scratch.parent):
        # The plain copy alone takes three bytes a pixel.
        _require_room(scratch.parent, 3 * frame.width * frame.height)
        plain = scratch.with_name("plain.partial")
        share = _write_plain(source, frame, plain, progress)
        _require_room(scratch.parent, 0)
        if not share:
            raise BadMap(
                "The map holds no imagery: all of it is blank or masked.", "Export it again."
            )
        rasterio.shutil.copy(
            plain,
            scratch,
            driver="COG",
            compress="deflate",
            level=1,
            predictor=2,
            blocksize=_BLOCK_PX,
            overview_resampling="average",
            bigtiff="if_safer",
            num_threads="all_cpus",
        )
        _require_room(scratch.parent, 0)
    return share


def copy_with_frame(source: Path, dest: Path, frame: MapFrame) -> None:
    """The same pixels under another georeference, without encoding them again."""
    with replacing(dest) as scratch, _writing(scratch.parent):
        shutil.copyfile(source, scratch)
        # The new header goes to the file's end, which matters only to readers over HTTP.
        with rasterio.open(scratch, "r+", IGNORE_COG_LAYOUT_BREAK=True) as raster:
            if frame.crs_wkt:
                raster.crs, raster.transform = _placing(frame).values()
        _require_room(scratch.parent, 0)


def _placing(frame: MapFrame) -> dict[str, Any]:
    if not (frame.crs_wkt and frame.affine):
        return {}
    return {"crs": rasterio.CRS.from_wkt(frame.crs_wkt), "transform": Affine(*frame.affine)}


def _write_plain(
    source: OverheadMap | Mosaic, frame: MapFrame, path: Path, progress: Progress
) -> float:
    size = {"width": frame.width, "height": frame.height, "count": 3, "dtype": "uint8"}
    windows, valid = _windows(source), 0
    with rasterio.open(
        path, "w", "GTiff", **size, **_placing(frame), tiled=True, bigtiff="if_safer"
    ) as out:
        out.update_tags(CROSSFIX_MASK="complete")
        for done, window in enumerate(windows):
            progress("Converting the map", done, len(windows))
            x, y, width, height = window.flatten()
            patch = source.read_window(x, y, x + width, y + height, width, height)
            out.write(patch.rgb.transpose(2, 0, 1), window=window)
            out.write_mask(patch.valid, window=window)
            valid += int(np.count_nonzero(patch.valid))
    progress("Converting the map", len(windows), len(windows))
    return valid / (frame.width * frame.height)


def _windows(source: OverheadMap | Mosaic) -> list[Window]:
    """In the order of the source's own blocks. PNG and JPEG start again for any row before."""
    width, height = source.frame.width, source.frame.height
    block_rows, block_columns = source.block_shape
    rows = _BLOCK_PX * min(4, math.ceil(block_rows / _BLOCK_PX))
    columns = _WINDOW_PIXELS // rows
    if block_columns >= width:
        rows, columns = _BLOCK_PX, width
    return [
        Window(x, y, min(columns, width - x), min(rows, height - y))
        for y in range(0, height, rows)
        for x in range(0, width, columns)
    ]


def _require_room(folder: Path, wanted_bytes: int) -> None:
    """Also after each stage, since GDAL only logs a write that fails as it closes a file."""
    if shutil.disk_usage(folder).free < wanted_bytes + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, "No space left on device", str(folder))


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (RasterioError, CPLE_BaseError) as error:
        # GDAL has removed its own half-written file by now, so the disk may look roomy again.
        raise OSError(
            errno.ENOSPC, f"The map could not be written ({error})", str(folder)
        ) from error
