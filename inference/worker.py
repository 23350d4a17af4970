"""Locates photos for a server, over HTTP alone. docs/api.md describes the protocol."""

import hashlib
import logging
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from localization.errors import CrossfixError
from localization.folders import cache_dir, replacing
from localization.options import LocateOptions

log = logging.getLogger("inference.worker")

Json = dict[str, Any]
CLAIM_URL = "/api/v1/worker/claim"
IDLE_PAUSE_S = 0.5
REPORT_TRIES = 5
MAPS_KEPT = 4


class JobLost(Exception):
    """The server has cancelled the job, or given it to another attempt."""


class Attempt:
    """One claim of one job, and every call made under it."""

    def __init__(self, client: httpx.Client, job: Json) -> None:
        self.job = job
        self.progress: Json | None = None
        self._client = client
        self._headers = {"Crossfix-Attempt": job["attempt_token"]}

    def download(self, source: Json, path: Path) -> None:
        digest = hashlib.sha256()
        with (
            replacing(path) as scratch,
            scratch.open("wb") as file,
            self._client.stream("GET", source["url"], headers=self._headers) as response,
        ):
            _check(response)
            for block in response.iter_bytes():
                digest.update(block)
                file.write(block)
            if digest.hexdigest() != source["sha256"]:
                raise OSError("a downloaded file does not match its checksum")

    def report(self, kind: str, body: Json, tries: int = REPORT_TRIES) -> None:
        for tries_left in reversed(range(tries)):
            try:
                url = self.job["report"][kind]
                return _check(self._client.post(url, json=body, headers=self._headers))
            except httpx.TransportError:
                if not tries_left:
                    raise
                time.sleep(IDLE_PAUSE_S)

    @contextmanager
    def heartbeats(self) -> Iterator[None]:
        """Renew the lease from a thread, since indexing a map outlasts it."""
        done = threading.Event()

        def beat() -> None:
            with suppress(JobLost):
                while not done.wait(self.job["heartbeat_s"]):
                    with suppress(httpx.HTTPError):
                        self.report("heartbeat", {"progress": self.progress}, tries=1)

        thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def _check(response: httpx.Response) -> None:
    if response.status_code == httpx.codes.CONFLICT:
        raise JobLost
    response.raise_for_status()


