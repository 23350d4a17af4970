"""Gathers the photos in files, folders and zips, and says why it leaves the rest."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from localization.archives import Member, is_zip, open_archive
from localization.errors import BadPhoto
from localization.photos import check_size, why_skipped


@dataclass(frozen=True)
class Item:
    """One file. Without a `path` it is either `skipped` for a reason, or has an `error`."""

    name: str
    path: Path | None = None
    skipped: str | None = None
    error: BadPhoto | None = None


def files_in(folder: Path) -> Iterator[tuple[Path, str]]:
    """Every file at any depth, by name, with its path under the folder."""
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            yield path, path.relative_to(folder).as_posix()


def gather(paths: Iterable[str | os.PathLike[str]], scratch: Path) -> list[Item]:
    """A file that is named outright is tried whatever its suffix. Zips unpack into `scratch`."""
    listed: dict[Path, str | None] = {}
    for path in map(Path, paths):
        if path.is_dir():
            for file, name in files_in(path):
                listed.setdefault(file, None if is_zip(name) else why_skipped(name))
        else:
            listed[path] = None
    items: list[Item] = []
    for number, (path, reason) in enumerate(listed.items()):
        if reason is None and is_zip(path.name):
            items += _unpacked(path, scratch / str(number))
        else:
            items.append(Item(str(path), None if reason else path, reason))
    return items


def _unpacked(archive: Path, folder: Path) -> list[Item]:
    folder.mkdir()
    try:
        with open_archive(archive) as members:
            ordered = enumerate(sorted(members, key=lambda member: member.name))
            return [_member(archive, each, folder / str(index)) for index, each in ordered]
    except BadPhoto as error:
        return [Item(str(archive), error=error)]


def _member(archive: Path, member: Member, path: Path) -> Item:
    name = f"{archive}/{member.name}"
    if reason := why_skipped(member.name):
        return Item(name, skipped=reason)
    try:
        check_size(member.size)
        member.save(path)
    except BadPhoto as error:
        return Item(name, error=error)
    return Item(name, path)
