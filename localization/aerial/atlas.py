"""A whole large map's tokens, filed by likeness, so that a photo need not meet them all."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from localization.encoding import Tokens
from localization.field import CONTRAST_REACH, MAX_SEARCH_CELLS, Field
from localization.folders import replacing
from localization.levels import Box
from localization.neighbours import Neighbours
from localization.volumes import VOTE_SIMILARITY, Lifted

LEAST_CELLS, MOST_CELLS = 20_000, 4_000_000
"""Under the first, comparing with every cell is as quick. The second takes 0.6 GB of memory."""
# Raise it when the files would no longer be the same.
_VERSION = 1
_CELLS_FILE, _LISTS_FILE = "cells.npy", "lists.faiss"
_STEPS = 127
_CHUNK_CELLS = 240
_ALIKE, _LISTS = 48, 12
_HEADINGS, _BIN_CELLS = 24, 3
_REGIONS, _REGION_CELLS = 24, 4


class Atlas:
    def __init__(self, folder: Path) -> None:
        self._cells = np.load(folder / _CELLS_FILE, mmap_mode="r")
        self._neighbours = Neighbours.load(folder / _LISTS_FILE)
        self._bounds = Box(0, 0, *self._cells.shape[1::-1])

    def read(self, box: Box) -> Tokens:
        """As `Field.read_contrast` does."""
        features = np.zeros((box.height, box.width, self._cells.shape[2]), np.float32)
        if (shared := box.clip(self._bounds)).area:
            features[shared.within(box)] = self._cells[shared.within(self._bounds)]
        return Tokens(features / np.float32(_STEPS), features.any(axis=2))

    def regions(self, view: Lifted, cell_m: float, box: Box) -> list[Box]:
        """The parts of the box on which the tokens' look-alikes agree most, in any heading."""
        similarity, cells = self._neighbours.nearest(view.features, _ALIKE, _LISTS)
        points, ranks = np.nonzero((cells >= 0) & (similarity > VOTE_SIMILARITY))
        y, x = np.divmod(cells[points, ranks], self._bounds.width)
        weights, bins = similarity[points, ranks] - VOTE_SIMILARITY, box.width // _BIN_CELLS + 1
        best = np.zeros(bins * (box.height // _BIN_CELLS + 1))
        for offsets in view.offsets(cell_m, _HEADINGS):
            across, down = x - offsets[points, 0] - box.x0, y - offsets[points, 1] - box.y0
            inside = (across >= 0) & (across < box.width) & (down >= 0) & (down < box.height)
            targets = down // _BIN_CELLS * bins + across // _BIN_CELLS
            np.maximum(best, np.bincount(targets[inside], weights[inside], len(best)), out=best)
        # So many that some are left when each region has cleared its own.
        count = min(np.count_nonzero(best), 40 * _REGIONS)
        top = np.argpartition(-best, count - 1)[:count]
        rows, columns = np.divmod(top[np.argsort(-best[top])], bins)
        left = np.column_stack([columns, rows]) * _BIN_CELLS + (box.x0, box.y0)
        regions: list[Box] = []
        while len(left) and len(regions) < _REGIONS:
            column, row = left[0].tolist()
            regions.append(Box.tile(column, row, 1).grow(_REGION_CELLS).clip(box))
            left = left[np.abs(left - left[0]).max(axis=1) > _REGION_CELLS]
        return regions


def is_worth_it(field: Field, box: Box) -> bool:
    """The whole map must be indexed, which a search of a smaller part does not pay for."""
    cells, whole = box.clip(field.bounds).area, field.bounds.area
    return cells > LEAST_CELLS and whole <= MOST_CELLS and cells > min(whole / 2, MAX_SEARCH_CELLS)


def atlas_of(field: Field) -> Atlas:
    """Made on first use."""
    folder = field.folder / f"atlas-{_VERSION}"
    if not folder.exists():
        field.prepare([field.bounds])
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with replacing(folder) as scratch:
                    _write(field, scratch)
    return _opened(folder)


_opened = lru_cache(2)(Atlas)


def _write(field: Field, folder: Path) -> None:
    bounds, chunks = field.bounds, field.bounds.split(_CHUNK_CELLS)
    shape = bounds.height, bounds.width, field.projection.axes.shape[1]
    folder.mkdir()
    cells = np.lib.format.open_memmap(folder / _CELLS_FILE, "w+", np.int8, shape)
    valid = np.zeros(shape[:2], bool)
    for done, chunk in enumerate(chunks):
        field.store.progress("Filing the map's tokens", done, len(chunks) + 1)
        tokens = field.contrast_in(window := chunk.grow(CONTRAST_REACH))
        own, at = chunk.within(window), chunk.within(bounds)
        valid[at] = tokens.valid[own]
        cells[at] = np.rint(tokens.features[own] * _STEPS) * valid[at][..., None]
    cells.flush()
    flat = cells.reshape(-1, shape[2])
    Neighbours.of(flat, np.flatnonzero(valid), 1 / _STEPS).save(folder / _LISTS_FILE)
    field.store.progress("Filing the map's tokens", 1, 1)
