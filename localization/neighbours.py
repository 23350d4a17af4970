"""Finds the most alike among many unit vectors, in a time that grows with their count's root."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from localization.arrays import Floats

_SAMPLES_PER_LIST, _ROUNDS = 32, 8
_BATCH = 1 << 16


class Neighbours:
    """FAISS's inverted lists, with a byte for each value."""

    def __init__(self, index: Any) -> None:
        self._index = index

    @classmethod
    def of(cls, vectors: np.ndarray, rows: np.ndarray, scale: float = 1) -> "Neighbours":
        """Of those rows, times `scale`. They are read in batches, so they may lie on disk."""
        faiss, rng = _faiss(), np.random.default_rng(0)
        lists = max(1, min(round(4 * math.sqrt(len(rows))), len(rows) // _SAMPLES_PER_LIST))
        index = faiss.index_factory(vectors.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
        index.cp.niter, index.cp.min_points_per_centroid = _ROUNDS, 1

        def read(these: np.ndarray) -> Floats:
            return vectors[these].astype(np.float32) * np.float32(scale)

        count = min(len(rows), lists * _SAMPLES_PER_LIST)
        index.train(read(np.sort(rng.choice(rows, count, replace=False))))
        for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
            index.add_with_ids(read(batch), batch)
        return cls(index)

    @classmethod
    def load(cls, path: Path) -> "Neighbours":
        with path.open("rb") as file:
            return cls(_faiss().read_index(_faiss().PyCallbackIOReader(file.read)))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            _faiss().write_index(self._index, _faiss().PyCallbackIOWriter(file.write))

    def nearest(self, queries: Floats, count: int, lists: int) -> tuple[Floats, np.ndarray]:
        """Similarities and rows as (queries, count), from so many lists. A row of −1 is none."""
        settings = _faiss().SearchParametersIVF(nprobe=lists)
        return self._index.search(queries, count, params=settings)


def _faiss() -> Any:
    """Loaded only for a large map or many references."""
    import faiss

    # Idle threads would spin on the cores that the network needs.
    faiss.omp_set_num_threads(1)
    return faiss
