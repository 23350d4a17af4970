"""Finds the model's weights: in a folder, in the cache, or on the model hub."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from localization.errors import BadOption, ModelUnavailable
from localization.folders import cache_dir, replacing
from localization.ground.heads import DEFAULT_HEAD, HEAD_FILE, Head

DEFAULT_MODEL = "facebook/dinov2-small"
_DEFAULT_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_FILE = "model.safetensors"
FOLDER_HINT = (
    f"Put {_FILE} from huggingface.co/{DEFAULT_MODEL} in a folder, "
    "and name the folder with --model or CROSSFIX_MODEL."
)


@dataclass(frozen=True)
class Weights:
    path: Path
    sha256: str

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
        if not (folder / HEAD_FILE).is_file():
            raise ModelUnavailable(f"There is no {_FILE} in {folder}.", FOLDER_HINT)
    path = cache_dir() / "models" / _DEFAULT_SHA256[:16] / _FILE
    if not path.exists():
        _download(path)
    return Weights(path, _DEFAULT_SHA256)


def load_head(model: str | os.PathLike[str] | None, weights: Weights) -> tuple[Head, str]:
    """The head, and the name of the whole model."""
    folder = _folder(model)
    own = folder / HEAD_FILE if folder and (folder / HEAD_FILE).is_file() else None
    head = Head.load(own or DEFAULT_HEAD)
    if not weights.sha256.startswith(head.trunk):
        raise ModelUnavailable(
            f"The model's {HEAD_FILE} is missing, or was fitted on another trunk.",
            f"Make one: python -m inference.priming --model DIR --out DIR/{HEAD_FILE}",
        )
    return head, f"{weights.name}+{_sha256(own)[:8]}" if own else weights.name


def save_model(folder: Path, weights: Weights, head: Head) -> None:
    """With its trunk, so that the folder also serves a site with no network."""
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
    return hashlib.sha256(path.read_bytes()).hexdigest()
