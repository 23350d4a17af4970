"""Finds the photos that were taken in a row."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
_LONGEST_PAUSE_S = 60
_LONGEST_WALK = 30
LONGEST_S = _LONGEST_WALK * _LONGEST_PAUSE_S


def group_walks(shots: Mapping[Key, tuple[str, float | None]]) -> list[list[Key]]:
    """Runs of two or more, from each photo's device and time. Ties keep the order given."""
    by_device: dict[str, list[tuple[float, Key]]] = defaultdict(list)
    for key, (device, taken_s) in shots.items():
        if taken_s is not None:
            by_device[device].append((taken_s, key))
    runs: list[list[Key]] = []
    for timed in by_device.values():
        last_s = -math.inf
        for taken_s, key in sorted(timed, key=lambda each: each[0]):
            if taken_s - last_s > _LONGEST_PAUSE_S:
                runs.append([])
            runs[-1].append(key)
            last_s = taken_s
    return [part for run in runs if len(run) > 1 for part in _in_parts(run)]


def _in_parts(run: list[Key]) -> Iterator[list[Key]]:
    count = math.ceil(len(run) / _LONGEST_WALK)
    for start, end in pairwise(len(run) * index // count for index in range(count + 1)):
        yield run[start:end]
