"""Finds the model's weights: in a folder, in the cache, or on the model hub."""

import hashlib
import json
import os
import shutil
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from localization.errors import BadOption, ModelUnavailable
from localization.folders import cache_dir, replacing, require_writable, sha256_of
from localization.ground.heads import DEFAULT_HEAD, HEAD_FILE, Head
from localization.ground.tuning import TUNING_FILE, Tuning
from localization.places.records import PLACES_FILE

DEFAULT_MODEL = "facebook/dinov2-small"
_DEFAULT_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
TRUNK_FILE = "model.safetensors"
NETWORK_FILE, AGPLACE_FILE = "ciper.safetensors", "agplace.safetensors"
_RESNET = "timm/resnet18.a1_in1k"
_RESNET_SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
# In a model's folder, for as long as it is being trained.
WORK_FOLDER = "unfinished"
# A folder that runs without torch has these two in its place.
GRAPH_FILE, MANIFEST_FILE = "trunk.onnx", "model.json"
QUICK_GRAPH_FILE = "trunk-int8.onnx"
CALIBRATION_FILE = "calibration.flatbuffers"
# Raise it when the exported graph changes.
GRAPH_VERSION = 2
FOLDER_HINT = (
    f"Put {TRUNK_FILE} from huggingface.co/{DEFAULT_MODEL} in a folder, "
    "and name the folder with --model or CROSSFIX_MODEL."
)
Model = str | os.PathLike[str] | None
"""A folder. With None, that of CROSSFIX_MODEL, or else the default model."""


@dataclass(frozen=True)
class Weights:
    path: Path
    sha256: str
    """Of the safetensors file, also where `path` is its export."""
    frozen_blocks: int | None = None
    """After which a trained network takes over."""
    precision: str = "fp32"

    @property
    def is_onnx(self) -> bool:
        return self.path.suffix == ".onnx"

    @property
    def quick(self) -> "Weights | None":
        """In int8, for the one trunk that is known to bear it. It ruins some larger ones."""
        path = self.path.with_name(QUICK_GRAPH_FILE) if self.is_onnx else self.path
        usable = self.sha256 == _DEFAULT_SHA256 and self.precision == "fp32" and path.is_file()
        return Weights(path, self.sha256, precision="int8") if usable else None

    @property
    def calibration(self) -> Path | None:
        table = self.path.with_name(CALIBRATION_FILE)
        return table if table.is_file() else None

    @property
    def name(self) -> str:
        return DEFAULT_MODEL if self.sha256 == _DEFAULT_SHA256 else f"sha256:{self.sha256[:16]}"


def folder_of(given: Model) -> Path | None:
    folder = given or os.environ.get("CROSSFIX_MODEL")
    return Path(folder).expanduser() if folder else None


def find_weights(model: Model = None) -> Weights:
    """A folder may hold a trunk, a head, or both. The default stands in for what it lacks."""
    weights = _find_trunk(model)
    path = tuning_path(model)
    return replace(weights, frozen_blocks=Tuning.load(path).frozen_blocks) if path else weights


def _find_trunk(model: Model) -> Weights:
    if folder := folder_of(model):
        ended = (folder / TUNING_FILE).exists() or (folder / PLACES_FILE).exists()
        if (folder / WORK_FOLDER).is_dir() and not ended:
            raise ModelUnavailable(f"The training of {folder} has not ended.", "Run it again.")
        if (folder / TRUNK_FILE).is_file():
            return Weights(folder / TRUNK_FILE, _sha256(folder / TRUNK_FILE))
        if (folder / GRAPH_FILE).is_file():
            manifest = _manifest(folder)
            return Weights(folder / GRAPH_FILE, manifest["trunk"], None, manifest["precision"])
        if not (folder / HEAD_FILE).is_file():
            raise ModelUnavailable(f"There is no {TRUNK_FILE} in {folder}.", FOLDER_HINT)
    path = cache_dir() / "models" / _DEFAULT_SHA256[:16] / TRUNK_FILE
    if not path.exists():
        download(DEFAULT_MODEL, path, _DEFAULT_SHA256)
    return Weights(path, _DEFAULT_SHA256)


def load_head(model: Model, weights: Weights) -> tuple[Head, str]:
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
    parts = path, tuning_path(model), places_path(model)
    own = [each for each in parts if each and each != DEFAULT_HEAD]
    return head, "+".join([weights.name, *(_sha256(each)[:8] for each in own)])


