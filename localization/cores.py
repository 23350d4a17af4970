"""Spreads one photo's arithmetic over the cores that the network leaves idle meanwhile."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")
# The pieces are short, so further threads would mostly wait for the interpreter's lock.
_MOST_THREADS = 4


def thread_limit() -> int | None:
    """The usual variable, which lets several processes share a machine."""
    text = os.environ.get("OMP_NUM_THREADS", "")
    return int(text) or None if text.isdecimal() else None


def spread(work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """As `map`, for work that is mostly inside NumPy or OpenCV. Calls may nest."""
    given = list(items)
    values: list[Any] = [None] * len(given)
    turns = iter(range(len(given)))
    first = list(islice(turns, 1))

    def take_turns(*own: int) -> None:
        for index in chain(own, turns):
            values[index] = work(given[index])

    threads = min(len(given), thread_limit() or os.cpu_count() or 1, _MOST_THREADS)
    helpers = [_pool().submit(take_turns) for _ in range(threads - 1)]
    try:
        take_turns(*first)
    finally:
        # The caller works too, so it never waits for a helper that has not begun.
        failures = [each.exception() for each in helpers if not each.cancel()]
    if failure := next(filter(None, failures), None):
        raise failure
    return values


def beside(own: Callable[[], Item], other: Callable[[], Value]) -> tuple[Item, Value]:
    """`own` runs in the caller's thread, so it alone may use the map's file or a GPU."""
    works: list[Callable[[], Any]] = [own, other]
    both = spread(lambda work: work(), works)
    return both[0], both[1]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS - 1, "spread")
