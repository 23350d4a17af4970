"""Runs the web server, its chores and its own worker until interrupted."""

import asyncio
import gc
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import uvicorn
from django.conf import settings
from django.db import connection
from django.urls import get_resolver

from inference.broker import broker_url
from localization.errors import BadOption, InternalError
from webapp import bells, housekeeping, state
from webapp.background import repeat
from webapp.files import tidying
from webapp.files.bucket import bucket
from webapp.origins import url_host
from webapp.registry import running
from webapp.webhooks.sending import Sender
from webapp.workers import dispatching, leases
from webapp.workers.supervisor import Supervisor

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Server:
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        address, port = listener.getsockname()[:2]
        self.on_every_address = address in _LOOPBACK_OF
        self._host = url_host(_LOOPBACK_OF.get(address, address))
        self.url = f"http://{self._host}:{port}"

    def run(self, own_worker: bool) -> None:
        settings.ALLOWED_HOSTS.append(self._host)
        config = uvicorn.Config(
            "webapp.asgi:application",
            lifespan="off",
            log_config=None,
            access_log=False,
            # Longer than a proxy keeps an idle connection, or the two would race.
            timeout_keep_alive=130,
            timeout_graceful_shutdown=3,
            ws_max_size=4096,
        )
        # uvicorn raises its signal again after shutting down, and SIGTERM would skip `finally`.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # The libraries' objects never die, and each full collection would stall a request on them.
        get_resolver().resolve("/")
        gc.freeze()
        stopping = threading.Event()
        _start_chores(stopping)
        supervisor = Supervisor(self.url, stopping)
        if own_worker:
            supervisor.start()
        try:
            with suppress(KeyboardInterrupt):
                _Uvicorn(config, supervisor.stop).run([self._listener])
        finally:
            supervisor.stop()


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, first: Callable[[], None]) -> None:
        super().__init__(config)
        self._first = first

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Its own worker goes while the port is still open, and so has nothing to complain of.
        await asyncio.to_thread(self._first)
        bells.close()
        await super().shutdown(sockets)


def _start_chores(stopping: threading.Event) -> None:
    leases.grant_grace()
    repeat(housekeeping.tidy, housekeeping.EVERY_S, stopping)
    repeat(dispatching.tend, bells.LOOK_EVERY_S, stopping)
    repeat(Sender().start_due, bells.LOOK_EVERY_S, stopping, bells.WEBHOOKS)
    running.start(stopping)
    if connection.vendor == "postgresql":
        repeat(partial(bells.relay, stopping), bells.LOOK_EVERY_S, stopping)
    if broker_url():
        dispatching.Dispatcher().start(stopping)
    if store := bucket():
        repeat(partial(tidying.carry_out_removals, store), 5, stopping)
        repeat(partial(tidying.tidy_cache, store), 3600, stopping)


@contextmanager
def open_server(host: str, port: int) -> Iterator[Server]:
    """Take the data folder and the port, so that a clash shows before anything is changed."""
    if not (settings.STATIC_ROOT / "workspace.js").exists():
        raise InternalError("The pages' scripts are not built.", "Run `make install`.")
    with state.sole_use(), _listen(host, port) as listener:
        yield Server(listener)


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
