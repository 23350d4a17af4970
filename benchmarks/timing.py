"""The floor that speeds are measured against, and a fair way to time contenders."""

import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from inference.runtimes import TorchRuntime
from inference.weights import find_weights
from localization.images import resize
from localization.photos import read_photo

Work = Callable[[Path], object]


def floor_of() -> Work:
    """One reduced-size decode, and one pass of the trunk over 256 tokens in plain torch."""
    plain = TorchRuntime(find_weights())
    return lambda photo: plain.encode(resize(read_photo(photo).pixels(224), 224, 224))


def command_s(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), capture_output=True, check=True)
    return time.perf_counter() - start


def seconds(work: Work, photo: Path) -> float:
    # Threads of the last contender spin for a moment after it returns.
    time.sleep(0.05)
    start = time.perf_counter()
    work(photo)
    return time.perf_counter() - start


def in_turns(contenders: Mapping[str, Work], photos: Iterable[Path]) -> dict[str, list[float]]:
    """So that a slow spell of the machine falls on all alike."""
    times = [{name: seconds(work, photo) for name, work in contenders.items()} for photo in photos]
    return {name: [each[name] for each in times] for name in contenders}
