"""Reads the files in a zip. Their names are never used as paths."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from localization.errors import BadPhoto
from localization.photos import is_hidden

MAX_FILES = 50_000
MAX_EXPANDED_BYTES = 256 * 2**30
_MAX_LISTING_BYTES = 16 * 2**20
_UTF8, _ENCRYPTED = 0x800, 0x1
_SPLIT = "Split it into smaller zips."


@dataclass(frozen=True)
class Member:
    _archive: zipfile.ZipFile
    _info: zipfile.ZipInfo

    @property
    def name(self) -> str:
        name = self._info.filename
        # macOS writes UTF-8 without saying so.
        if not self._info.flag_bits & _UTF8:
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        return name.replace("\\", "/")

    @property
    def size(self) -> int:
        """No more than this is ever read from it."""
        return self._info.file_size

    def save(self, path: Path) -> None:
        if self._info.flag_bits & _ENCRYPTED:
            raise BadPhoto("It has a password.", "Unpack the zip, and send its folder.")
        # Python expands the other methods with no bound on memory.
        if self._info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadPhoto(
                "It is packed in an unusual way.", "Unpack the zip, and send its folder."
            )
        try:
            with self._archive.open(self._info) as source, path.open("wb") as file:
                shutil.copyfileobj(source, file)
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
            raise BadPhoto("It is damaged in the zip.", "Make the zip again.") from error


class _Bounded(io.BufferedReader):
    """zipfile reads the whole listing in one call, however long it claims to be."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _MAX_LISTING_BYTES:
            raise BadPhoto("The zip lists too many files.", _SPLIT)
        return super().read(size)

    def seek(self, target: int, whence: int = 0, /) -> int:
        if whence == 0 and not 0 <= target < 2**40:
            raise zipfile.BadZipFile("an offset lies outside the file")
        return super().seek(target, whence)


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip") and not is_hidden(name)


@contextmanager
def open_archive(path: Path) -> Iterator[list[Member]]:
    if not path.is_file():
        raise BadPhoto(f"There is no zip at {path}.", "Check the path.")
    with _Bounded(io.FileIO(path)) as file:
        try:
            archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
            raise BadPhoto(
                "The zip is damaged or cut short.", "Make it again, or send its folder."
            ) from error
        members = [Member(archive, info) for info in archive.infolist()]
        members = [each for each in members if not each.name.endswith("/")]
        if len(members) > MAX_FILES:
            raise BadPhoto(f"The zip holds over {MAX_FILES:,} files.", _SPLIT)
        if sum(member.size for member in members) > MAX_EXPANDED_BYTES:
            raise BadPhoto(f"The zip expands to over {MAX_EXPANDED_BYTES // 2**30} GiB.", _SPLIT)
        yield members
