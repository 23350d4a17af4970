"""`crossfix worker`: a worker on any machine, woken through Celery if there is a broker."""

import logging
import os
import signal
import threading
import time
from contextlib import suppress

import httpx

from inference import broker
from inference.connections import connect, explained, is_passing
from inference.worker.engines import ServedEngine
from inference.worker.working import HELLO_URL, Worker, revoked
from localization.errors import ModelUnavailable

log = logging.getLogger(__name__)


def serve(server_url: str, token: str) -> None:
    """Runs until a signal, after which it finishes its job. Raises if it cannot go on."""
    if broker.broker_url():
        broker.check_broker()
    with connect(server_url, token) as client:
        engine = ServedEngine(client)
        _load_model(engine)
        worker = Worker(client, engine, engine.facts["provider"])
        log.info("Ready on %(provider)s in %(precision)s, with %(model)s", engine.facts)
        worker.keep_in_touch()
        if broker.broker_url():
            _serve_celery(worker)
        else:
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: worker.stopping.set())
            worker.run()
        worker.stopping.set()
        with suppress(httpx.HTTPError):
            client.delete(HELLO_URL, timeout=3)
    if worker.fault:
        raise worker.fault


def _load_model(engine: ServedEngine) -> None:
    """Before any job, so that a provider that cannot load stops the worker and fails no photo."""
    while True:
        try:
            engine.model_for({})
            return
        except httpx.HTTPError as error:
            refusal = explained(error)
            if refusal.code == 4101:
                raise revoked() from error
            if refusal.code == ModelUnavailable.code or not is_passing(error):
                raise refusal from error
            log.warning("%s Trying again.", refusal.message)
            time.sleep(2)


def _serve_celery(worker: Worker) -> None:
    from celery import signals

    app = broker.celery_app()

    @app.task(name=broker.WORK_TASK)
    def work() -> None:
        worker.drain()

    # A receiver keeps Celery from taking over the logs.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_shutting_down.connect(lambda **_: worker.stopping.set(), weak=False)

    def end_on_fault() -> None:
        worker.stopping.wait()
        if worker.fault:
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_on_fault, daemon=True).start()
    # One process with one model: neither CUDA nor ONNX Runtime survives a fork.
    app.Worker(
        pool_cls="solo",
        concurrency=1,
        queues=[worker.queue],
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
