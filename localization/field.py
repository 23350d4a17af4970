"""The map's features at one scale: encoded in tiles, on demand, and cached on disk."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from localization.arrays import Floats
from localization.encoding import TOKEN_PX, Encoder, Tokens, unit
from localization.errors import BadOption, NoFeatures
from localization.levels import Box, Levels
from localization.stores import Store, TileCache
from localization.tiles import MARGIN, TILE, Arrays, Tile, read_tile

# Raise it when a cached tile would no longer be the same.
_CACHE_VERSION = 1
TURNS = 4
_TILES_KEPT = 512
_SAMPLE_TILES = 12
_WINDOWS_KEPT = 8
_CONTRAST_TOKENS = 3
CONTRAST_REACH = 4 * _CONTRAST_TOKENS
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
        self, levels: Levels, encoder: Encoder, metres_per_pixel: float, store: Store
    ) -> None:
        self.metres_per_pixel, self.device = metres_per_pixel, encoder.device
        self.cell_m = TOKEN_PX * metres_per_pixel
        self.bounds = levels.bounds(self.cell_m)
        self._levels, self._encoder, self.store = levels, encoder, store
        name = f"{encoder.key}-{metres_per_pixel:.5g}-{_CACHE_VERSION}"
        label = f"Indexing the map at {metres_per_pixel:.2g} m a pixel"
        self._cache = TileCache(store, levels, name, self._encode, label)
        self.folder = self._cache.folder
        self._projected = lru_cache(_TILES_KEPT)(self._project_tile)
        self.read_contrast = lru_cache(_WINDOWS_KEPT)(self.contrast_in)

    @cached_property
    def projection(self) -> Projection:
        """Fitted on a fixed spread of tiles, so that no result depends on earlier photos."""
        tiles = self._levels.tiles_with_imagery(TILE * self.cell_m)
        sample = tiles[:: max(1, math.ceil(len(tiles) / _SAMPLE_TILES))]
        self._cache.fill(sample)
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

    def require_searchable(self, box: Box) -> None:
        box = box.clip(self.bounds)
        if box.area > MAX_SEARCH_CELLS:
            raise BadOption(
                f"The area to search is {box.area * self.cell_m**2 / 1e6:.3g} km², and the limit "
                f"for this photo is {MAX_SEARCH_CELLS * self.cell_m**2 / 1e6:.3g} km².",
                "Name a smaller search area, or use a photo with a GPS position.",
            )

    def prepare(self, boxes: list[Box]) -> None:
        """Index all that a search will read, as one run of progress."""
        self._cache.fill(sorted({at for box in boxes for at in box.clip(self.bounds).tiles(TILE)}))

    def indexed(self) -> list[Box]:
        return [Box.tile(*tile, TILE) for tile in self._cache.filled()]

    def read(self, box: Box, projection: Projection) -> Tokens:
        """Projected features, in cells that may reach past the map's edges."""
        window = Tokens(
            np.zeros((box.height, box.width, projection.axes.shape[1]), np.float32),
            np.zeros((box.height, box.width), bool),
        )
        tiles = list(box.clip(self.bounds).tiles(TILE))
        self._cache.fill(tiles)
        for tile in tiles:
            tokens, tile_box = self._projected(tile, projection), Box.tile(*tile, TILE)
            shared = box.clip(tile_box)
            window.features[shared.within(box)] = tokens.features[shared.within(tile_box)]
            window.valid[shared.within(box)] = tokens.valid[shared.within(tile_box)]
        return window

    def contrast_in(self, box: Box) -> Tokens:
        return contrast(self.read(box, self.projection))

    def _project_tile(self, tile: Tile, projection: Projection) -> Tokens:
        tokens = self._load(tile)
        features = np.zeros((TILE, TILE, projection.axes.shape[1]), np.float32)
        if tokens.valid.any():
            features[tokens.valid] = (
                tokens.features[tokens.valid] - projection.mean
            ) @ projection.axes
        return Tokens(features, tokens.valid)

    def _load(self, tile: Tile) -> Tokens:
        saved = self._cache.load(tile)
        return Tokens(saved["features"].astype(np.float32), saved["valid"])

    def _encode(self, tile: Tile) -> Arrays:
        rgb, valid = read_tile(self._levels, self.metres_per_pixel, tile)
        if not valid.any():
            return {"features": np.zeros((TILE, TILE, 0)), "valid": valid}
        # The mean of four turns leaves what a place is, not which way up it was seen.
        turned = self._encoder.encode_all([np.rot90(rgb, k) for k in range(TURNS)])
        upright = np.mean([np.rot90(features, -k) for k, features in enumerate(turned)], axis=0)
        features = upright[MARGIN:-MARGIN, MARGIN:-MARGIN]
        return {"features": features.astype(np.float16), "valid": valid}


class Fields:
    """One map at every scale that a photo may ask for. Scales are powers of two."""

    def __init__(self, levels: Levels, encoder: Encoder, store: Store) -> None:
        self.levels, self.encoder, self.store = levels, encoder, store
        self.frame = levels.map.frame
        self._at = lru_cache(8)(lambda scale: Field(levels, encoder, scale, store))

    def nearest(self, cell_m: float) -> Field:
        """The field whose cells are nearest to that size, short of enlarging the map by over 2."""
        finest = math.ceil(math.log2(self.levels.finest_m) - 1e-3)
        return self._at(2.0 ** max(finest, round(math.log2(cell_m / TOKEN_PX))))
