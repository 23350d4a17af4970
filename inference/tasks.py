"""The server's long work on models, as a process of its own that gives way to all others.

It reads one line of JSON, and prints lines with `progress`, `round`, and at last `done` or `error`.
"""

import json
import logging
import os
import shutil
import sys
import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from inference import logs
from inference.parents import exit_with_parent
from localization.errors import CrossfixError, full_disk
from localization.folders import replacing

Json = dict[str, Any]
_REPORT_FILE = "report.json"
_PROGRESS_EVERY_S = 0.5


def main() -> None:
    task = json.loads(sys.stdin.buffer.raw.readline())  # type: ignore[attr-defined]
    threading.Thread(target=exit_with_parent, daemon=True).start()
    logs.to_stderr(logging.WARNING)
    # Before torch loads. Threads that spin would take what the priority gives up.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) - 1)))
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        _say(done=run(task))
    except Exception as error:
        refusal = error if isinstance(error, CrossfixError) else full_disk(error)
        if refusal is None:
            raise
        _say(error=str(refusal))


def run(task: Json) -> Json:
    from inference import comparing, weights
    from localization.sites import read_site

    model, done = Path(task["model"]), {}
    if task["task"] == "promote":
        _prepare(model, task["map"])
        return done
    site = read_site(task["site"])
    if task["task"] == "train":
        # A task that was cut off while comparing does not train again.
        if not (kept := model.with_name(_REPORT_FILE)).exists():
            if not (model / weights.WORK_FOLDER).exists():
                shutil.rmtree(model, ignore_errors=True)
            report = _train(task, site, model)
            weights.drop_default_trunk(model)
            with replacing(kept) as scratch:
                scratch.write_text(json.dumps(report))
        name = weights.load_head(model, weights.find_weights(model))[1]
        done = {
            "report": json.loads(kept.read_text()),
            "label": name,
            "sha256": weights.model_id(model),
        }
    return done | {"comparison": comparing.compare(site, task["current"], model, _Progress())}


def _train(task: Json, site: Any, out: Path) -> Json:
    from inference import Locator, adapting, weights

    parent = weights.folder_of(task["parent"])
    if task["method"] == "adapt":
        with Locator(site.map_path, site.metres_per_pixel, parent, _Progress()) as locator:
            done = adapting.adapt(locator, site, _Progress())
            weights.save_model(out, locator.runtime.weights, done.head, parent)
        return {"helps": done.helps, "before": asdict(done.before), "after": asdict(done.after)}
    from inference.training import running
    from inference.training.config import TrainConfig
    from inference.training.examples import site_examples

    config, folders = TrainConfig(steps=task["steps"]), running.Folders(out, parent)
    return (
        running.train(
            site_examples(site), config, folders, _Progress(), lambda row: _say(round=row)
        )
        or {}
    )


def _prepare(model: Path, overhead: Json | None) -> None:
    """All that the first photo would otherwise wait for."""
    from importlib.util import find_spec

    from inference import Locator, publishing, weights
    from localization.ground.search import ground_field

    progress = _Progress()
    progress("Exporting the model", 0, 0)
    if find_spec("onnxscript") and not publishing.manifest_of(weights.model_id(model)):
        publishing.publish(model)
    if overhead:
        with Locator(overhead["path"], overhead["metres_per_pixel"], model, progress) as locator:
            if learned := locator.engine.learned:
                learned.index_like(ground_field(locator.engine.fields))


class _Progress:
    def __init__(self) -> None:
        self._last = ("", 0.0)

    def __call__(self, label: str, done: int, total: int) -> None:
        if label != self._last[0] or time.monotonic() > self._last[1] + _PROGRESS_EVERY_S:
            self._last = label, time.monotonic()
            _say(progress={"label": label, "done": int(done), "total": int(total)})


def _say(**news: Any) -> None:
    print(json.dumps(news), flush=True)
