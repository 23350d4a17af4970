"""The maps that a worker has at hand: on its disk by hash, and the last few open."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from inference.worker.attempts import Attempt, Json, hash_name
from inference.worker.sharing import ServerPeers
from localization.folders import cache_dir

MAPS_KEPT = 4
SENT_MAPS_KEPT = 32
# A single call on another map must not cost a batch its warm one.
OPEN_AT_ONCE = 3


class Shelf:
    """`open_locator` takes the arguments of `inference.Locator`."""

    def __init__(self, open_locator: Callable[..., Any]) -> None:
        self._open_locator = open_locator
        self._open: dict[tuple[Any, ...], tuple[Path, Any]] = {}
        self._peers = ServerPeers()
        self._folder = cache_dir() / "worker"
        # It holds copies of the projects' maps.
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def locator_for(self, attempt: Attempt, model: Path | None) -> Any:
        source, self._peers.attempt = attempt.job["map"], attempt
        path, road_map = self._fetch(attempt, source, self._folder), None
        if "road_map" in source:
            road_map = self._fetch(attempt, source["road_map"], self._folder / "roads")
        key = (path, road_map, source["metres_per_pixel"], model)
        if key not in self._open:
            if len(self._open) >= OPEN_AT_ONCE:
                self._open.pop(next(iter(self._open)))[1].close()
            attempt.show_progress("Loading the model", 0, 0)
            self._open[key] = (
                path,
                self._open_locator(
                    path,
                    metres_per_pixel=source["metres_per_pixel"],
                    model=model,
                    road_map=road_map,
                    progress=self._show_progress,
                    peers=self._peers,
                    # Calls bring ever new maps, so each takes its index along when it goes.
                    index_folder=path.parent / "index" if source.get("passing") else None,
                ),
            )
        attempt.progress = None
        self._open[key] = self._open.pop(key)
        return self._open[key][1]

    def _fetch(self, attempt: Attempt, source: Json, folder: Path) -> Path:
        name = hash_name(source["sha256"])
        passing = source.get("passing")
        entry = folder / "sent" / name if passing else folder / f"{name}.tif"
        path = entry / "map" if passing else entry
        if not path.exists():
            attempt.show_progress("Fetching the map", 0, 0)
            attempt.download(source, path)
            others = set(entry.parent.glob("*" if passing else "*.tif")) - {entry}
            kept = SENT_MAPS_KEPT if passing else MAPS_KEPT
            # Another worker on this machine may be tidying too.
            with suppress(OSError):
                for stale in sorted(others, key=os.path.getatime, reverse=True)[kept - 1 :]:
                    shutil.rmtree(stale) if passing else stale.unlink()
        os.utime(entry, (time.time(), entry.stat().st_mtime))
        return path

    def _show_progress(self, label: str, done: int, total: int) -> None:
        if self._peers.attempt is not None:
            self._peers.attempt.show_progress(label, done, total)
