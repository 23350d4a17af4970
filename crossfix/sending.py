"""Sends files to a project over the API, and only those that the server lacks."""

import hashlib
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from inference.connections import explained, is_passing
from localization.errors import BadOption, BadPhoto, BadScan, CrossfixError, PhotoTooLarge
from localization.folders import sha256_of
from localization.scans.files import is_scan

Json = dict[str, Any]
Progress = Callable[[str, int, int], None]
PATIENCE_S = 120
_OFFERED_AT_ONCE, _SENT_AT_ONCE = 200, 3
_NAME_CHARS = 500
_BUSY = ("queued", "running")


@dataclass(frozen=True)
class File:
    path: Path
    name: str


class Api:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client
        self._has_answered = False

    def call(self, method: str, url: str, once: bool = False, **options: Any) -> Any:
        """Rides out a break in the connection, unless the call may be made only `once`."""
        deadline, pause_s = time.monotonic() + PATIENCE_S, 0.25
        while True:
            try:
                reply = self._client.request(method, url, **options).raise_for_status()
                self._has_answered = True
                return reply.json() if reply.content else None
            except httpx.HTTPError as error:
                # A server that never answered is more likely a mistyped one.
                hopeless = once or not self._has_answered or time.monotonic() > deadline
                if hopeless or not is_passing(error):
                    raise explained(error) from error
            except ValueError as error:
                raise BadOption("That server is not Crossfix.", "Check the address.") from error
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, 10)

    def project(self, wanted: str, create: bool) -> str:
        """Its URL, by its id or its name."""
        own = self.call("GET", "/api/v1/projects")["projects"]
        found = [each for each in own if each["name"].casefold() == wanted.strip().casefold()]
        found = [each for each in own if str(each["id"]) == wanted] or found
        if not found and create:
            found = [self.call("POST", "/api/v1/projects", once=True, json={"name": wanted})]
        if len(found) != 1:
            listed = ", ".join(f"{each['id']} ({each['name']})" for each in found or own[:20])
            if found:
                raise BadOption(f"{wanted!r} could be {listed}.", "Give the id.")
            hint = f"Add --create, or name one of {listed}." if own else "Add --create."
            raise BadOption(f"You have no project {wanted!r}.", hint)
        return f"/api/v1/projects/{found[0]['id']}"


def send_photos(api: Api, project: str, batch: int, files: list[File]) -> Iterator[Json]:
    """Yields each file's line of the receipt, with its `sha256` if the server has it."""
    drop = secrets.token_hex(16)

    def offer(offers: list[Json]) -> list[Json]:
        url = f"{project}/batches/{batch}/offers"
        return api.call("POST", url, json={"files": offers, "drop": drop})["files"]

    def settle(file: File, said: Json, line: Json) -> Json:
        try:
            if line.get("needs") == "sha256":
                said = said | {"sha256": sha256_of(file.path)}
                (line,) = offer([said])
            if "needs" not in line:
                return line | {"sha256": said.get("sha256")}
            with file.path.open("rb") as content:
                form = {"name": said["name"], "batch": batch, "drop": drop}
                sent = {"file": ("photo", content)}
                photo = api.call("POST", f"{project}/photos", data=form, files=sent)
            own = photo["scan"] if is_scan(said["name"]) else photo
            return photo["receipt"] | {"sha256": own["sha256"]}
        except OSError as error:
            reason = f"It could not be read: {error.strerror}."
        except CrossfixError as error:
            if error.code not in (BadPhoto.code, BadScan.code, PhotoTooLarge.code):
                raise
            reason = str(error)
        return {"name": said["name"], "outcome": "failed", "reason": reason}

    with ExitStack() as stack:
        pool = ThreadPoolExecutor(_SENT_AT_ONCE)
        # After Ctrl+C or a refusal, no further file is begun.
        stack.callback(pool.shutdown, cancel_futures=True)
        for start in range(0, len(files), _OFFERED_AT_ONCE):
            some = files[start : start + _OFFERED_AT_ONCE]
            offers = [{"name": f.name[-_NAME_CHARS:], "size": f.path.stat().st_size} for f in some]
            yield from pool.map(settle, some, offers, offer(offers))


def send_map(
    api: Api,
    project: str,
    parts: list[Path],
    beside: list[Path],
    scale: float | None,
    show: Progress,
) -> Json:
    """`beside` are world files and the like. The server converts the map within one call."""
    uploads = [_send_in_chunks(api, project, path, show) for path in parts]
    sidecars = [("sidecars", (path.name, path.read_bytes())) for path in beside]
    fields = {"uploads": uploads} | ({"metres_per_pixel": scale} if scale else {})
    body: Json = {"data": fields, "files": sidecars} if sidecars else {"json": fields}
    return api.call("POST", f"{project}/maps", once=True, timeout=None, **body)


def _send_in_chunks(api: Api, project: str, path: Path, show: Progress) -> int:
    stat = path.stat()
    mark = hashlib.sha256(ascii((path.resolve(), stat.st_mtime_ns)).encode()).hexdigest()
    begun = {"name": path.name, "size": stat.st_size, "fingerprint": mark}
    upload = api.call("POST", f"{project}/uploads", json=begun)
    with path.open("rb") as file:
        offset = file.seek(upload["received"])
        while chunk := file.read(upload["chunk_bytes"]):
            show(f"Sending {path.name}, in MiB", offset >> 20, (stat.st_size >> 20) + 1)
            api.call("PUT", upload["url"], params={"offset": offset}, content=chunk)
            offset += len(chunk)
    show(f"Sending {path.name}, in MiB", 1, 1)
    return upload["id"]


def wait_for_results(api: Api, project: str, hashes: set[str], show: Progress) -> dict[str, Json]:
    """The photos that have these files, by their own hashes, once none is being located."""
    photos: dict[str, Json] = {}
    revision = 0
    while True:
        state = api.call("GET", project)
        if state["map"] is None:
            raise BadOption(
                "The photos are uploaded, and the project has no map to locate them on.",
                "Add one with --map, or in the browser.",
            )
        for photo in _changed(api, project, revision):
            if hashes & {photo["sha256"], (photo["scan"] or photo)["sha256"]}:
                photos[photo["sha256"]] = photo
        busy = sum(each["status"] in _BUSY for each in photos.values())
        # One that is deleted meanwhile is never listed as changed.
        if revision and busy > sum(map(state["counts"].get, _BUSY)):
            photos, revision = {}, 0
            continue
        revision = state["revision"]
        doubted = any(
            each["status"] == "uncertain" and each["taken_at"] for each in photos.values()
        )
        label = "Locating photos" if state["activity"]["workers_online"] else "Waiting for a worker"
        show(label, len(photos) - busy, len(photos))
        if not busy and not (doubted and state["activity"]["walks_pending"]):
            return photos
        # Asking takes time from a worker on the same machine.
        time.sleep(min(0.25 + busy / 20, 2))


def _changed(api: Api, project: str, revision: int) -> Iterator[Json]:
    offset, total = 0, 1
    while offset < total:
        query = {"changed_after": revision, "offset": offset, "limit": 500}
        page = api.call("GET", f"{project}/photos", params=query)
        yield from page["photos"]
        offset, total = offset + 500, page["total"]
