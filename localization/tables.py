"""Reads a CSV file as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from localization.errors import BadOption
from localization.texts import read_text

MAX_BYTES = 64 << 20
_HEADER_ROWS = 20
_ALSO_CALLED = {
    # A table may have several of these; the first here counts.
    "photo": "photo sourcefile path image file filename file_name image_name",
    "lat": "latitude gpslatitude gps_latitude lat_deg latitude_deg",
    "lon": "lng long longitude gpslongitude gps_longitude lon_deg longitude_deg",
    "heading_deg": "heading bearing azimuth direction gpsimgdirection heading_degrees",
    "error_m": "accuracy accuracy_m gpshpositioningerror",
    "easting": "easting_m",
    "northing": "northing_m",
    "lat_ref": "gpslatituderef",
    "lon_ref": "gpslongituderef",
    "heading_reference": "gpsimgdirectionref",
}
_SYNONYMS = {other: name for name, others in _ALSO_CALLED.items() for other in others.split()}
_OTHER_COLUMNS = ("x", "y", "x_px", "y_px", "crs")
_EITHER_WAY = re.compile(r"[-−]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-−]?[1-9]\d{0,2}([.,\s'’])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")
_NOTHING = ("", "-", "na", "n/a", "nan", "null", "none", "#n/a")
_PART = r"(?<![\d.,])(\d+(?:[.,]\d+)?)"
_SEXAGESIMAL = re.compile(
    rf"(-?){_PART} ?(?:°|º|DEG|:)? ?(?:{_PART} ?['′’:]? ?(?:{_PART} ?(?:[\"″”]|'')?)?)?"
)


@dataclass(frozen=True)
class Row:
    source: str
    line: int
    columns: list[str]
    cells: dict[str, str]
    decimal_mark: str | None = None
    """As the table's other numbers show it."""

    def fault(self, cause: str) -> BadOption:
        return BadOption(f"In {self.source}, line {self.line}: {cause}.", "Mend that line.")

    def number(self, column: str, low: float, high: float) -> float | None:
        """None for an empty cell."""
        text = self.cells.get(column, "")
        if text.lower() in _NOTHING:
            return None
        text = text.removesuffix("m").strip()
        either_way, grouped = _EITHER_WAY.fullmatch(text), _GROUPED.fullmatch(text)
        if either_way and either_way[1] == "," and self.decimal_mark is None:
            raise self.fault(
                f"{column} is {text!r}, whose comma may be a decimal or a thousands one"
            )
        if grouped and not (either_way and either_way[1] == (self.decimal_mark or ".")):
            text = text.replace(grouped[1], "")
        return self._checked(column, _float(text), low, high)

    def degrees(self, column: str, low: float, high: float, sides: str = "") -> float | None:
        """Also in degrees, minutes and seconds, and with one of two `sides` for its sign."""
        text = self.cells.get(column, "")
        if text.lower() in _NOTHING:
            return None
        value, side = parse_degrees(text, sides), self.cells.get(f"{column}_ref", "")[:1].upper()
        # exiftool can give the side in a column of its own.
        return self._checked(
            column, -abs(value) if side and side == sides[1:] else value, low, high
        )

    def _checked(self, column: str, value: float, low: float, high: float) -> float:
        if not low <= value <= high:
            text = self.cells[column][:60]
            raise self.fault(f"{column} is {text!r}, not a number from {low:g} to {high:g}")
        return value


def parse_degrees(text: str, sides: str = "") -> float:
    """NaN for what is no angle."""
    text = " ".join(text[:60].replace("−", "-").upper().removeprefix("+").split())
    side = next((each for each in sides if each in (text[:1], text[-1:])), "")
    text = (text.removeprefix(side) if text.startswith(side) else text.removesuffix(side)).strip()
    found = _SEXAGESIMAL.fullmatch(text)
    if found is None:
        return math.nan if side else _float(text)
    parts = [_float(part) for part in found.groups()[1:] if part]
    uneven = any(not part.is_integer() for part in parts[:-1])
    if (side and found[1]) or uneven or max(parts[1:], default=0) >= 60:
        return math.nan
    sign = -1 if found[1] or (side and side == sides[1]) else 1
    return sign * sum(part / 60**place for place, part in enumerate(parts))


def _float(text: str) -> float:
    try:
        return float(text.replace(",", ".").replace("−", "-").replace("_", "?"))
    except ValueError:
        return math.nan


def read_table(path: Path, layouts: Sequence[Sequence[str]], name: str | None = None) -> list[Row]:
    """The rows under the first line that names all the columns of one of the layouts."""
    name = name or str(path)
    text = read_text(path, name, MAX_BYTES)
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            for _, cells in zip(range(_HEADER_ROWS), reader, strict=False):
                header = _header(cells)
                if any(set(columns) <= set(header) for columns in layouts):
                    _check_header(name, header, cells)
                    rows = (_row(name, reader.line_num, header, each, delimiter) for each in reader)
                    return _with_decimal_mark([row for row in rows if row])
        except csv.Error as error:
            raise Row(name, reader.line_num, [], {}).fault(str(error)) from error
    raise BadOption(
        f"{name} has no header with the columns {'; or '.join(map(', '.join, layouts))}.",
        "Name them in the first line, and save it as CSV in UTF-8.",
    )


def _header(cells: list[str]) -> list[str]:
    names = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    photo = next((each for each in _ALSO_CALLED["photo"].split() if each in names), None)
    spare = set(_ALSO_CALLED["photo"].split()) - {photo}
    return [f"other_{name}" if name in spare else _SYNONYMS.get(name, name) for name in names]


def _with_decimal_mark(rows: list[Row]) -> list[Row]:
    texts = (text for row in rows[:1000] for name, text in row.cells.items() if name != "photo")
    numbers = (
        re.fullmatch(r"[-−]?\d+([.,])\d+", each)
        for each in texts
        if not _EITHER_WAY.fullmatch(each)
    )
    marks = {found[1] for found in numbers if found}
    return [replace(row, decimal_mark=min(marks)) for row in rows] if len(marks) == 1 else rows


def _check_header(source: str, header: list[str], cells: list[str]) -> None:
    known = [name for name in header if name in _ALSO_CALLED or name in _OTHER_COLUMNS]
    if twice := [name for name in known if known.count(name) > 1]:
        both = [cell for cell, name in zip(cells, header, strict=True) if name == twice[0]]
        raise BadOption(
            f"{source} has two {twice[0]} columns: {' and '.join(both)}.", "Remove one."
        )


def _row(source: str, line: int, header: list[str], cells: list[str], delimiter: str) -> Row | None:
    cells = [cell.strip() for cell in cells]
    row = Row(source, line, header, dict(zip(header, cells, strict=False)))
    if not any(cells) or (cells[0].startswith("#") and not any(cells[1:])):
        return None
    if not any(map(str.isdigit, "".join(cells))) and _header(cells) == header:
        return None
    unheaded = [
        cell for at, cell in enumerate(cells) if at >= len(header) or (at and not header[at])
    ]
    if delimiter == "," and any(map(str.isdigit, unheaded)):
        raise row.fault("there are more values than columns; a decimal comma needs quotes")
    # A cell may hold a line break, but not a whole further row.
    if any(
        each.count(delimiter) >= len(header) - 1 for cell in cells for each in cell.splitlines()[1:]
    ):
        raise row.fault("a quote before this line is never closed")
    return row
