"""Finds the model's weights: in a folder, in the cache, or on the model hub."""

import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from localization.errors import BadOption, ModelUnavailable
from localization.folders import cache_dir, replacing, sha256_of
from localization.ground.heads import DEFAULT_HEAD, HEAD_FILE, Head

DEFAULT_MODEL = "facebook/dinov2-small"
_DEFAULT_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_FILE = "model.safetensors"
# A folder that runs without torch has these two in its place.
GRAPH_FILE, MANIFEST_FILE = "trunk.onnx", "model.json"
CALIBRATION_FILE = "calibration.flatbuffers"
# Raise it when the exported graph changes.
GRAPH_VERSION = 1
FOLDER_HINT = (
    f"Put {_FILE} from huggingface.co/{DEFAULT_MODEL} in a folder, "
    "and name the folder with --model or CROSSFIX_MODEL."
)


@dataclass(frozen=True)
class Weights:
    path: Path
    sha256: str
    """Of the safetensors file, also where `path` is its export."""

    @property
    def is_onnx(self) -> bool:
        return self.path.name == GRAPH_FILE

    @property
    def calibration(self) -> Path | None:
        table = self.path.with_name(CALIBRATION_FILE)
        return table if table.is_file() else None

    @property
    def name(self) -> str:
        return DEFAULT_MODEL if self.sha256 == _DEFAULT_SHA256 else f"sha256:{self.sha256[:16]}"


def _folder(given: str | os.PathLike[str] | None) -> Path | None:
    folder = given or os.environ.get("CROSSFIX_MODEL")
    return Path(folder).expanduser() if folder else None


def find_weights(model: str | os.PathLike[str] | None = None) -> Weights:
    """A folder may hold a trunk, a head, or both. The default stands in for what it lacks."""
    if folder := _folder(model):
        if (folder / _FILE).is_file():
            return Weights(folder / _FILE, _sha256(folder / _FILE))
        if (folder / GRAPH_FILE).is_file():
            return Weights(folder / GRAPH_FILE, _manifest(folder)["trunk"])
        if not (folder / HEAD_FILE).is_file():
            raise ModelUnavailable(f"There is no {_FILE} in {folder}.", FOLDER_HINT)
    path = cache_dir() / "models" / _DEFAULT_SHA256[:16] / _FILE
    if not path.exists():
        _download(path)
    return Weights(path, _DEFAULT_SHA256)


def load_head(model: str | os.PathLike[str] | None, weights: Weights) -> tuple[Head, str]:
    """The head, and the name of the whole model."""
    path = head_path(model)
    head = Head.load(path)
    if not weights.sha256.startswith(head.trunk):
        raise ModelUnavailable(
            f"The model's {HEAD_FILE} is missing, or was fitted on another trunk.",
            f"Make one: python -m inference.priming --model DIR --out DIR/{HEAD_FILE}",
        )
    if weights.is_onnx:
        return head, _manifest(weights.path.parent)["name"]
    return head, weights.name if path == DEFAULT_HEAD else f"{weights.name}+{_sha256(path)[:8]}"


def head_path(model: str | os.PathLike[str] | None) -> Path:
    folder = _folder(model)
    return folder / HEAD_FILE if folder and (folder / HEAD_FILE).is_file() else DEFAULT_HEAD


def model_id() -> str:
    """Changes with any part of the model in use. Nothing is downloaded for it."""
    parts = [head_path(None)]
    if folder := _folder(None):
        parts += [folder / name for name in (_FILE, GRAPH_FILE, CALIBRATION_FILE)]
    hashes = [_sha256(part) for part in parts if part.is_file()]
    return hashlib.sha256(ascii((GRAPH_VERSION, _DEFAULT_SHA256, hashes)).encode()).hexdigest()[:32]


def _manifest(folder: Path) -> dict[str, str]:
    try:
        manifest = json.loads((folder / MANIFEST_FILE).read_bytes())
        return {key: str(manifest[key]) for key in ("name", "trunk")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelUnavailable(
            f"{folder / MANIFEST_FILE} is missing or damaged.", "Copy the model's folder whole."
        ) from error


def save_model(folder: Path, weights: Weights, head: Head) -> None:
    """With its trunk, so that the folder also serves a site with no network."""
    if weights.is_onnx:
        raise BadOption("An exported model cannot be changed.", f"Use one with a {_FILE}.")
    try:
        with replacing(folder / _FILE) as scratch:
            shutil.copyfile(weights.path, scratch)
        head.save(folder / HEAD_FILE)
    except OSError as error:
        raise BadOption(
            f"Cannot write {folder}: {error.strerror}.", "Name another folder."
        ) from error


def _download(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    with replacing(path) as scratch:
        try:
            shutil.move(hf_hub_download(DEFAULT_MODEL, _FILE, local_dir=scratch.parent), scratch)
        except Exception as error:  # The hub's client raises its HTTP library's errors too.
            raise ModelUnavailable(
                f"{DEFAULT_MODEL} could not be downloaded ({type(error).__name__}).", FOLDER_HINT
            ) from error
        if _sha256(scratch) != _DEFAULT_SHA256:
            raise ModelUnavailable(
                f"The download of {DEFAULT_MODEL} has the wrong checksum.", FOLDER_HINT
            )


def _sha256(path: Path) -> str:
    stat = path.stat()
    return _remembered(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@lru_cache(16)
def _remembered(path: Path, *_state: int) -> str:
    """A worker finds its weights anew for each map."""
    return sha256_of(path)