def tuning_path(model: Model) -> Path | None:
    """None for a model with no trained CIPER."""
    return _record_path(model, NETWORK_FILE, TUNING_FILE)


def places_path(model: Model) -> Path | None:
    """None for a model with no trained AGPlace."""
    return _record_path(model, AGPLACE_FILE, PLACES_FILE)


def _record_path(model: Model, network: str, record: str) -> Path | None:
    folder = folder_of(model)
    if folder and (folder / network).exists() and not (folder / record).exists():
        raise ModelUnavailable(f"{folder} lacks {record}.", "Copy the model's folder whole.")
    return folder / record if folder and (folder / record).exists() else None


def head_path(model: Model) -> Path:
    folder = folder_of(model)
    return folder / HEAD_FILE if folder and (folder / HEAD_FILE).is_file() else DEFAULT_HEAD


def model_id(model: Model = None) -> str:
    """Changes with any part of the model. Nothing is downloaded for it."""
    parts = [head_path(model)]
    if folder := folder_of(model):
        names = TRUNK_FILE, GRAPH_FILE, CALIBRATION_FILE, TUNING_FILE, PLACES_FILE
        parts += [folder / name for name in names]
    hashes = [_sha256(part) for part in parts if part.is_file()]
    return hashlib.sha256(ascii((GRAPH_VERSION, _DEFAULT_SHA256, hashes)).encode()).hexdigest()[:32]


def _manifest(folder: Path) -> dict[str, str]:
    try:
        manifest = {"precision": "fp32"} | json.loads((folder / MANIFEST_FILE).read_bytes())
        return {key: str(manifest[key]) for key in ("name", "trunk", "precision")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelUnavailable(
            f"{folder / MANIFEST_FILE} is missing or damaged.", "Copy the model's folder whole."
        ) from error


def require_new(folder: Path) -> None:
    require_writable(folder)
    if folder.exists() and any(folder.iterdir()):
        raise BadOption(f"{folder} is not empty.", "Name a new folder.")


def require_changeable(weights: Weights) -> None:
    if weights.is_onnx:
        raise BadOption("An exported model cannot be changed.", f"Use one with a {TRUNK_FILE}.")


def save_model(folder: Path, weights: Weights, head: Head, trained: Path | None = None) -> None:
    """With its trunk, so that the folder also serves a site with no network.

    It takes over the trained networks of the model in `trained`.
    """
    require_changeable(weights)
    sources = {TRUNK_FILE: weights.path}
    if weights.calibration:
        sources[CALIBRATION_FILE] = weights.calibration
    if trained and (tuning := tuning_path(trained)):
        sources |= {NETWORK_FILE: tuning.with_name(NETWORK_FILE), TUNING_FILE: tuning}
    if trained and (places := places_path(trained)):
        sources |= {AGPLACE_FILE: places.with_name(AGPLACE_FILE), PLACES_FILE: places}
    try:
        for name, source in sources.items():
            with replacing(folder / name) as scratch:
                shutil.copyfile(source, scratch)
        head.save(folder / HEAD_FILE)
    except OSError as error:
        raise BadOption(
            f"Cannot write {folder}: {error.strerror}.", "Name another folder."
        ) from error


def find_resnet(given: Path | None) -> Path:
    """AGPlace's pictures start from it."""
    path = given or cache_dir() / "models" / _RESNET_SHA256[:16] / TRUNK_FILE
    if not (given or path.exists()):
        hint = f"Fetch {TRUNK_FILE} from huggingface.co/{_RESNET}, and name it with --resnet."
        download(_RESNET, path, _RESNET_SHA256, hint)
    return path


def download(name: str, path: Path, sha256: str | None = None, hint: str = "") -> None:
    from huggingface_hub import hf_hub_download

    hint = hint or FOLDER_HINT.replace(DEFAULT_MODEL, name)
    with replacing(path) as scratch:
        try:
            shutil.move(hf_hub_download(name, TRUNK_FILE, local_dir=scratch.parent), scratch)
        except Exception as error:  # The hub's client raises its HTTP library's errors too.
            raise ModelUnavailable(
                f"{name} could not be downloaded ({type(error).__name__}).", hint
            ) from error
        if sha256 and _sha256(scratch) != sha256:
            raise ModelUnavailable(f"The download of {name} has the wrong checksum.", hint)


def _sha256(path: Path) -> str:
    stat = path.stat()
    return _remembered(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@lru_cache(16)
def _remembered(path: Path, *_state: int) -> str:
    """A worker finds its weights anew for each map."""
    return sha256_of(path)
