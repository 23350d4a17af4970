"""Runs the web server and its worker until interrupted."""

import gc
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from django.conf import settings
from django.urls import get_resolver
from filelock import FileLock, Timeout

from localization.errors import BadOption, InternalError
from webapp import state
from webapp.jobs.supervisor import Supervisor
from webapp.origins import url_host

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Server:
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        address, port = listener.getsockname()[:2]
        self.on_every_address = address in _LOOPBACK_OF
        self._host = url_host(_LOOPBACK_OF.get(address, address))
        self.url = f"http://{self._host}:{port}"

    def run(self) -> None:
        settings.ALLOWED_HOSTS.append(self._host)
        config = uvicorn.Config(
            "webapp.asgi:application",
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=5,
        )
        # uvicorn raises its signal again after shutting down, and SIGTERM would skip `finally`.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # The libraries' objects never die, and each full collection would stall a request on them.
        get_resolver().resolve("/")
        gc.freeze()
        supervisor = Supervisor(self.url)
        supervisor.start()
        try:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(config).run([self._listener])
        finally:
            supervisor.stop()


@contextmanager
def open_server(host: str, port: int) -> Iterator[Server]:
    """Take the data folder and the port, so that a clash shows before anything is changed."""
    if not (settings.STATIC_ROOT / "workspace.js").exists():
        raise InternalError("The pages' scripts are not built.", "Run `make install`.")
    with _sole_server(), _listen(host, port) as listener:
        yield Server(listener)


@contextmanager
def _sole_server() -> Iterator[None]:
    # Two servers would keep revoking each other's worker.
    lock = FileLock(state.data_dir() / "serve.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BadOption(
            f"Crossfix is already serving {state.data_dir()}.",
            "Use that server, stop it, or set CROSSFIX_DATA to another folder.",
        ) from None
    try:
        yield
    finally:
        lock.release()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        number = error.errno or 0
        # Negative numbers come from the name look-up.
        reason = os.strerror(number) if number > 0 else "no such address"
        raise BadOption(
            f"Cannot listen on {url_host(host)}:{port}: {reason}.",
            "Choose another --port or --host.",
        ) from error
    # Connections inherit it. Without it each reply's body waits for its headers' delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
