"""Keeps what was computed for each tile of a map, and splits that work between processes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from localization.folders import cache_dir, replacing
from localization.levels import Levels
from localization.tiles import Arrays, Progress, Tile


class Peers(Protocol):
    """Processes on other machines that index the same map."""

    def ask(self, layer: str, tile: Tile, path: Path) -> bool:
        """Fetches the tile if one of them has made it. True if none has begun it either."""

    def give(self, layer: str, tile: Tile, path: Path) -> None: ...


def maps_folder() -> Path:
    return cache_dir() / "maps"


def tile_path(folder: Path, tile: Tile) -> Path:
    return folder / f"{tile[0]}_{tile[1]}.npz"


def claim(path: Path) -> bool:
    """Whether nobody has begun the tile. A claim is only a hint, so a stale one blocks nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.with_suffix(".claim").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def release(path: Path) -> None:
    path.with_suffix(".claim").unlink(missing_ok=True)


@dataclass(frozen=True)
class Store:
    progress: Progress = lambda *_: None
    folder: Path = field(default_factory=maps_folder)
    peers: Peers | None = None


class TileCache:
    def __init__(
        self, store: Store, levels: Levels, layer: str, make: Callable[[Tile], Arrays], label: str
    ) -> None:
        self.folder = store.folder / levels.map.fingerprint / layer
        self._store, self._make, self._label = store, make, label

    def fill(self, tiles: Iterable[Tile]) -> None:
        """Tiles that others have begun come last, by when they are mostly done. Nobody waits."""
        missing = [tile for tile in tiles if not tile_path(self.folder, tile).exists()]
        left, done = missing, 0
        for insist in (False, True):
            these, left = left, []
            for tile in these:
                self._store.progress(self._label, done, len(missing))
                if self._get(tile, insist):
                    done += 1
                else:
                    left.insert(0, tile)
        if missing:
            self._store.progress(self._label, len(missing), len(missing))

    def _get(self, tile: Tile, insist: bool) -> bool:
        path, peers = tile_path(self.folder, tile), self._store.peers
        if path.exists() or not (claim(path) or insist):
            return path.exists()
        try:
            free = peers is None or peers.ask(self.folder.name, tile, path)
            if not path.exists() and (free or insist):
                arrays = self._make(tile)
                with replacing(path) as scratch:
                    np.savez(scratch, allow_pickle=False, **arrays)
                if peers:
                    peers.give(self.folder.name, tile, path)
        finally:
            release(path)
        return path.exists()

    def filled(self) -> list[Tile]:
        names = (path.stem.partition("_") for path in self.folder.glob("*.npz"))
        return [(int(column), int(row)) for column, _, row in names]

    def load(self, tile: Tile, *names: str) -> Arrays:
        with np.load(tile_path(self.folder, tile)) as saved:
            return {name: saved[name] for name in names or saved}
