"""`crossfix doctor`: tries everything that this machine's Crossfix depends on."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import click

from crossfix import flags
from crossfix.starting import has_server, start
from crossfix.terminal import printable, say
from localization.errors import BadOption, CrossfixError


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


@click.command()
@flags.as_json
def doctor(as_json: bool) -> None:
    """Check the database, files, broker, model and workers, and say how to mend what fails.

    With CROSSFIX_WORKER_TOKEN set, it checks this machine as a worker.
    """
    is_worker = "CROSSFIX_WORKER_TOKEN" in os.environ or not has_server()
    is_well = True
    for found in _as_worker() if is_worker else _as_server():
        is_well &= found.ok
        line = f"{'ok' if found.ok else 'FAILED':<7}{found.check:<10}{printable(found.detail)}"
        say(json.dumps(asdict(found)) if as_json else line)
    sys.exit(0 if is_well else 1)


def _as_server() -> Iterator[Finding]:
    yield (settings := _tried("settings", _settings))
    if not settings.ok:
        return
    from webapp import state
    from webapp.monitoring import checkups

    yield (database := _tried("database", checkups.database))
    yield (storage := _tried("storage", checkups.storage))
    if database.ok and not state.is_behind():
        if storage.ok:
            yield _tried("files", checkups.files)
        yield _tried("workers", checkups.workers)
    yield _tried("address", checkups.address)
    yield _tried("broker", _broker)
    yield _tried("cache", _cache)
    yield _tried("model", _own_model)


def _as_worker() -> Iterator[Finding]:
    yield _tried("broker", _broker)
    yield _tried("cache", _cache)
    yield _tried("server", _served_model)


def _tried(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except CrossfixError as error:
        cause = f" ({error.__cause__})" if error.code == 5005 and name == "storage" else ""
        return Finding(name, False, f"{error}{cause}")
    except Exception as error:  # One check's surprise must not hide the others' findings.
        return Finding(name, False, f"{type(error).__name__}: {error}")


def _settings() -> str:
    from inference.version import VERSION

    start(migrate=False)
    return f"Crossfix {VERSION} on Python {sys.version.split()[0]}"


def _broker() -> str:
    from inference import broker

    if not (url := broker.broker_url()):
        return "none; workers wait at the server"
    broker.check_broker()
    return (
        f"Redis at {broker.broker_name()}, {'with' if url.startswith('rediss') else 'without'} TLS"
    )


def _cache() -> str:
    from localization.folders import cache_dir

    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_dir()).close()
    except OSError as error:
        hint = "Set CROSSFIX_CACHE to a folder that you can write to."
        raise BadOption(f"Cannot write to {cache_dir()}: {error.strerror}.", hint) from error
    return str(cache_dir())


def _own_model() -> str:
    return _running(None)


def _served_model() -> str:
    import httpx

    from inference.connections import connect, explained
    from inference.worker.engines import ServedEngine

    if not all(map(os.environ.get, ("CROSSFIX_SERVER", "CROSSFIX_WORKER_TOKEN"))):
        raise BadOption("No server is named.", "Set CROSSFIX_SERVER and CROSSFIX_WORKER_TOKEN.")
    with connect(os.environ["CROSSFIX_SERVER"], os.environ["CROSSFIX_WORKER_TOKEN"]) as client:
        try:
            folder = ServedEngine(client).model_for({})
        except httpx.HTTPError as error:
            raise explained(error) from error
    return f"{client.base_url} gave {_running(folder)}"


def _running(model: os.PathLike[str] | None) -> str:
    import numpy as np

    from inference.runtimes import load_runtime
    from inference.weights import find_weights, load_head

    weights = find_weights(model)
    runtime, name = load_runtime(weights), load_head(model, weights)[1]
    if not np.isfinite(runtime.encode(np.full((28, 28, 3), 128, np.uint8))).all():
        raise BadOption(f"{name} gives no numbers on {runtime.provider}.", "Try another provider.")
    return f"{name}, on {runtime.provider} in {runtime.precision}; search on {runtime.device.name}"
