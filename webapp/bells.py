"""Wakes whoever waits for a change, in this process and, through PostgreSQL, in others.

A ring can be missed, so each listener also looks for itself every `LOOK_EVERY_S`.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction

from webapp.connections import is_readable

WORK, IDLE, WEBHOOKS, MODELS = "work", "idle", "webhooks", "models"
LOOK_EVERY_S = 1.0

_PROCESS = secrets.token_hex(4)
closing = threading.Event()
"""Set when the server stops, so that requests give up waiting and reply."""
# A server that has heard of no other saves itself the telling.
_company_until = 0.0
_guard = threading.Lock()
_listeners: dict[str, list[Callable[[Any], object]]] = {}


def ring(topic: str, news: Any = None) -> None:
    """Once the transaction, if there is one, has committed. Only this process gets the news."""
    transaction.on_commit(lambda: _sound(topic, news))
    if time.monotonic() < _company_until:
        _notify(topic)


@contextmanager
def listening(topic: str, wake: Callable[[Any], object]) -> Iterator[None]:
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
    global _company_until
    with connection.cursor() as cursor:
        cursor.execute("LISTEN crossfix")
    line, greet_at = connection.connection, 0.0
    while not stopping.is_set():
        if time.monotonic() > greet_at:
            _notify("here")
            greet_at = time.monotonic() + LOOK_EVERY_S
        if is_readable(line, LOOK_EVERY_S):
            with connection.wrap_database_errors:
                line.poll()
        while line.notifies:
            process, _, topic = line.notifies.pop(0).payload.partition(" ")
            if process != _PROCESS:
                _company_until = time.monotonic() + 10 * LOOK_EVERY_S
                _sound(topic)


def close() -> None:
    closing.set()
    for topic in list(_listeners):
        _sound(topic)


def _notify(topic: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_notify('crossfix', %s)", [f"{_PROCESS} {topic}"])


def _sound(topic: str, news: Any = None) -> None:
    with _guard:
        for wake in _listeners.get(topic, ()):
            wake(news)
