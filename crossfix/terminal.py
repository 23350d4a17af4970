"""Progress on standard error, and results as a table."""

import math
import sys
from collections.abc import Iterator
from typing import Any


class Bars:
    """One bar for each labelled run of steps. A log gets one line for it."""

    def __init__(self) -> None:
        self._open: dict[str, Any] = {}

    def __call__(self, label: str, done: int, total: int) -> None:
        if label not in self._open:
            if done >= total:
                return
            from tqdm import tqdm

            self._open[label] = tqdm(desc=label, total=total, unit="", disable=None, leave=False)
            if not sys.stderr.isatty():
                print(f"{label} ({total})", file=sys.stderr)
        bar = self._open[label]
        bar.update(done - bar.n)
        if done >= total:
            self._open.pop(label).close()


def say(line: str) -> None:
    """Print to standard output at once, clear of any bar."""
    from tqdm import tqdm

    tqdm.write(line, file=sys.stdout)
    sys.stdout.flush()


def printable(text: object) -> str:
    """A file name may hold escape codes, or bytes that no encoding explains."""
    return "".join(char if char.isprintable() else "?" for char in str(text))


class Table:
    def __init__(self, names: list[str]) -> None:
        self._width = min(60, max(map(len, ["Photo", *names])))

    def header(self) -> str:
        return self._row("Photo", "Status", "#", "x", "y", "theta", "Confidence", "Sensors")

    def rows(self, result: dict[str, Any]) -> Iterator[str]:
        """For a result in its JSON form."""
        name, status = printable(result["photo"]), result["status"]
        sensors = " + ".join(result.get("sensors", ()))
        if error := result.get("error"):
            said = printable(f"{error['message']} {error['hint']}")
            yield f"{name:<{self._width}}  {status:<9}  {said}"
        for rank, candidate in enumerate(result["candidates"], 1):
            x, y, theta = (candidate["pose_3dof"][key] for key in ("x", "y", "theta"))
            place = f"{x:.1f}", f"{y:.1f}", f"{round(math.degrees(theta)) % 360}°"
            confidence = f"{math.floor(100 * candidate['confidence_pose'])}%"
            yield self._row(name, status, str(rank), *place, confidence, sensors)
            name = status = sensors = ""
        for note in result["notes"]:
            yield f"{'':<{self._width}}  {printable(note)}"

    def _row(self, *cells: str) -> str:
        layout = f"{{:<{self._width}}}  {{:<9}}  {{:>2}} {{:>9}} {{:>9}} {{:>6}} {{:>11}}  {{}}"
        return layout.format(*cells).rstrip()
