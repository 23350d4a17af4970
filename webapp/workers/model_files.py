"""The model as workers on other machines download it."""

import json
import subprocess
import threading
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from typing import Any

from django.http import Http404

from inference import publishing, weights
from localization.errors import CrossfixError, ModelUnavailable
from webapp.programs import python_calling

_guard = threading.Lock()
_exports: dict[str, Future[CrossfixError | None]] = {}


@cache
def current_id() -> str:
    return weights.model_id()


def offer() -> dict[str, Any] | None:
    """None while it is being exported, which the first call starts."""
    model_id = current_id()
    if manifest := publishing.manifest_of(model_id):
        return manifest | {"id": model_id}
    with _guard:
        if model_id not in _exports:
            _exports[model_id] = Future()
            threading.Thread(target=_export, args=[_exports[model_id]], daemon=True).start()
        elif _exports[model_id].done() and (failure := _exports.pop(model_id).result()):
            raise failure
    return None


def path_of(sha256: str) -> Path:
    for name, own in (publishing.manifest_of(current_id()) or {"files": {}})["files"].items():
        if own == sha256:
            return publishing.folder_of(current_id()) / name
    raise Http404


def _export(outcome: Future[CrossfixError | None]) -> None:
    command = python_calling("inference.publishing")
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    failure = None
    if done.returncode:
        said = {"message": "The export ended early.", "hint": "The server's log has the details."}
        said |= json.loads(done.stdout) if done.stdout.startswith(b"{") else {}
        failure = ModelUnavailable(
            f"The server has no model to give. {said['message']}", said["hint"]
        )
    outcome.set_result(failure)
