"""The engine's front door: one map, any number of photos."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from itertools import count
from pathlib import Path

from threadpoolctl import ThreadpoolController

from inference.agplace.serving import load_places
from inference.ciper.serving import load_network
from inference.runtimes import Runtime, load_runtime
from inference.weights import find_weights, load_head, places_path
from localization.arrays import Pixels
from localization.converting import one_file
from localization.engines import Engine, Vision
from localization.errors import CrossfixError, GpuOutOfMemory, InternalError, full_disk
from localization.field import Fields
from localization.folders import sha256_of
from localization.ground.learned import LearnedField
from localization.indexing import index_for
from localization.known import Reference, site_references
from localization.levels import Levels
from localization.maps import open_map
from localization.memories import Memory
from localization.options import LocateOptions
from localization.photos import read_photo
from localization.pipeline import Finding, find_in
from localization.places.index import PlaceIndex
from localization.positions import Position
from localization.query import Query
from localization.references import References
from localization.rendering import expected_candidate
from localization.results import Result
from localization.roadmaps import road_map_for
from localization.scans.files import is_scan
from localization.shortlists import Layer
from localization.sites import read_site
from localization.stores import Peers, Store, maps_folder
from localization.tiles import Progress
from localization.timelines import group_walks
from localization.walks import settle

logger = logging.getLogger(__name__)
AnyPath = str | os.PathLike[str]
_DEFAULTS = LocateOptions()
_NO_NETWORK = "geometry"


class Locator:
    """Finds photos and scans on one map. Use each from one thread at a time.

    `map_path` is a file, or a folder of adjoining ones. `metres_per_pixel` is for a map with no
    georeference, `model` is a folder of weights, and `references` is a site folder of photos with
    accepted poses. Raises CrossfixError if one of them cannot be used. The map's index goes
    into the cache, or into `index_folder`. A worker shares that work with its `peers`, and has it
    `remember` single photos for their walks.

    The map is imagery, a road map or an extract. `road_map` adds one of the last two to imagery.
    """

    def __init__(
        self,
        map_path: AnyPath,
        metres_per_pixel: float | None = None,
        model: AnyPath | None = None,
        progress: Progress | None = None,
        references: AnyPath | None = None,
        index_folder: Path | None = None,
        road_map: AnyPath | None = None,
        peers: Peers | None = None,
        remember: bool = False,
    ) -> None:
        self._progress = progress or (lambda *_: None)
        self._model = model
        self._store = Store(self._progress, index_folder or maps_folder(), peers)
        self._runtime: Runtime | None = None
        self._threads, self.model_name = _numpy_threads(), _NO_NETWORK
        with ExitStack() as stack:
            file = one_file(Path(map_path), self._progress)
            self.map = stack.enter_context(open_map(file, metres_per_pixel))
            layers: dict[Layer, Levels] = {
                "road_map" if self.map.is_road_map else "imagery": Levels(self.map)
            }
            if road_map is not None and not self.map.is_road_map:
                file = road_map_for(Path(road_map), self.map.frame, self._progress)
                scale = self.map.frame.given_metres_per_pixel
                layers["road_map"] = Levels(stack.enter_context(open_map(file, scale)))
            self._memory = Memory(self.map.frame) if remember else None
            self._reference_ids: tuple[str, ...] = ()
            self.engine = Engine(layers, cache(self._load_vision))
            if "imagery" in layers or model is not None or places_path(model):
                # Now, so that a damaged model is refused before the first photo.
                self.engine.vision()
                if network := load_places(model, self.runtime):
                    self.engine.places = PlaceIndex(layers, network, self._store)
            if references is not None:
                self.use_references(site_references(read_site(references), self.map.frame))
            self._maps = stack.pop_all()

    @property
    def runtime(self) -> Runtime:
        """The image network. With a road map alone, it is loaded only when asked for."""
        if self._runtime is None:
            self._runtime = load_runtime(find_weights(self._model))
        return self._runtime

    def _load_vision(self) -> Vision:
        runtime, levels = self.runtime, self.engine.levels
        head, self.model_name = load_head(self._model, runtime.weights)
        fields, learned = Fields(levels, runtime, self._store), None
        if network := load_network(self._model, runtime):
            learned = LearnedField(levels, network, self._store)
        known = References(self.map.frame, runtime, head, self._progress)

        @cache
        def aerial() -> Fields:
            rough = runtime.for_air
            return fields if rough is runtime else Fields(levels, rough, self._store)

        return Vision(fields, aerial, head, known, learned)

    def __enter__(self) -> "Locator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._maps.close()

    def locate(
        self,
        photo_path: AnyPath,
        options: LocateOptions = _DEFAULTS,
        position: Position | None = None,
        scan: AnyPath | None = None,
    ) -> Result:
        """A photo that cannot be placed comes back as `failed`; it never raises.

        `position` is a prior in place of the photo's own tags. `scan` was taken with the photo;
        for a scan alone, give it as `photo_path`.
        """
        path = Path(photo_path)
        return self._locate_walk([path], options, {path: position}, {path: scan}, None)[0]

    def locate_all(
        self,
        photo_paths: Sequence[AnyPath],
        options: LocateOptions = _DEFAULTS,
        positions: Mapping[Path, Position | None] | None = None,
        scans: Mapping[Path, AnyPath | None] | None = None,
    ) -> Iterator[Result]:
        """One result a photo, in the order given. Photos taken in a row help each other."""
        paths, shots = list(map(Path, photo_paths)), {}
        for index, path in enumerate(paths):
            # A bad photo gets its message when its turn comes.
            with suppress(Exception):
                photo = read_photo(path)
                shots[index] = photo.device, photo.tags.taken_s
        walks = {index: walk for walk in group_walks(shots) for index in walk}
        done, ready = count(), dict[int, Result]()

        def step() -> None:
            self._progress("Locating photos", next(done), len(paths))

        step()
        for index in range(len(paths)):
            if index not in ready:
                walk = walks.get(index, [index])
                results = self._locate_walk(
                    [paths[member] for member in walk], options, positions or {}, scans or {}, step
                )
                ready.update(zip(walk, results, strict=True))
            yield ready.pop(index)

    def index(self, photo_path: AnyPath, options: LocateOptions = _DEFAULTS) -> None:
        """Indexes the whole map now, for photos like this one. Raises CrossfixError."""
        with self._threads.limit(limits=1):
            index_for(self.engine, Query.of(read_photo(photo_path), self.map.frame, options))

    def expected_view(self, result: Result, index: int = 0, width: int = 640) -> Pixels:
        """What the map leads one to expect from a candidate, as (rows, columns, 3)."""
        return expected_candidate(self.engine.levels, result, index, width)

    def use_references(self, references: Sequence[Reference]) -> None:
        """In place of those so far."""
        if references or self.engine.has_references:
            self.engine.references.use(references)
        self.engine.has_references = bool(references)
        self._reference_ids = tuple(sorted(each.id for each in references))

    def _locate_walk(
        self,
        paths: list[Path],
        options: LocateOptions,
        positions: Mapping[Path, Position | None],
        scans: Mapping[Path, AnyPath | None],
        step: Callable[[], None] | None,
    ) -> list[Result]:
        """`step` is None for a photo that was given alone."""
        results, found = {}, {}
        # NumPy's idle threads would spin on the cores that the network needs.
        with self._threads.limit(limits=1):
            for index, path in enumerate(paths):
                try:
                    given = path, options, positions.get(path), scans.get(path)
                    found[index] = self._recall_or_find(*given, alone=step is None)
                except Exception as error:
                    results[index] = Result(
                        path, "failed", self.model_name, error=_explained(error, path)
                    )
                if step:
                    step()
            if len(found) > 1:
                try:
                    found = dict(zip(found, settle(self.engine, list(found.values())), strict=True))
                except Exception:  # Each photo still has its own answer.
                    logger.exception("Fusing the walk from %s failed", paths[0])
        for index, finding in found.items():
            results[index] = finding.result(
                paths[index], self.map.frame, options.top_k, self.model_name
            )
        return [results[index] for index in range(len(paths))]

    def _recall_or_find(
        self,
        path: Path,
        options: LocateOptions,
        position: Position | None,
        scan: AnyPath | None,
        *,
        alone: bool,
    ) -> Finding:
        if not self._memory or scan or is_scan(path):
            return self._find(path, options, position, scan)
        key = sha256_of(path), options, position, hash(self._reference_ids)
        if not alone and (known := self._memory.recall(key, path, options)):
            return known
        finding = self._find(path, options, position, None)
        if alone:
            self._memory.keep(key, finding)
        return finding

    def _find(
        self, path: Path, options: LocateOptions, position: Position | None, scan: AnyPath | None
    ) -> Finding:
        while True:
            try:
                return find_in(self.engine, path, options, position, Path(scan) if scan else None)
            except Exception as error:
                if not (self._runtime and self._runtime.ran_out(error)):
                    raise
            # Outside the handler, whose traceback would keep the failed try's arrays alive.
            if not self.runtime.shrink():
                raise GpuOutOfMemory(
                    "The GPU is out of memory, even for one picture at a time.",
                    "Stop other programs on it, or name a smaller search area.",
                )


@cache
def _numpy_threads() -> ThreadpoolController:
    """Finding them takes longer than opening a map."""
    return ThreadpoolController().select(internal_api="openblas")


def _explained(error: Exception, path: Path) -> CrossfixError:
    if isinstance(error, CrossfixError):
        return error
    if refusal := full_disk(error):
        return refusal
    logger.exception("Locating %s failed", path)
    return InternalError(
        f"Crossfix failed on this photo ({type(error).__name__}).",
        "The log has the details.",
    )
