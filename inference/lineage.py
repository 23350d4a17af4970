"""Which photos a model or its ancestors have learned from, so that none is used to judge it."""

from collections.abc import Iterable
from pathlib import Path

from inference.weights import Model, folder_of
from localization.folders import replacing, sha256_of

_SEEN_FILE = "seen.txt"


def seen_by(model: Model) -> set[str]:
    """The photos' SHA-256 sums."""
    folder = folder_of(model)
    if folder is None or not (folder / _SEEN_FILE).exists():
        return set()
    return set((folder / _SEEN_FILE).read_text().split())


def note_seen(folder: Path, parent: Model, photos: Iterable[Path]) -> None:
    sums = seen_by(parent) | set(map(sha256_of, photos))
    with replacing(folder / _SEEN_FILE) as scratch:
        scratch.write_text("\n".join(sorted(sums)))
