"""The process that `crossfix serve` supervises. Its one argument is the server's address."""

import logging
import os
import sys
import threading

from inference import logs
from inference.connections import connect
from inference.parents import exit_with_parent
from inference.providers import NAMES, Choice
from inference.worker.engines import OwnEngine
from inference.worker.working import Worker


def main(engine: OwnEngine | None = None) -> None:
    logs.to_stderr(logging.WARNING)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    provider = Choice.from_environment().provider
    with connect(sys.argv[1], os.environ.pop("CROSSFIX_WORKER_TOKEN")) as client:
        worker = Worker(client, engine or OwnEngine(), provider if provider in NAMES else "cpu")
        worker.keep_in_touch()
        worker.run()
