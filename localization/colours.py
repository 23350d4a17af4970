"""Turns a raster's bands into RGB, the same way in every window."""

from dataclasses import dataclass

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from localization.arrays import Floats, Mask, Pixels

_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


@dataclass(frozen=True)
class Colours:
    bands: tuple[int, ...]
    palette: Pixels | None = None
    stretch: tuple[float, float] | None = None

    @classmethod
    def of(cls, raster: DatasetReader, sample_shape: tuple[int, int]) -> "Colours":
        kinds = raster.colorinterp
        if kinds[0] == ColorInterp.palette:
            table = raster.colormap(1)
            entries = [table.get(index, (0, 0, 0, 0)) for index in range(max(table) + 1)]
            return cls((1,), palette=np.array(entries, dtype=np.uint8))
        if all(kind in kinds for kind in _RGB):
            bands = tuple(kinds.index(kind) + 1 for kind in _RGB)
        else:
            bands = (1, 2, 3) if raster.count >= 3 else (1,)
        if raster.dtypes[0] == "uint8":
            bits = int(raster.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))
            return cls(bands, stretch=(0, 2**bits - 1) if bits < 8 else None)
        sample = raster.read(bands, out_shape=sample_shape, masked=True).real
        pixels = np.ma.masked_invalid(sample).reshape(len(bands), -1)
        # An untagged fill lies at one end of the range in every band, and would set the stretch.
        ends = [(pixels == end).filled(False).all(axis=0) for end in (pixels.min(), pixels.max())]
        inner = pixels[:, ~(ends[0] | ends[1])].compressed() if pixels.count() else np.zeros(0)
        values = inner if inner.size and np.ptp(inner) else pixels.compressed()
        low, high = np.percentile(values, (0.5, 99.5)) if values.size else (0, 1)
        # A map of one value comes out grey, since black would pass for a border.
        flat = float(high <= low)
        return cls(bands, stretch=(float(low) - flat, float(high) + flat))

    def opaque(self, bands: Floats) -> Mask:
        if self.palette is None:
            return np.asarray(np.isfinite(bands).all(axis=0))
        return np.asarray(self.palette[:, 3].take(bands[0].astype(int), mode="clip") > 0)

    def to_rgb(self, bands: Floats) -> Pixels:
        """(bands, rows, columns) as read, to (rows, columns, 3)."""
        if self.palette is not None:
            return self.palette[:, :3].take(bands[0].astype(int), axis=0, mode="clip")
        if self.stretch is not None:
            low, high = self.stretch
            bands = np.nan_to_num((bands - low) * (255 / (high - low)) + 0.5).clip(0, 255)
        rgb = np.broadcast_to(bands, (3, *bands.shape[1:])).transpose(1, 2, 0)
        return np.array(rgb, dtype=np.uint8, order="C")
