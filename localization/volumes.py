"""Scores a lifted photo against the map's features at every position and heading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import scipy

from localization.arrays import Floats, Mask
from localization.cores import beside
from localization.devices import CPU, Device
from localization.encoding import Tokens
from localization.frames import turn

VOTE_SIMILARITY = 0.25
_LEAST_SHARE = 0.15


@dataclass(frozen=True)
class Lifted:
    """A photo's features on the ground, around a pivot, with the camera's heading up."""

    points_m: Floats
    """(points, 2)"""
    features: Floats
    """(points, axes)"""

    def margin(self, cell_m: float) -> int:
        """How many cells of the map a search needs around the pivot."""
        return math.ceil(np.linalg.norm(self.points_m, axis=1).max() / cell_m)

    def merged(self, cell_m: float, near_m: float = 0) -> "Lifted":
        """With the features of points that share a cell added up, except within `near_m`."""
        near = np.linalg.norm(self.points_m, axis=1, keepdims=True) < near_m
        keys = np.where(
            near, self.points_m, (np.floor(self.points_m / cell_m + 0.25) + 0.25) * cell_m
        )
        cells, cell_of = np.unique(keys, axis=0, return_inverse=True)
        members = np.equal.outer(np.arange(len(cells)), cell_of.ravel()).astype(np.float32)
        middles_m = members @ self.points_m / members.sum(axis=1, keepdims=True)
        return Lifted(middles_m, members @ self.features)

    def offsets(self, cell_m: float, headings: int) -> np.ndarray:
        """(headings, points, 2) whole cells."""
        turns = np.array([turn(math.tau * step / headings).T for step in range(headings)])
        return np.rint(self.points_m @ turns / cell_m).astype(np.intp)


def correlate(
    view: Lifted, window: Tokens, cell_m: float, headings: int, on: Device = CPU
) -> Floats:
    """Summed similarity as (headings, rows, columns), for the window less its margin.

    Every pair counts, which views from the ground need: their evidence is faint and spread out.
    """
    xp, margin = on.xp, view.margin(cell_m)
    rows, columns = window.valid.shape
    cells = (window.features * window.valid[..., None]).reshape(rows * columns, -1)
    similarity = _products(view.features, cells, on).reshape(-1, rows, columns)
    # (point, shift down, shift across, row, column). CuPy 13 has no sliding_window_view.
    shape = (len(similarity), *(2 * margin + 1,) * 2, rows - 2 * margin, columns - 2 * margin)
    strides = (*similarity.strides, *similarity.strides[1:])
    shifted = xp.lib.stride_tricks.as_strided(similarity, shape, strides)
    points = xp.arange(len(view.points_m))
    starts = xp.asarray(view.offsets(cell_m, headings) + margin)
    sums = on.map(lambda start: shifted[points, start[:, 1], start[:, 0]].sum(axis=0), starts)
    return on.to_host(xp.stack(list(sums)))


def _products(points: Floats, cells: Floats, on: Device) -> Any:
    """Of each point's features with each cell's, on the device."""
    xp, others = on.xp, on.xp.asarray(cells).T
    halves = on.map(lambda half: xp.asarray(half) @ others, np.array_split(points, 2))
    return xp.concatenate(list(halves))


class Stencil:
    """A dense top view that is correlated by FFT, in a time that its size does not add to."""

    def __init__(self, turned: Sequence[Floats]) -> None:
        """Each part is (channels, headings, side, side) around the pivot."""
        self._turned, self._side = turned, turned[0].shape[-1]
        self._size, self._spectra = 0, list[np.ndarray]()

    @classmethod
    def of_points(cls, view: Lifted, cell_m: float, headings: int) -> "Stencil":
        """Gives what `correlate` does."""
        margin = view.margin(cell_m)
        x, y = np.moveaxis(view.offsets(cell_m, headings) + margin, -1, 0)
        turned = np.zeros((headings, *(2 * margin + 1,) * 2, view.features.shape[1]), np.float32)
        np.add.at(turned, (np.arange(headings)[:, None], y, x), view.features)
        return cls([np.moveaxis(turned, -1, 0)])

    @classmethod
    def of_grids(cls, parts: Sequence[tuple[Floats, int]], headings: int) -> "Stencil":
        """Each part is (side, side, channels) around the pivot, with its spin: see `spun`."""
        side, stacks = len(parts[0][0]), []
        angles_rad = np.arange(headings) * math.tau / headings
        for grid, spin in parts:
            turned = np.empty((headings, *grid.shape), np.float32)
            for index, angle_rad in enumerate(angles_rad):
                matrix = cv2.getRotationMatrix2D((side // 2,) * 2, -math.degrees(angle_rad), 1)
                plane = np.atleast_3d(
                    np.asarray(cv2.warpAffine(grid, matrix, (side, side)), np.float32)
                )
                turned[index] = spun(plane, spin * angle_rad) if spin else plane
            stacks.append(np.moveaxis(turned, -1, 0))
        return cls(stacks)

    def correlate(self, window: Sequence[Floats | None]) -> Floats:
        """As (headings, rows, columns), for a plane of each part less its margin. None is 0."""
        rows, columns = next(plane for plane in window if plane is not None).shape[:2]
        if max(rows, columns) > self._size:
            self._size = size = scipy.fft.next_fast_len(max(rows, columns) + 1, real=True)
            # Axis by axis, so that the rows of padding are not transformed.
            self._spectra = [
                scipy.fft.fft(scipy.fft.rfft(each, size), size, -2) for each in self._turned
            ]
        shape, total = (self._size,) * 2, np.zeros_like(self._spectra[0][0])
        for plane, spectra in zip(window, self._spectra, strict=True):
            if plane is not None:
                own = scipy.fft.rfft2(np.moveaxis(plane, -1, 0), shape).conj()
                for heading, summed in enumerate(total):
                    summed += (spectra[:, heading] * own).sum(axis=0)
        kept = scipy.fft.ifft(total.conj(), axis=1)[:, : rows - self._side + 1]
        return np.asarray(scipy.fft.irfft(kept, self._size)[..., : columns - self._side + 1])


def spun(pairs: Floats, angle_rad: float) -> Floats:
    """Two channels that hold a direction turn with the camera: once, or twice for a line's."""
    return pairs @ turn(angle_rad).T.astype(np.float32)


