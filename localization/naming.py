"""Finds the photo that a table means, whatever the case, the slashes or the folders before it."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Mapping
from pathlib import PurePosixPath
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


def _parts(name: str) -> tuple[str, ...]:
    path = PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))
    return tuple(part for part in path.parts if part != "..")


class Names(Generic[Key]):
    def __init__(self, names: Mapping[Key, str]) -> None:
        self._exact: dict[str, list[Key]] = defaultdict(list)
        self._whole: dict[tuple[str, ...], list[Key]] = defaultdict(list)
        self._ending: dict[tuple[str, ...], list[Key]] = defaultdict(list)
        for key, name in names.items():
            *folders, file = parts = _parts(name) or ("",)
            self._exact[name].append(key)
            self._whole[parts].append(key)
            for last in {file, PurePosixPath(file).stem}:
                for start in range(len(parts)):
                    self._ending[(*folders[start:], last)].append(key)

    def matches(self, name: str) -> list[Key]:
        """Those whose path ends with the name, or else the longest path that ends the name.

        Folders that both give must agree, so day2/a.jpg is never taken for day1/a.jpg.
        """
        parts = _parts(name)
        endings = (self._whole.get(parts[start:]) for start in range(len(parts)))
        return self._exact.get(name) or self._ending.get(parts) or next(filter(None, endings), [])

    def find(self, name: str) -> Key:
        found = self.matches(name)
        if len(found) != 1:
            raise LookupError(
                f"there {'are several photos' if found else 'is no photo'} named {name!r}"
            )
        return found[0]
