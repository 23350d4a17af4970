"""Where a worker gets its model, and what it says of its hardware."""

import json
import logging
import time
from pathlib import Path
from typing import Any

import httpx

from inference.worker.attempts import PAUSE_S, Json, download, hash_name
from localization.folders import cache_dir, replacing

log = logging.getLogger(__name__)

MODEL_URL = "/api/v1/worker/model"


class OwnEngine:
    """For the server's own worker, which has its settings and its cache."""

    leaves_to_others = False
    """Whether a fault of this machine's should stop it, so that its jobs go to other workers."""

    def __init__(self) -> None:
        self.facts: Json = {}

    def model_for(self, job: Json) -> Path | None:
        return Path(job["model_folder"]) if "model_folder" in job else None

    def open(self, *args: Any, **kwargs: Any) -> Any:
        # Imported at the first job, so that an idle worker is online at once and stays small.
        from inference import Locator

        kwargs["remember"] = True
        locator = Locator(*args, **kwargs)
        # A scan on a road map needs no network, which may then not be had.
        if not locator.map.is_road_map:
            self._note(locator.runtime, locator.model_name)
        return locator

    def _note(self, runtime: Any, model_name: str) -> None:
        self.facts = {
            "provider": runtime.provider,
            "precision": runtime.precision,
            "search": runtime.device.name,
            "model": model_name,
        }


class ServedEngine(OwnEngine):
    """Runs the server's models, fetched as ONNX and kept by hash."""

    leaves_to_others = True

    def __init__(self, client: httpx.Client) -> None:
        super().__init__()
        self._client = client
        self._folders: dict[str | None, Path] = {}

    def model_for(self, job: Json) -> Path | None:
        """The server's own, if the job names none. It is loaded when this returns."""
        if folder := self._folders.get(job.get("model")):
            return folder
        from inference.runtimes import load_runtime
        from inference.weights import find_weights, load_head

        folder = self._fetch(f"?id={hash_name(job['model'])}" if job.get("model") else "")
        weights = find_weights(folder)
        self._note(load_runtime(weights), load_head(folder, weights)[1])
        self._folders[folder.name] = folder
        return folder

    def _fetch(self, query: str) -> Path:
        from inference.weights import MANIFEST_FILE

        while (reply := self._client.get(MODEL_URL + query).raise_for_status()).status_code == 202:
            time.sleep(PAUSE_S)
        offer = reply.json()
        folder = cache_dir() / "models" / "fetched" / hash_name(offer["id"])
        if not (folder / MANIFEST_FILE).exists():
            log.info("Fetching the model %s", offer["name"])
            for name, sha256 in offer["files"].items():
                source = {"url": f"{MODEL_URL}/{sha256}{query}", "sha256": sha256}
                download(self._client, source, folder / Path(name).name)
            with replacing(folder / MANIFEST_FILE) as scratch:
                scratch.write_text(json.dumps(offer))
        return folder