def vote(view: Lifted, window: Tokens, cell_m: float, headings: int, on: Device = CPU) -> Floats:
    """Like `correlate`, but only alike pairs count, and the result is a mean in 0..1.

    From above a few pairs are very alike. Skipping the rest is faster, and what has changed on
    the ground or lies off the map counts neither for a place nor against it.
    """
    volume, on_map = beside(
        lambda: _votes(view, window, cell_m, headings, on),
        lambda: _share_on_map(view, window.valid, cell_m, headings),
    )
    return volume / np.sqrt(np.maximum(on_map, _LEAST_SHARE)) / len(view.points_m)


def _votes(view: Lifted, window: Tokens, cell_m: float, headings: int, on: Device) -> Floats:
    xp, margin = on.xp, view.margin(cell_m)
    rows, columns = window.valid.shape
    y, x = np.nonzero(window.valid)
    similarity = _products(view.features, window.features[window.valid], on).ravel()
    pairs = xp.flatnonzero(similarity > VOTE_SIMILARITY)
    if not len(pairs):
        return np.zeros((headings, rows - 2 * margin, columns - 2 * margin), np.float32)
    weights = (similarity[pairs] - VOTE_SIMILARITY).astype(float) / (1 - VOTE_SIMILARITY)
    points, cells = xp.divmod(pairs, len(y))
    # Votes may fall up to one margin outside the window.
    shape = (rows + 2 * margin, columns + 2 * margin)
    flat_cells = xp.asarray((y + margin) * shape[1] + x + margin)[cells]

    def votes_at(offsets: np.ndarray) -> Floats:
        targets = flat_cells - xp.asarray(offsets @ (1, shape[1]))[points]
        votes = on.to_host(xp.bincount(targets, weights, math.prod(shape))).reshape(shape)
        return votes[2 * margin : rows, 2 * margin : columns].astype(np.float32)

    return np.stack(list(on.map(votes_at, view.offsets(cell_m, headings))))


def _share_on_map(view: Lifted, valid: Mask, cell_m: float, headings: int) -> Floats:
    if valid.all():
        return np.ones(1, np.float32)
    shares = Lifted(view.points_m, np.full((len(view.points_m), 1), 1 / len(view.points_m)))
    plane = valid[..., None].astype(np.float32)
    return Stencil.of_points(shares, cell_m, headings).correlate([plane])


def peaks(volume: Floats, count: int, cells: int, headings: int) -> list[tuple[int, int, int]]:
    """The best positive (heading, row, column), each clearing its neighbourhood for the next."""
    left = volume.copy()
    found: list[tuple[int, int, int]] = []
    while len(found) < count and left.max() > 0:
        heading, row, column = map(int, np.unravel_index(left.argmax(), left.shape))
        found.append((heading, row, column))
        left[around(left.shape, found[-1], cells, headings)] = 0
    return found


def ridge(
    volume: Floats, peak: tuple[int, int, int], cells: int, headings: int
) -> list[tuple[int, int, int]]:
    """The peak, and then the best cell near it at each of the other nearby headings."""
    steps, rows, columns = around(volume.shape, peak, cells, headings)
    near = volume[steps, rows, columns]
    y, x = np.divmod(near.reshape(len(near), -1).argmax(axis=1), near.shape[2])
    best = np.column_stack([steps, y + rows.start, x + columns.start]).tolist()
    return [peak, *((step, row, column) for step, row, column in best if step != peak[0])]


def around(
    shape: tuple[int, ...], peak: tuple[int, int, int], cells: int, headings: int
) -> tuple[np.ndarray, slice, slice]:
    """The index of a peak's neighbourhood in a volume."""
    heading, row, column = peak
    return (
        np.arange(heading - headings, heading + headings + 1) % shape[0],
        slice(max(0, row - cells), row + cells + 1),
        slice(max(0, column - cells), column + cells + 1),
    )
