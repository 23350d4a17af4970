"""The cache of models and map indexes."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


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
