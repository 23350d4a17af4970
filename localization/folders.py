"""The cache of models and map indexes."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from localization.errors import BadOption

_LARGE_BYTES = 256 << 20


def cache_dir() -> Path:
    return Path(os.environ.get("CROSSFIX_CACHE") or user_cache_path("crossfix")).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` on success, so a kill leaves no half file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        scratch.replace(path)


def require_writable(folder: Path) -> None:
    """Before long work whose result goes there."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        why = "is read-only" if nearest.is_dir() else "is a file"
        raise BadOption(f"Cannot write in {folder}: {nearest} {why}.", "Name another folder.")


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def digest_of(path: Path) -> str:
    """The same, remembered for a large file for as long as nothing about it changes."""
    stat = path.stat()
    if stat.st_size < _LARGE_BYTES:
        return sha256_of(path)
    state = ascii((path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    kept = cache_dir() / "digests" / hashlib.sha256(state.encode()).hexdigest()
    if not kept.exists():
        with replacing(kept) as scratch:
            scratch.write_text(sha256_of(path))
    return kept.read_text()
