"""Matches small blocks of a top view to the map by the direction of their edges."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from localization.arrays import Floats, Mask
from localization.cores import spread
from localization.frames import turn
from localization.images import Patch

_MIN_VALID_SHARE = 0.85
# Roofs and trees lean differently in the two pictures, by about this much.
_SLACK_PX = 2
_CHANCE_MEDIANS = 10
_STEP = 0.035
_WARPS = np.array(
    [
        (1 + scale * _STEP) * turn(angle * _STEP).T
        for scale in range(-4, 4)
        for angle in range(-3, 4)
    ]
)


def edges(patch: Patch) -> Floats:
    """(rows, columns, 2): edge direction as a doubled angle, which ignores the brighter side."""
    grey = cv2.cvtColor(patch.rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    blurred = cv2.GaussianBlur(grey, (0, 0), 0.7)
    inner = cv2.erode(patch.valid.view(np.uint8), np.ones((7, 7), np.uint8)).astype(np.float32)
    x, y = (cv2.Sobel(blurred, cv2.CV_32F, *order) * inner for order in ((1, 0), (0, 1)))
    strength = cv2.magnitude(x, y)
    scale = 1 / ((strength + 1e-3) * (cv2.blur(strength, (13, 13)) + 8))
    doubled = cv2.merge([(x * x - y * y) * scale, 2 * x * y * scale])
    return (doubled - cv2.blur(doubled, (9, 9))) * inner[..., None]


@dataclass(frozen=True)
class Blocks:
    centres_px: Floats
    """(blocks, 2) in the top view"""
    scores: Floats
    """(blocks, shifts in y, shifts in x), in standard deviations, with no shift in the middle"""

    @cached_property
    def radius(self) -> int:
        return self.scores.shape[1] // 2

    @cached_property
    def _votes(self) -> Floats:
        slack = np.ones((2 * _SLACK_PX + 1,) * 2, np.uint8)
        votes = np.array([cv2.dilate(scores, slack) for scores in self.scores]).clip(0) ** 2
        votes -= votes.mean(axis=(1, 2), keepdims=True)
        return np.asarray(votes / (votes.std() * math.sqrt(len(votes)) + 1e-9), np.float32)

    def align(self, bends_px: list[Floats]) -> tuple[float, np.ndarray]:
        """How well all blocks agree on one shift, turn and scale, and each block's shift then.

        Each block adds its whole score surface, not just its best match, so many faint matches
        add up. The sum is in standard deviations of chance. `bends_px` are other layouts of the
        blocks, which are tried with the best turn.
        """
        arms = self.centres_px - self.centres_px.mean(axis=0)
        agreement, shifts_px, best = self._best_of(arms @ _WARPS - arms)
        if bends_px:
            bent = [(bend - bend.mean(axis=0)) @ _WARPS[best] for bend in bends_px]
            moves = np.array([each * (1 + step * _STEP) for each in bent for step in (-1, 0, 1)])
            bent_agreement, bent_shifts_px, _ = self._best_of(moves - arms)
            if bent_agreement > agreement:
                return bent_agreement, bent_shifts_px
        return agreement, shifts_px

    def _best_of(self, moves_px: Floats) -> tuple[float, np.ndarray, int]:
        """Of (options, blocks, 2), each at its best shift: the agreement, shifts and index."""
        offsets, reach = np.rint(moves_px).astype(np.intp), self.radius * 2 // 3
        starts, side = self._no_further(offsets, reach) + self.radius - reach, 2 * reach + 1
        # Rows share their padding, and so do blocks. A window is then one run, which copies fast.
        pad = max(0, -int(starts.min()), int(starts.max()) + side - self.scores.shape[1])
        padded = np.pad(self._votes, ((0, 1), (pad, 0), (pad, 0)))
        width, ones = padded.shape[2], np.ones(len(self.scores), np.float32)
        runs = sliding_window_view(padded.ravel(), side * width)
        firsts = np.arange(len(ones)) * width**2 + (starts + pad) @ (1, width)
        sums = np.reshape([ones @ runs[at] for at in firsts], (-1, side, width))[..., :side]
        best, y, x = np.unravel_index(sums.argmax(), sums.shape)
        return float(sums.max()), offsets[best] + (x - reach, y - reach), int(best)

    def _no_further(self, shifts_px: np.ndarray, reach: int) -> np.ndarray:
        """Past the scores' edge all is padding, and an absurd camera would ask for gigabytes."""
        return shifts_px.clip(-self.radius - reach - 1, self.radius + reach + 1)

    def best_near(self, shifts_px: np.ndarray, within_px: int) -> tuple[Floats, Mask]:
        """Each block's best shift near the given one, below the pixel, and whether it is a peak."""
        middles = self._no_further(shifts_px, within_px)
        side, pad = 2 * within_px + 1, int(np.abs(middles).max()) + within_px
        padded = np.pad(self.scores, ((0, 0), (pad, pad), (pad, pad)))
        blocks, start = np.arange(len(padded)), middles + self.radius + pad - within_px
        near = sliding_window_view(padded, (side, side), (1, 2))[blocks, start[:, 1], start[:, 0]]
        y, x = np.divmod(near.reshape(len(near), -1).argmax(axis=1), side)
        inside = (np.minimum(x, y) > 0) & (np.maximum(x, y) < side - 1)
        x, y = x.clip(1, side - 2), y.clip(1, side - 2)
        best = near[blocks, y, x]
        fine_x = x + _vertex(near[blocks, y, x - 1], best, near[blocks, y, x + 1])
        fine_y = y + _vertex(near[blocks, y - 1, x], best, near[blocks, y + 1, x])
        return shifts_px + np.column_stack([fine_x, fine_y]) - within_px, inside & (best > 2)


