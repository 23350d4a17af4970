"""Wakes whoever waits for a change, in this process and, through PostgreSQL, in others.

A ring can be missed, so each listener also looks for itself every `LOOK_EVERY_S`.
"""

import secrets
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection, transaction

WORK, WEBHOOKS = "work", "webhooks"
LOOK_EVERY_S = 1.0

_PROCESS = secrets.token_hex(4)
closing = threading.Event()
"""Set when the server stops, so that requests give up waiting and reply."""
_guard = threading.Lock()
_listeners: dict[str, list[Callable[[], object]]] = {}


def ring(topic: str) -> None:
    """Once the transaction, if there is one, has committed."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_notify('crossfix', %s)", [f"{_PROCESS} {topic}"])
    transaction.on_commit(lambda: _sound(topic))


@contextmanager
def listening(topic: str, wake: Callable[[], object]) -> Iterator[None]:
    """`wake` is called from any thread, and must not block."""
    with _guard:
        _listeners.setdefault(topic, []).append(wake)
    try:
        yield
    finally:
        with _guard:
            _listeners[topic].remove(wake)
            if not _listeners[topic]:
                del _listeners[topic]


def relay(stopping: threading.Event) -> None:
    """Pass on other processes' rings, for as long as the connection lasts."""
    with connection.cursor() as cursor:
        cursor.execute("LISTEN crossfix")
    line = connection.connection
    while not stopping.is_set():
        if select.select([line], [], [], LOOK_EVERY_S)[0]:
            with connection.wrap_database_errors:
                line.poll()
        while line.notifies:
            process, _, topic = line.notifies.pop(0).payload.partition(" ")
            if process != _PROCESS:
                _sound(topic)


def close() -> None:
    closing.set()
    for topic in list(_listeners):
        _sound(topic)


def _sound(topic: str) -> None:
    with _guard:
        for wake in _listeners.get(topic, ()):
            wake()
