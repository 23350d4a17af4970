"""Progress on standard error, and results as a table."""

import math
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

if TYPE_CHECKING:
    from localization.results import Result


class Bars:
    """One bar for each labelled run of steps. A log gets one line for it."""

    def __init__(self) -> None:
        self._open: dict[str, Any] = {}

    def __call__(self, label: str, done: int, total: int) -> None:
        if label not in self._open:
            self._open[label] = tqdm(desc=label, total=total, unit="", disable=None, leave=False)
            if not sys.stderr.isatty():
                print(f"{label} ({total})", file=sys.stderr)
        bar = self._open[label]
        bar.update(done - bar.n)
        if done >= total:
            self._open.pop(label).close()


def say(line: str) -> None:
    """Print to standard output at once, clear of any bar."""
    tqdm.write(line, file=sys.stdout)
    sys.stdout.flush()


def printable(text: object) -> str:
    """A file name may hold escape codes, or bytes that no encoding explains."""
    return "".join(char if char.isprintable() else "?" for char in str(text))


class Table:
    def __init__(self, names: list[str]) -> None:
        self._width = min(60, max(map(len, ["Photo", *names])))

    def header(self) -> str:
        return self._row("Photo", "Status", "#", "x", "y", "theta", "Confidence")

    def rows(self, result: "Result") -> Iterator[str]:
        name, status = printable(result.photo), str(result.status)
        if result.error:
            yield f"{name:<{self._width}}  {status:<9}  {printable(result.error)}"
        for rank, candidate in enumerate(result.candidates, 1):
            pose = candidate.pose
            place = f"{pose.x:.1f}", f"{pose.y:.1f}", f"{round(math.degrees(pose.theta)) % 360}°"
            confidence = f"{math.floor(100 * candidate.confidence_pose)}%"
            yield self._row(name, status, str(rank), *place, confidence)
            name = status = ""
        for note in result.notes:
            yield f"{'':<{self._width}}  {note}"

    def _row(self, *cells: str) -> str:
        return f"{{:<{self._width}}}  {{:<9}}  {{:>2}} {{:>9}} {{:>9}} {{:>6}} {{:>11}}".format(
            *cells
        )
