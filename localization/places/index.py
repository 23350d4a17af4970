"""The map as the network sees it, and the search of it for a query's descriptor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Protocol

import numpy as np
import scipy

from localization.arrays import Floats
from localization.errors import BadOption
from localization.levels import Box, Levels
from localization.places import ranking
from localization.places.inputs import query_inputs, with_mask
from localization.places.records import Record, case_of
from localization.places.rosettes import (
    CELL_M,
    CELL_PX,
    CHANNELS,
    PIXEL_M,
    SECTOR_PX,
    SECTOR_RAD,
    SECTORS,
    points_m,
)
from localization.priors import Prior
from localization.query import Query
from localization.shortlists import RADIUS_M, Layer, Shortlist
from localization.stores import Store, TileCache
from localization.tiles import Arrays, Tile
from localization.volumes import Lifted, Stencil

_TILE, _MARGIN, _TILES_KEPT = 96, 16, 256
"""In cells."""
VIEW_PX = (_TILE + 2 * _MARGIN) * CELL_PX
_MOST_KM2, _AHEAD_KM2 = 100.0, 10.0
_POINTS_M = points_m().reshape(-1, 2)


class Network(Protocol):
    record: Record

    def run(self, part: str, inputs: Arrays) -> Floats:
        """`narrow`, `round` or a layer's name, on one item with no batch axis."""


def describe(network: Network, query: Query) -> Floats:
    """(sectors, width)"""
    inputs = query_inputs(query)
    whole = inputs["band"].shape[1] == SECTORS * SECTOR_PX
    return network.run("round" if whole else "narrow", inputs)


class PlaceIndex:
    def __init__(self, layers: Mapping[Layer, Levels], network: Network, store: Store) -> None:
        self._network, self._layers = network, layers
        self._bounds = next(iter(layers.values())).bounds(CELL_M)
        self._caches: dict[str, TileCache] = {
            layer: TileCache(
                # These tiles are made sooner than they are fetched.
                replace(store, peers=None),
                levels,
                f"places-{layer}-{network.record.network[:16]}",
                partial(self._encode, layer),
                "Indexing the map's places",
            )
            for layer, levels in layers.items()
        }
        self._field = lru_cache(_TILES_KEPT)(
            lambda layer, at: self._caches[layer].load(at)["field"]
        )

    def __call__(self, query: Query) -> Shortlist | None:
        """From all that validation bore out of the sensors and layers at hand, or else None."""
        sensors = ("camera",) * query.has_picture + ("lidar",) * (query.sweep is not None)
        for layers in (tuple(self._layers), *((each,) for each in self._layers)):
            if sharpness := self._network.record.sharpness.get(case_of(sensors, layers)):
                return self.search(describe(self._network, query), layers, query.prior, sharpness)
        return None

    def search(
        self, descriptor: Floats, layers: tuple[Layer, ...], prior: Prior, sharpness: float
    ) -> Shortlist | None:
        """Every cell near the prior, at every heading. None where there is no map."""
        box = (prior.nearby(CELL_M, RADIUS_M) or prior.anywhere(CELL_M)).clip(self._bounds)
        if (km2 := box.area * CELL_M**2 / 1e6) > _MOST_KM2:
            raise BadOption(
                f"The area to search is {km2:.3g} km², and the limit is {_MOST_KM2:g} km².",
                "Name a smaller search area, or give a position.",
            )
        features = descriptor.reshape(-1, CHANNELS) / np.float32(np.sqrt(len(_POINTS_M)))
        seen = features.any(axis=1)
        if not seen.any():
            return None
        view, found = Lifted(_POINTS_M[seen], features[seen]), [np.zeros((0, 4))]
        margin, stencil = view.margin(CELL_M), Stencil.of_points(view, CELL_M, SECTORS)
        for layer in layers:
            self._caches[layer].fill(box.grow(margin).clip(self._bounds).tiles(_TILE))
        for chunk in box.split(_TILE):
            window = self._read(chunk.grow(margin), layers)
            xy_m = chunk.centres() * CELL_M
            standing = window[chunk.within(chunk.grow(margin))].any(axis=2) & prior.allows(xy_m)
            if standing.any():
                volume = stencil.correlate([window])[:, standing]
                table = np.column_stack([xy_m[standing], volume.argmax(axis=0), volume.max(axis=0)])
                found.append(table[ranking.distinct(table[:, 3], table[:, :2])])
        table = np.vstack(found)
        if not len(table := table[ranking.distinct(table[:, 3], table[:, :2])]):
            return None
        chances = scipy.special.softmax(sharpness * table[:, 3])
        return Shortlist(table[:, :2], table[:, 2] * SECTOR_RAD, chances, layers)

    def prepare(self) -> None:
        """Indexes a small map ahead of its first query. A large one waits to be asked."""
        if self._bounds.area * CELL_M**2 / 1e6 <= _AHEAD_KM2:
            for layer in self._network.record.layers:
                if layer in self._caches:
                    self._caches[layer].fill(self._bounds.tiles(_TILE))

    def _read(self, box: Box, layers: Sequence[Layer]) -> Floats:
        field = np.zeros((box.height, box.width, CHANNELS), np.float32)
        for tile in box.clip(self._bounds).tiles(_TILE):
            shared = box.clip(own := Box.tile(*tile, _TILE))
            for layer in layers:
                field[shared.within(box)] += self._field(layer, tile)[shared.within(own)]
        return field / len(layers)

    def _encode(self, layer: Layer, tile: Tile) -> Arrays:
        patch = self._layers[layer].read(
            PIXEL_M, Box.tile(*tile, _TILE).grow(_MARGIN).times(CELL_PX)
        )
        if not patch.valid.any():
            return {"field": np.zeros((_TILE, _TILE, CHANNELS), np.float16)}
        field = self._network.run(layer, {"rgba": with_mask(patch)})
        return {"field": field[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].astype(np.float16)}
