"""Gives PostgreSQL's writers the turns that SQLite's take anyway.

A transaction that changes a project first takes that project's lock, and no other. Changes within
a project thus never race or deadlock, while other projects and single calls go on beside them.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

# As long as SQLite waits. Then the caller hears 503, and its thread is free again.
_PATIENCE_S = 30.0


def take(name: str, patience_s: float = _PATIENCE_S) -> None:
    """Held until the transaction ends."""
    if not connection.in_atomic_block:
        raise RuntimeError(f"The lock on {name} was asked for outside a transaction.")
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT set_config('lock_timeout', %s, true), pg_advisory_xact_lock(%s)",
                [f"{patience_s}s", _number_of(name)],
            )


def project(project_id: int, patience_s: float = _PATIENCE_S) -> None:
    take(f"project {project_id}", patience_s)


def was_refused(error: Exception) -> bool:
    """Whether the patience ran out."""
    return getattr(error.__cause__, "pgcode", None) == "55P03"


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
