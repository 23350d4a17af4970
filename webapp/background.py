"""The server's chores, each in a thread that outlives any fault in one round."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from django.db import InterfaceError, OperationalError, connection

from webapp import bells
from webapp.connections import drop_if_dead

log = logging.getLogger(__name__)


def repeat(
    chore: Callable[[], object],
    every_s: float,
    stopping: threading.Event,
    *topics: str,
    heard: Callable[[Any], object] = lambda _: None,
) -> None:
    """Do it now, then after each pause, which a ring of one of `topics` cuts short."""
    rung = threading.Event()

    def wake(news: Any) -> None:
        heard(news)
        rung.set()

    def run() -> None:
        with ExitStack() as stack:
            for topic in topics:
                stack.enter_context(bells.listening(topic, wake))
            while not stopping.is_set():
                rung.clear()
                try:
                    drop_if_dead()
                    chore()
                except (OperationalError, InterfaceError) as error:
                    log.warning("The database is not answering: %s", " ".join(str(error).split()))
                    connection.close()
                except Exception:
                    log.exception("A background chore failed")
                rung.wait(every_s)

    threading.Thread(target=run, daemon=True).start()
