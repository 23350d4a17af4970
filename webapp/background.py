"""The server's chores, each in a thread that outlives any fault in one round."""

import logging
import threading
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, close_old_connections, connection

from webapp import bells

log = logging.getLogger(__name__)


def repeat(
    chore: Callable[[], object], every_s: float, stopping: threading.Event, topic: str = ""
) -> None:
    """Do it now, then after each pause, which a ring of `topic` cuts short."""
    rung = threading.Event()

    def run() -> None:
        with bells.listening(topic, rung.set):
            while not stopping.is_set():
                rung.clear()
                try:
                    close_old_connections()
                    chore()
                except (OperationalError, InterfaceError) as error:
                    log.warning("The database is not answering: %s", " ".join(str(error).split()))
                    connection.close()
                except Exception:
                    log.exception("A background chore failed")
                rung.wait(every_s)

    threading.Thread(target=run, daemon=True).start()
