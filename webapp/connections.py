"""Keeps each thread's database connection for as long as it is sound."""

import selectors
from typing import Any

from django.db import connection


def drop_if_dead() -> None:
    """Call it before each piece of work. It saves the round trip of Django's health check."""
    connection.close_if_unusable_or_obsolete()
    line = connection.connection if connection.vendor == "postgresql" else None
    # An idle connection has nothing to read, unless the server has hung up.
    if line is not None and (line.closed or is_readable(line, 0)):
        connection.close()


def is_readable(line: Any, within_s: float) -> bool:
    # Not select.select, which fails once a server has a thousand files open.
    with selectors.DefaultSelector() as selector:
        selector.register(line, selectors.EVENT_READ)
        return bool(selector.select(within_s))
