"""The engine's front door: one map, any number of photos."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from threadpoolctl import ThreadpoolController

from inference.runtimes import load_runtime
from inference.weights import find_weights
from localization.errors import CrossfixError, InternalError
from localization.field import Fields, Progress
from localization.levels import Levels
from localization.maps import open_map
from localization.options import LocateOptions
from localization.photos import read_photo
from localization.pipeline import locate
from localization.results import Result

logger = logging.getLogger(__name__)
_DEFAULTS = LocateOptions()


class Locator:
    """Finds photos on one map. Use each from one thread at a time.

    `metres_per_pixel` is for a map with no georeference, and `model` is a folder of weights.
    Raises CrossfixError if the map or the model cannot be used.
    """

    def __init__(
        self,
        map_path: str | os.PathLike[str],
        metres_per_pixel: float | None = None,
        model: str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.map = open_map(map_path, metres_per_pixel)
        try:
            self.runtime = load_runtime(find_weights(model))
        except CrossfixError:
            self.map.close()
            raise
        self._progress = progress or (lambda *_: None)
        self._fields = Fields(Levels(self.map), self.runtime, self._progress)
        self._threads = ThreadpoolController().select(internal_api="openblas")

    def __enter__(self) -> "Locator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.map.close()

    def locate_all(
        self, photo_paths: Sequence[str | os.PathLike[str]], options: LocateOptions = _DEFAULTS
    ) -> Iterator[Result]:
        """One result a photo, in the order given."""
        for done, path in enumerate(photo_paths):
            self._progress("Locating photos", done, len(photo_paths))
            yield self.locate(path, options)
        self._progress("Locating photos", len(photo_paths), len(photo_paths))

    def locate(
        self, photo_path: str | os.PathLike[str], options: LocateOptions = _DEFAULTS
    ) -> Result:
        """A photo that cannot be placed comes back as `failed`; it never raises."""
        model = self.runtime.weights.name
        try:
            # NumPy's idle threads would spin on the cores that the network needs.
            with self._threads.limit(limits=1):
                return locate(self._fields, read_photo(photo_path), options, model)
        except CrossfixError as error:
            return Result(Path(photo_path), "failed", model, error=error)
        except Exception as error:
            logger.exception("Locating %s failed", photo_path)
            fault = InternalError(
                f"Crossfix failed on this photo ({type(error).__name__}).",
                "The log has the details. Check that the disk is not full, and report the rest.",
            )
            return Result(Path(photo_path), "failed", model, error=fault)
