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

LEAST_CELLS, MOST_CELLS = 50_000, 4_000_000
"""Under the first, comparing with every cell is as quick. The second takes 0.6 GB of memory."""
# Raise it when the files would no longer be the same.
_VERSION = 1
_CELLS_FILE, _LISTS_FILE = "cells.npy", "lists.faiss"
_STEPS = 127
_CHUNK_CELLS = 240
# Each token fetches so many look-alikes, or on a larger map one for so many cells.
_ALIKE, _CELLS_EACH, _LISTS = 128, 4000, 24
_HEADINGS, _PROPOSED, _EVERY = 36, 120, 3
_REGIONS, _REGION_CELLS = 16, 4


class Atlas:
    def __init__(self, folder: Path) -> None:
        self._cells = np.load(folder / _CELLS_FILE, mmap_mode="r").view(np.ndarray)
        self._neighbours = Neighbours.load(folder / _LISTS_FILE)
        self._bounds = Box(0, 0, *self._cells.shape[1::-1])

    def read(self, box: Box) -> Tokens:
        """As `Field.read_contrast` does."""
        features = np.zeros((box.height, box.width, self._cells.shape[2]), np.float32)
        if (shared := box.clip(self._bounds)).area:
            features[shared.within(box)] = self._cells[shared.within(self._bounds)]
        return Tokens(features / np.float32(_STEPS), features.any(axis=2))

    def regions(self, view: Lifted, cell_m: float, box: Box) -> list[Box]:
        """The parts of the box that are likeliest to hold the view's pivot."""
        offsets = view.offsets(cell_m, _HEADINGS)
        headings, pivots = self._proposals(view, offsets, box)
        # A few look-alikes propose a pose, and more tokens judge it. Past the map's edge they
        # meet the wrong cells, which only adds a little noise.
        cells, width = self._cells.reshape(-1, self._cells.shape[2]), self._bounds.width
        rows = (pivots @ (1, width))[:, None] + (offsets[:, ::_EVERY] @ (1, width))[headings]
        scores = np.zeros(len(pivots), np.float32)
        for feature, own in zip(view.features[::_EVERY] / _STEPS, rows.T, strict=True):
            alike = cells.take(own, axis=0, mode="clip").astype(np.float32) @ feature
            scores += np.maximum(alike, VOTE_SIMILARITY)
        left = pivots[np.argsort(-scores)]
        regions: list[Box] = []
        while len(left) and len(regions) < _REGIONS:
            column, row = left[0].tolist()
            regions.append(Box.tile(column, row, 1).grow(_REGION_CELLS).clip(box))
            left = left[np.abs(left - left[0]).max(axis=1) > _REGION_CELLS]
        return regions

    def _proposals(
        self, view: Lifted, offsets: np.ndarray, box: Box
    ) -> tuple[np.ndarray, np.ndarray]:
        """The headings and cells on which the most of the tokens' look-alikes agree."""
        count = max(_ALIKE, self._bounds.area // _CELLS_EACH)
        similarity, cells = self._neighbours.nearest(view.features, count, _LISTS)
        points, ranks = np.nonzero((cells >= 0) & (similarity > VOTE_SIMILARITY))
        y, x = np.divmod(cells[points, ranks], self._bounds.width)
        weights, found = similarity[points, ranks] - VOTE_SIMILARITY, []
        for heading, own in enumerate(offsets):
            across, down = x - own[points, 0] - box.x0, y - own[points, 1] - box.y0
            inside = (across >= 0) & (across < box.width) & (down >= 0) & (down < box.height)
            targets, target_of = np.unique((down * box.width + across)[inside], return_inverse=True)
            votes = np.bincount(target_of, weights[inside])
            best = targets[np.argpartition(-votes, min(_PROPOSED, len(votes)) - 1)[:_PROPOSED]]
            rows, columns = np.divmod(best, box.width)
            found.append(np.column_stack([np.full(len(best), heading), columns, rows]))
        table = np.vstack(found)
        return table[:, 0], table[:, 1:] + (box.x0, box.y0)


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
