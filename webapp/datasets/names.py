"""Turns the names that users gave their photos into paths that are safe on any disk."""

import re
import unicodedata
from pathlib import PurePosixPath

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|__macosx.*)(\.|$)", re.IGNORECASE)
_PART_BYTES = 180


class SafeNames:
    """No two stems are alike, whatever a file system makes of case and accents."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def of(self, name: str, suffix: str, mark: int) -> str:
        """`mark` tells namesakes apart. The name keeps `suffix` if it has it, or else gains it."""
        *folders, file = [_part(each) for each in re.split(r"[/\\]", name) if each.strip(". ")] or [
            "photo"
        ]
        own = PurePosixPath(file).suffix
        if own.lower().replace("jpeg", "jpg").replace("tiff", "tif") == suffix:
            file, suffix = file.removesuffix(own), own
        # A folder must not have the name of a file.
        stem = "/".join([*(folder.replace(".", "_") for folder in folders[-4:]), file])
        while (key := unicodedata.normalize("NFC", stem).casefold()) in self._taken:
            stem += f"-{mark}"
        self._taken.add(key)
        return stem + suffix


def _part(text: str) -> str:
    text = _UNSAFE.sub("_", text).encode()[-_PART_BYTES:].decode(errors="ignore").strip(". ")
    return f"_{text}" if _DEVICES.match(text) else text