class Worker:
    """`open_locator` takes the arguments of `inference.Locator`."""

    def __init__(self, client: httpx.Client, open_locator: Callable[..., Any]) -> None:
        self._client = client
        self._open_locator = open_locator
        self._attempt: Attempt | None = None
        self._locator: Any = None
        self._map_key: tuple[str, float | None] | None = None
        self._folder = cache_dir() / "worker"
        # It holds copies of the projects' maps.
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def run(self) -> None:
        """Work until the token is revoked."""
        while True:
            try:
                if self.work_once():
                    continue
            except httpx.HTTPError as error:
                if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 401:
                    return
                log.warning("A call to the server failed: %s", error)
            time.sleep(IDLE_PAUSE_S)

    def work_once(self) -> bool:
        """Claim one job and see it through. Returns whether there was one."""
        response = self._client.post(CLAIM_URL).raise_for_status()
        if response.status_code == httpx.codes.NO_CONTENT:
            return False
        self._attempt = attempt = Attempt(self._client, response.json())
        with suppress(JobLost), attempt.heartbeats():
            try:
                attempt.report("result", self._result_of(attempt))
            except JobLost:
                raise
            except Exception as error:  # Perhaps a passing fault; the server counts the attempts.
                log.exception("Job %s went wrong", attempt.job["id"])
                reason = f"the worker met {type(error).__name__} ({str(error)[:500]})"
                attempt.report("release", {"reason": reason})
        return True

    def _result_of(self, attempt: Attempt) -> Json:
        try:
            options = LocateOptions.from_json(attempt.job["options"])
            locator = self._locator_for(attempt)
            with tempfile.TemporaryDirectory(prefix="crossfix-job-") as folder:
                locator.use_references(_references(attempt, locator, Path(folder)))
                if attempt.job["kind"] == "walk":
                    return _walk(attempt, locator, options, Path(folder))
                photo_path = Path(folder) / "photo"
                attempt.download(attempt.job["photo"], photo_path)
                return locator.locate(
                    photo_path, options, _position(attempt.job["photo"])
                ).to_report()
        except CrossfixError as error:
            if attempt.job["kind"] == "walk":
                raise
            return {"status": "failed", "candidates": [], "error": error.to_json()}

    def _locator_for(self, attempt: Attempt) -> Any:
        source = attempt.job["map"]
        key = (source["sha256"], source["metres_per_pixel"])
        if key != self._map_key:
            if self._locator is not None:
                self._locator.close()
            self._locator = self._map_key = None
            path = self._fetch_map(attempt)
            self._show_progress("Loading the model", 0, 0)
            self._locator = self._open_locator(
                path, metres_per_pixel=source["metres_per_pixel"], progress=self._show_progress
            )
            self._map_key = key
            attempt.progress = None
        return self._locator

    def _fetch_map(self, attempt: Attempt) -> Path:
        source = attempt.job["map"]
        # Through hex, so that nothing but a hash can name the file.
        path = self._folder / f"{bytes.fromhex(source['sha256']).hex()}.tif"
        if not path.exists():
            self._show_progress("Fetching the map", 0, 0)
            attempt.download(source, path)
        path.touch()
        others = sorted(
            set(self._folder.glob("*.tif")) - {path}, key=os.path.getmtime, reverse=True
        )
        for stale in others[MAPS_KEPT - 1 :]:
            stale.unlink(missing_ok=True)
        return path

    def _show_progress(self, label: str, done: int, total: int) -> None:
        if self._attempt is not None:
            finished = 0 < total <= done
            progress = {"label": label, "done": int(done), "total": int(total)}
            self._attempt.progress = None if finished else progress


def _references(attempt: Attempt, locator: Any, folder: Path) -> list[Any]:
    # Imported at the first job, like the engine.
    from localization.frames import PixelPose
    from localization.known import Reference
    from localization.truth import Truth

    @contextmanager
    def fetched(source: Json) -> Iterator[Path]:
        attempt.download(source, folder / "reference")
        yield folder / "reference"

    return [
        Reference(
            each["id"],
            each["name"],
            each["sha256"],
            Truth(*locator.map.frame.ground_pose(PixelPose(**each["pose"]))),
            LocateOptions.from_json(each["options"]),
            partial(fetched, each),
            each["fitted"],
        )
        for each in attempt.job["references"]
    ]


def _position(source: Json) -> Any:
    from localization.positions import Position

    return source["position"] and Position.from_json(source["position"])


def _walk(attempt: Attempt, locator: Any, options: LocateOptions, folder: Path) -> Json:
    members = attempt.job["members"]
    paths = [folder / str(index) for index in range(len(members))]
    for member, path in zip(members, paths, strict=True):
        attempt.download(member, path)
    positions = dict(zip(paths, map(_position, members), strict=True))
    results = zip(members, locator.locate_all(paths, options, positions), strict=True)
    return {
        "members": [{"id": member["id"], "result": each.to_report()} for member, each in results]
    }


def _open_locator(*args: Any, **kwargs: Any) -> Any:
    # Imported at the first job, so that an idle worker is online at once and stays small.
    from inference import Locator

    return Locator(*args, **kwargs)


def _exit_with_parent() -> None:
    """Standard input is a pipe from the server, which the kernel closes however the server ends."""
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


def main(open_locator: Callable[..., Any] = _open_locator) -> None:
    """The process that `crossfix serve` supervises. Its one argument is the server's address."""
    logging.basicConfig(format="%(asctime)s worker: %(message)s", datefmt="%H:%M:%S")
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    headers = {"Authorization": f"Bearer {os.environ.pop('CROSSFIX_WORKER_TOKEN')}"}
    # A proxy named in the environment must not get the token, and could not reach loopback.
    with httpx.Client(base_url=sys.argv[1], headers=headers, timeout=60, trust_env=False) as client:
        Worker(client, open_locator).run()
