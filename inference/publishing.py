"""Writes the model as a folder that runs without torch, for workers and edge devices."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from inference import weights as stored
from inference.agplace import serving as agplace
from inference.ciper.serving import PARTS, part_graph
from inference.runtimes import graph_of
from localization.errors import CrossfixError
from localization.folders import cache_dir, replacing, sha256_of
from localization.ground.heads import HEAD_FILE
from localization.ground.tuning import Tuning
from localization.places.records import Record


def folder_of(model_id: str) -> Path:
    return cache_dir() / "models" / "published" / model_id


def publish(model: stored.Model = None) -> None:
    write_export(model, folder_of(stored.model_id(model)))


def write_export(
    model: stored.Model, folder: Path, precision: str | None = None, student: Path | None = None
) -> None:
    """With the trunk in another precision, or with a `student` graph in its place."""
    weights = stored.find_weights(model)
    (head, name), trunk = stored.load_head(model, weights), weights.sha256
    precision, parts = precision or weights.precision, {}
    if student:
        trunk = sha256_of(student)
        head, name = replace(head, trunk=trunk[:16]), f"{name}-distilled-{trunk[:8]}"
    elif precision == weights.precision:
        parts[stored.QUICK_GRAPH_FILE] = graph_of(weights.quick) if weights.quick else None
        parts[stored.CALIBRATION_FILE] = weights.calibration
    if tuning := stored.tuning_path(model):
        parts[tuning.name] = tuning
        network = Tuning.load(tuning).network
        parts |= {f"{at}.onnx": part_graph(tuning.parent, weights, at, network) for at in PARTS}
    if places := stored.places_path(model):
        parts[places.name], record = places, Record.load(places)
        parts |= {
            agplace.graph_name(at): agplace.part_graph(places.parent, at, record.network)
            for at in agplace.parts_of(record)
        }
    with replacing(folder) as scratch:
        head.save(scratch / HEAD_FILE)
        if precision == weights.precision:
            parts[stored.GRAPH_FILE] = student or graph_of(weights)
        else:
            from inference.precisions import convert

            convert(graph_of(weights), precision, scratch / stored.GRAPH_FILE)
            name += f"-{precision}"
        for part, source in parts.items():
            if source:
                shutil.copyfile(source, scratch / part)
        files = {path.name: sha256_of(path) for path in sorted(scratch.iterdir())}
        manifest = {"name": name, "trunk": trunk, "precision": precision, "files": files}
        (scratch / stored.MANIFEST_FILE).write_text(json.dumps(manifest))


def manifest_of(model_id: str) -> dict[str, Any] | None:
    path = folder_of(model_id) / stored.MANIFEST_FILE
    return json.loads(path.read_text()) if path.exists() else None


def main() -> None:
    """A process of its own, so that torch never enters the server's. It prints a refusal."""
    try:
        publish(*sys.argv[1:])
    except CrossfixError as error:
        print(json.dumps(error.to_json()))
        sys.exit(1)
