"""The worker's calls to its server."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx

from inference.connections import is_passing
from localization.folders import replacing

Json = dict[str, Any]
Reply = TypeVar("Reply")
PAUSE_S = 0.5


class JobLost(Exception):
    """The server has cancelled the job, or given it to another attempt."""


class Attempt:
    """One claim of one job, and every call made under it."""

    def __init__(self, client: httpx.Client, job: Json, attached: bytes = b"") -> None:
        """`attached` is the job's photo, where that came with the claim."""
        self.job, self._attached = job, attached
        self.progress: Json | None = None
        self._client = client
        self._headers = {"Crossfix-Attempt": job["attempt_token"]}

    def download(self, source: Json, path: Path) -> None:
        if self._attached and hashlib.sha256(self._attached).hexdigest() == source["sha256"]:
            path.write_bytes(self._attached)
        else:
            self._patiently(lambda: download(self._client, source, path, self._headers))

    def report(self, kind: str, body: Json) -> None:
        self._patiently(lambda: self._post(kind, body))

    def send_tile(self, layer: str, tile: tuple[int, int], content: bytes | None) -> httpx.Response:
        """With no content, it asks for the tile."""
        name = {"layer": layer, "column": str(tile[0]), "row": str(tile[1])}
        method, url = "POST" if content is None else "PUT", self.job["tile_url"]
        return self._client.request(
            method, url, params=name, content=content, headers=self._headers
        )

    def show_progress(self, label: str, done: int, total: int) -> None:
        progress = {"label": label, "done": int(done), "total": int(total)}
        self.progress = None if 0 < total <= done else progress

    @contextmanager
    def heartbeats(self) -> Iterator[None]:
        """Renew the lease from a thread, since indexing a map outlasts it."""
        done = threading.Event()

        def beat() -> None:
            with suppress(JobLost):
                while not done.wait(self.job["heartbeat_s"]):
                    with suppress(httpx.HTTPError):
                        self._post("heartbeat", {"progress": self.progress})

        threading.Thread(target=beat, name="heartbeat", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _post(self, kind: str, body: Json) -> None:
        _check(self._client.post(self.job["report"][kind], json=body, headers=self._headers))

    def _patiently(self, call: Callable[[], Reply]) -> Reply:
        """Ride out a restart of the server or its database, which is no fault of the job's."""
        deadline = time.monotonic() + max(60, self.job["lease_s"])
        while True:
            try:
                return call()
            except httpx.HTTPError as error:
                if not is_passing(error) or time.monotonic() > deadline:
                    raise
            time.sleep(PAUSE_S)


def download(
    client: httpx.Client, source: Json, path: Path, headers: dict[str, str] | None = None
) -> None:
    digest = hashlib.sha256()
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        client.stream("GET", source["url"], headers=headers) as response,
    ):
        if response.is_error:
            response.read()
        _check(response)
        for block in response.iter_bytes():
            digest.update(block)
            file.write(block)
        if digest.hexdigest() != source["sha256"]:
            raise OSError("a downloaded file does not match its checksum")


def hash_name(text: str) -> str:
    """Through hex, so that nothing but a hash from the server can name a file."""
    return bytes.fromhex(text).hex()


def _check(response: httpx.Response) -> None:
    if response.status_code == httpx.codes.CONFLICT:
        raise JobLost
    response.raise_for_status()
