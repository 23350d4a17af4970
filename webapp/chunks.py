"""Cuts long lists of ids into pieces that fit in a query."""

from collections.abc import Iterable, Iterator


def chunks(ids: Iterable[int], size: int = 2000) -> Iterator[list[int]]:
    """All are read first, so the loop may change the rows that they came from."""
    listed = list(ids)
    for start in range(0, len(listed), size):
        yield listed[start : start + size]
