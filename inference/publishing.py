"""Writes the model as a folder that runs without torch, for a server to hand to its workers."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from inference import weights as stored
from inference.runtimes import graph_of
from localization.errors import CrossfixError
from localization.folders import cache_dir, replacing, sha256_of
from localization.ground.heads import HEAD_FILE


def folder_of(model_id: str) -> Path:
    return cache_dir() / "models" / "published" / model_id


def publish() -> None:
    weights = stored.find_weights()
    name, folder = stored.load_head(None, weights)[1], folder_of(stored.model_id())
    parts = {
        stored.GRAPH_FILE: graph_of(weights),
        HEAD_FILE: stored.head_path(None),
        stored.CALIBRATION_FILE: weights.calibration,
    }
    with replacing(folder) as scratch:
        scratch.mkdir()
        for part, source in parts.items():
            if source:
                shutil.copyfile(source, scratch / part)
        files = {path.name: sha256_of(path) for path in sorted(scratch.iterdir())}
        manifest = {"name": name, "trunk": weights.sha256, "files": files}
        (scratch / stored.MANIFEST_FILE).write_text(json.dumps(manifest))


def manifest_of(model_id: str) -> dict[str, Any] | None:
    path = folder_of(model_id) / stored.MANIFEST_FILE
    return json.loads(path.read_text()) if path.exists() else None


def main() -> None:
    """A process of its own, so that torch never enters the server's. It prints a refusal."""
    try:
        publish()
    except CrossfixError as error:
        print(json.dumps(error.to_json()))
        sys.exit(1)
