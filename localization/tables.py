"""Reads a CSV file as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bs4 import UnicodeDammit

from localization.errors import BadOption

MAX_BYTES = 64 << 20
_HEADER_ROWS = 20
_SYNONYMS = {
    "file": "photo",
    "filename": "photo",
    "image": "photo",
    "latitude": "lat",
    "lng": "lon",
    "longitude": "lon",
    "heading": "heading_deg",
}


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]

    def fault(self, cause: str) -> BadOption:
        return BadOption(f"In {self.path}, line {self.line}: {cause}.", "Mend that line.")

    def number(self, column: str, low: float, high: float) -> float | None:
        """None for an empty cell."""
        text = self.cells.get(column, "")
        if not text:
            return None
        try:
            value = float(text.replace(",", ".").replace("−", "-").removesuffix("°"))
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise self.fault(f"{column} is {text!r}, not a number from {low:g} to {high:g}")
        return value


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows under the first line that names all of `columns`."""
    text = _text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            for _, cells in zip(range(_HEADER_ROWS), reader, strict=False):
                header = [_column(cell) for cell in cells]
                if set(columns) <= set(header):
                    _check_header(path, header)
                    rows = (_row(path, reader.line_num, header, cells) for cells in reader)
                    return [row for row in rows if row]
        except csv.Error as error:
            raise Row(path, reader.line_num, {}).fault(str(error)) from error
    raise BadOption(
        f"{path} has no header with the columns {', '.join(columns)}.",
        "Name them in the first line, and save it as CSV in UTF-8.",
    )


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadOption(f"{path} is over {MAX_BYTES >> 20} MiB.", "Split it.")
        return (
            UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
            or ""
        )
    except OSError as error:
        raise BadOption(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error


def _column(cell: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", cell.lower()))
    return _SYNONYMS.get(name, name)


def _check_header(path: Path, header: list[str]) -> None:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise BadOption(f"{path} has two {twice[0]} columns.", "Remove one.")


def _row(path: Path, line: int, header: list[str], cells: list[str]) -> Row | None:
    cells = [cell.strip() for cell in cells]
    row = Row(path, line, dict(zip(header, cells, strict=False)))
    if not any(cells) or list(map(_column, cells)) == header:
        return None
    if cells[0].startswith("#") and not any(cells[1:]):
        return None
    if any(
        cell
        for index, cell in enumerate(cells)
        if index >= len(header) or (index and not header[index])
    ):
        raise row.fault("there are more values than columns; a decimal comma needs quotes")
    return row