def _vertex(before: Floats, at: Floats, after: Floats) -> Floats:
    return 0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-9)


def repetition(view: Patch, overhead: Patch) -> float:
    """How well the whole view also fits a little way off, as a share of its best fit.

    `overhead` is as for `match_blocks`. Peaks that chance would give count as 0.
    """
    fits = cv2.matchTemplate(edges(overhead), edges(view), cv2.TM_CCORR)
    tops = np.sort(fits[fits >= cv2.dilate(fits, np.ones((9, 9), np.uint8))])
    chance = _CHANCE_MEDIANS * np.median(np.abs(fits))
    return float(tops[-2] / tops[-1]) if len(tops) > 1 and tops[-2] > chance else 0.0


def match_blocks(view: Patch, overhead: Patch, block_px: int, stride_px: int) -> Blocks:
    """`overhead` is the same ground as `view`, grown on each side by the distance to search."""
    rows, columns = view.valid.shape
    radius = (overhead.valid.shape[0] - rows) // 2
    shared = view.valid & overhead.valid[radius : radius + rows, radius : radius + columns]
    shares = cv2.blur(shared.astype(np.float32), (block_px, block_px), anchor=(0, 0))
    view_edges, map_edges = spread(edges, (view, overhead))
    starts = [
        (x, y)
        for y in range((rows - block_px) % stride_px // 2, rows - block_px + 1, stride_px)
        for x in range((columns - block_px) % stride_px // 2, columns - block_px + 1, stride_px)
        if shares[y, x] >= _MIN_VALID_SHARE
    ]
    side = block_px + 2 * radius

    def match(start: tuple[int, int]) -> np.ndarray:
        window, block = (each[start[1] :, start[0] :] for each in (map_edges, view_edges))
        return cv2.matchTemplate(window[:side, :side], block[:block_px, :block_px], cv2.TM_CCORR)

    scores = np.array(spread(match, starts), np.float32).reshape(-1, *(2 * radius + 1,) * 2)
    scores /= scores.std(axis=(1, 2), keepdims=True) + 1e-3
    return Blocks(np.reshape(starts, (-1, 2)) + block_px / 2, scores)
