"""Gives PostgreSQL's writers the turns that SQLite's take anyway.

A transaction that changes a project first takes that project's lock, and no other. Changes within
a project thus never race or deadlock, while other projects and single calls go on beside them.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


def take(name: str) -> None:
    """Held until the transaction ends."""
    if not connection.in_atomic_block:
        raise RuntimeError(f"The lock on {name} was asked for outside a transaction.")
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_number_of(name)])


def project(project_id: int) -> None:
    take(f"project {project_id}")


@contextmanager
def across_transactions(name: str) -> Iterator[None]:
    """For servers on several machines. On SQLite there is only one, and a file lock serves."""
    if connection.vendor != "postgresql":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_number_of(name)])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_number_of(name)])


def _number_of(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], "big", signed=True)
