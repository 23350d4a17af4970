"""Where the pose search does its arithmetic."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from localization.cores import spread


@dataclass(frozen=True)
class Device:
    name: str
    xp: Any
    """NumPy, or a library with its interface whose arrays live on a GPU."""
    to_host: Callable[[Any], np.ndarray]
    map: Callable[..., Iterable[Any]] = map
    """For independent pieces of a search."""


CPU = Device("cpu", np, np.asarray, spread)
