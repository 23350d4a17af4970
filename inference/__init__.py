"""Networks, runtimes, the worker, and `Locator`, which finds photos on a map."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inference.locator import Locator
    from localization.errors import CrossfixError
    from localization.options import LocateOptions
    from localization.photos import find_photos
    from localization.results import Result

__all__ = ["CrossfixError", "LocateOptions", "Locator", "Result", "find_photos"]

# Loaded on first use, so that the command line and the web server start without the engine.
_HOMES = {
    "CrossfixError": "localization.errors",
    "LocateOptions": "localization.options",
    "Locator": "inference.locator",
    "Result": "localization.results",
    "find_photos": "localization.photos",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
