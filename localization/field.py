"""The map's features at one scale: encoded in tiles, on demand, and cached on disk."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from localization.arrays import Floats, Mask
from localization.encoding import TOKEN_PX, Encoder, Tokens, filled, unit, valid_tokens
from localization.errors import BadOption, NoFeatures
from localization.folders import cache_dir, replacing
from localization.levels import Box, Levels

Progress = Callable[[str, int, int], None]
"""Called with a label, the steps done and the steps in all."""

# Raise it when a cached tile would no longer be the same.
_CACHE_VERSION = 1
_TILE = 24
_MARGIN = 2
TILE_PX = (_TILE + 2 * _MARGIN) * TOKEN_PX
TURNS = 4
_TILES_KEPT = 512
_SAMPLE_TILES = 12
_WINDOWS_KEPT = 8
_CONTRAST_TOKENS = 3
AXES = 128
MAX_SEARCH_CELLS = 500_000


@dataclass(frozen=True, eq=False)
class Projection:
    """Keeps the axes on which one map's features vary most, and evens out their spread."""

    mean: Floats
    axes: Floats
    """(width, axes)"""

    @classmethod
    def fit(cls, features: Floats) -> "Projection":
        mean = features.mean(axis=0)
        centred = (features - mean).astype(np.float64)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(features))
        variances, axes = variances[-AXES:], axes[:, -AXES:]
        # Half way to white: the weak axes say little about a view from the ground.
        spreads = (variances + 0.01 * variances.mean() + 1e-6) ** 0.25
        return cls(mean, (axes / spreads).astype(np.float32))


def contrast(tokens: Tokens) -> Tokens:
    """Unit vectors of how each token differs from those around it, which haze and season spare."""
    return Tokens(unit(tokens.features - tokens.blurred(_CONTRAST_TOKENS)), tokens.valid)


class Field:
    def __init__(
        self,
        levels: Levels,
        encoder: Encoder,
        metres_per_pixel: float,
        progress: Progress,
        folder: Path,
    ) -> None:
        self.metres_per_pixel, self.device = metres_per_pixel, encoder.device
        self.cell_m = TOKEN_PX * metres_per_pixel
        self.bounds = levels.bounds(self.cell_m)
        self._levels, self._encoder, self._progress = levels, encoder, progress
        name = f"{encoder.key}-{metres_per_pixel:.5g}-{_CACHE_VERSION}"
        self._folder = folder / levels.map.fingerprint / name
        self._projected = lru_cache(_TILES_KEPT)(self._project_tile)
        self.read_contrast = lru_cache(_WINDOWS_KEPT)(
            lambda box: contrast(self.read(box, self.projection))
        )

    @cached_property
    def projection(self) -> Projection:
        """Fitted on a fixed spread of tiles, so that no result depends on earlier photos."""
        tiles = self._levels.tiles_with_imagery(_TILE * self.cell_m)
        sample = tiles[:: max(1, math.ceil(len(tiles) / _SAMPLE_TILES))]
        self._index(sample)
        features = [t.features[t.valid] for t in map(self._load, sample) if t.valid.any()]
        if not features:
            raise NoFeatures(
                "The map has too little imagery for a photo that covers this much ground.",
                "Use a map of a larger area.",
            )
        return Projection.fit(np.concatenate(features))

    @cached_property
    def whole(self) -> Projection:
        """Takes off the mean, and keeps every axis as it is."""
        mean = self.projection.mean
        return Projection(mean, np.eye(len(mean), dtype=np.float32))

    def prepare(self, box: Box) -> None:
        """Index all that a search will read, as one run of progress."""
        box = box.clip(self.bounds)
        if box.area > MAX_SEARCH_CELLS:
            raise BadOption(
                f"The area to search is {box.area * self.cell_m**2 / 1e6:.3g} km², and the limit "
                f"for this photo is {MAX_SEARCH_CELLS * self.cell_m**2 / 1e6:.3g} km².",
                "Name a smaller search area, or use a photo with a GPS position.",
            )
        self._index(list(box.tiles(_TILE)))

    def read(self, box: Box, projection: Projection) -> Tokens:
        """Projected features, in cells that may reach past the map's edges."""
        window = Tokens(
            np.zeros((box.height, box.width, projection.axes.shape[1]), np.float32),
            np.zeros((box.height, box.width), bool),
        )
        tiles = list(box.clip(self.bounds).tiles(_TILE))
        self._index(tiles)
        for tile in tiles:
            tokens, tile_box = self._projected(tile, projection), Box.tile(*tile, _TILE)
            shared = box.clip(tile_box)
            window.features[shared.within(box)] = tokens.features[shared.within(tile_box)]
            window.valid[shared.within(box)] = tokens.valid[shared.within(tile_box)]
        return window

    def _project_tile(self, tile: tuple[int, int], projection: Projection) -> Tokens:
        tokens = self._load(tile)
        features = np.zeros((_TILE, _TILE, projection.axes.shape[1]), np.float32)
        if tokens.valid.any():
            features[tokens.valid] = (
                tokens.features[tokens.valid] - projection.mean
            ) @ projection.axes
        return Tokens(features, tokens.valid)

    def _path(self, tile: tuple[int, int]) -> Path:
        return self._folder / f"{tile[0]}_{tile[1]}.npz"

    def _load(self, tile: tuple[int, int]) -> Tokens:
        with np.load(self._path(tile)) as saved:
            return Tokens(saved["features"].astype(np.float32), saved["valid"])

    def _index(self, tiles: list[tuple[int, int]]) -> None:
        missing = [tile for tile in tiles if not self._path(tile).exists()]
        label = f"Indexing the map at {self.metres_per_pixel:.2g} m a pixel"
        for done, tile in enumerate(missing):
            self._progress(label, done, len(missing))
            # Another process on the same map may have got here first.
            if not self._path(tile).exists():
                features, valid = self._encode(tile)
                with replacing(self._path(tile)) as scratch:
                    np.savez(scratch, features=features.astype(np.float16), valid=valid)
        if missing:
            self._progress(label, len(missing), len(missing))

    def _encode(self, tile: tuple[int, int]) -> tuple[Floats, Mask]:
        core = Box.tile(*tile, _TILE)
        box = core.grow(_MARGIN)
        patch = self._levels.read(self.metres_per_pixel, box.times(TOKEN_PX))
        valid = valid_tokens(patch.valid)[core.within(box)]
        if not valid.any():
            return np.zeros((_TILE, _TILE, 0)), valid
        # The mean of four turns leaves what a place is, not which way up it was seen.
        rgb = filled(patch)
        turned = self._encoder.encode_all([np.rot90(rgb, k) for k in range(TURNS)])
        upright = [np.rot90(features, -k) for k, features in enumerate(turned)]
        return np.mean(upright, axis=0)[core.within(box)], valid


class Fields:
    """One map at every scale that a photo may ask for. Scales are powers of two."""

    def __init__(
        self, levels: Levels, encoder: Encoder, progress: Progress, folder: Path | None = None
    ) -> None:
        self.levels, self.encoder, indexes = levels, encoder, folder or cache_dir() / "maps"
        self.frame = levels.map.frame
        self._at = lru_cache(8)(lambda scale: Field(levels, encoder, scale, progress, indexes))

    def nearest(self, cell_m: float) -> Field:
        """The field whose cells are nearest to that size, short of enlarging the map by over 2."""
        finest = math.ceil(math.log2(self.levels.finest_m) - 1e-3)
        return self._at(2.0 ** max(finest, round(math.log2(cell_m / TOKEN_PX))))
