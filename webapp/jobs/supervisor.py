"""Keeps one worker process running beside the web server."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from django.db import DatabaseError, connection

from webapp import state
from webapp.jobs import housekeeping, queue, workers

log = logging.getLogger(__name__)

LOCAL_WORKER = "local"
# Not `-m`, under which an `inference` folder in the working directory would hide ours.
WORKER_COMMAND: Sequence[str] = (
    sys.executable,
    "-c",
    "import sys; sys.path[0] = sys.argv.pop(1); from inference.worker import main; main()",
    str(Path(__file__).resolve().parents[2]),
)
# A worker that dies before its first call would otherwise be restarted in a busy loop.
BROKEN_START_PAUSE_S = 5.0


class Supervisor:
    def __init__(self, server_url: str) -> None:
        self._command = (*WORKER_COMMAND, server_url)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_running, name="supervisor", daemon=True)

    def start(self) -> None:
        self._thread.start()
        threading.Thread(target=housekeeping.keep_tidy, args=[self._stopping], daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _keep_running(self) -> None:
        while not self._stopping.is_set():
            try:
                made_contact = self._run_one_worker()
            except (DatabaseError, OSError):
                log.exception("Could not run the worker")
                made_contact = False
            if not made_contact:
                self._stopping.wait(BROKEN_START_PAUSE_S)
        connection.close()

    def _run_one_worker(self) -> bool:
        """Run a worker until it or the server stops. Returns whether it ever reached the server."""
        worker, token = workers.issue_token(LOCAL_WORKER)
        queue.release_all(worker, "the server stopped while the job was running")
        # A killed worker cannot remove its copy of a photo.
        scratch = state.data_dir() / "scratch"
        scratch.mkdir(mode=0o700, exist_ok=True)
        # The worker ends when this pipe closes, which the kernel does even if we are killed.
        # Its own session keeps Ctrl+C from reaching it before we know that we are stopping.
        with subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            env=os.environ | {"CROSSFIX_WORKER_TOKEN": token, "TMPDIR": str(scratch)},
            start_new_session=True,
        ) as process:
            while process.poll() is None and not self._stopping.is_set():
                time.sleep(0.1)
            process.kill()
        shutil.rmtree(scratch, ignore_errors=True)
        stopping = self._stopping.is_set()
        reason = describe_exit(process.returncode)
        worker.refresh_from_db()
        workers.issue_token(LOCAL_WORKER)  # A claim still on its way must not succeed.
        queue.release_all(worker, reason, counts=not stopping)
        if not stopping:
            log.warning("Starting a new worker, because %s.", reason)
        return worker.last_seen_at is not None


def describe_exit(returncode: int) -> str:
    if returncode >= 0:
        return f"the worker exited with status {returncode}"
    if -returncode == signal.SIGKILL:
        return "the worker was killed, which the system does when memory runs out"
    return f"the worker was ended by signal {-returncode} ({signal.strsignal(-returncode)})"
