"""Fuses the poses of photos that were taken in a row, through the steps between them."""

import math

import numpy as np

from localization.arrays import Floats
from localization.cores import spread
from localization.ground.clouds import Cloud
from localization.odometry import Step

# What a pose keeps when no pose of its neighbour leads to it. It bounds the pull of a false step.
_BROKEN = 2e-4
_GRID_M, _GRID_RAD = 1.0, math.radians(3.5)
_BEARING_RAD = math.radians(5)
# Of a link at a time, which then stay in the processor's cache.
_ROWS = 32


def fuse(
    clouds: list[Cloud], own: list[Floats], steps: list[Step]
) -> tuple[list[Floats], list[float]]:
    """Each cloud's weights given all the others, and how well each step fits, from 0 to 1."""
    forward, backward = [np.ones(len(own[0]))], [np.ones(len(own[-1]))]
    # A link takes 16 MB, so each is worked out twice and none is kept.
    for index, step in enumerate(steps):
        link = _link(clouds[index], clouds[index + 1], step)
        forward.append(_normal(own[index] * forward[-1]) @ link + _BROKEN)
    for index, step in reversed(list(enumerate(steps))):
        link = _link(clouds[index], clouds[index + 1], step)
        backward.insert(0, link @ _normal(own[index + 1] * backward[0]) + _BROKEN)
    fits = [
        float(_normal(own[index + 1] * backward[index + 1]) @ forward[index + 1])
        for index in range(len(steps))
    ]
    return [_normal(a * b * c) for a, b, c in zip(own, forward, backward, strict=True)], fits


def passed_on(chances: list[float], fits: list[float]) -> list[float]:
    """Each chance, raised to a neighbour's as far as the step between the two holds."""
    chances, links = list(chances), list(enumerate(fits))
    for index, fit in (*links, *links[::-1]):
        shared = max(chances[index : index + 2]) * (1 - _BROKEN / fit)
        chances[index : index + 2] = (max(own, shared) for own in chances[index : index + 2])
    return chances


def _normal(weights: Floats) -> Floats:
    return (weights / weights.sum()).clip(1e-12).astype(np.float32)


def _link(first: Cloud, second: Cloud, step: Step) -> Floats:
    """(poses, poses): 1 where the step leads exactly from the one to the other."""
    bearings = first.headings_rad + step.bearing_rad
    ahead = np.column_stack([np.sin(bearings), -np.cos(bearings)])
    aside = ahead[:, ::-1] * (-1, 1)
    origin_m = first.xy_m[0]
    ends_m, targets_m = (
        first.xy_m - origin_m + step.length_m * ahead,
        (second.xy_m - origin_m).T.astype(np.float32),
    )
    doubts_m = (step.doubt_m, _BEARING_RAD * (step.length_m + step.doubt_m))
    axes = [
        axis / math.hypot(doubt_m, _GRID_M)
        for axis, doubt_m in zip((ahead, aside), doubts_m, strict=True)
    ]
    faces = [
        np.array([np.cos(turns), np.sin(turns)], np.float32)
        for turns in (first.headings_rad + step.turn_rad, second.headings_rad)
    ]
    link = np.empty((len(ends_m), len(second.xy_m)), np.float32)

    def fill(start: int) -> None:
        rows = slice(start, start + _ROWS)
        squares = (2 - 2 * faces[0].T[rows] @ faces[1]) / _GRID_RAD**2
        for axis in axes:
            own = (axis[rows] * ends_m[rows]).sum(axis=1, keepdims=True, dtype=np.float32)
            squares += np.square(axis[rows].astype(np.float32) @ targets_m - own)
        np.exp(squares.clip(0, 50) / -2, out=link[rows])

    spread(fill, range(0, len(link), _ROWS))
    return link
