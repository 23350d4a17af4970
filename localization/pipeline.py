"""From one query to its rival guesses. `aerial`, `ground` and `scans` each search their kind."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from localization.aerial.flights import carry
from localization.aerial.search import AerialSearch
from localization.deciding import Guess, is_located, rank
from localization.engines import Engine
from localization.errors import BadOption, BadScan, MapTooCoarse, NoFeatures
from localization.frames import MapFrame
from localization.ground.clouds import Cloud
from localization.ground.judging import decide
from localization.ground.learned import look_at
from localization.ground.search import join_photo, search_ground
from localization.ground.views import GroundView
from localization.heat import heat_spots
from localization.odometry import Sighting
from localization.options import LocateOptions
from localization.photos import Photo, read_photo
from localization.positions import Position
from localization.profiles import CameraKind
from localization.query import Query
from localization.references import SAME_PLACE_M
from localization.results import Candidate, Result, Sensor
from localization.scans.files import is_scan
from localization.scans.levelling import level
from localization.scans.placing import camera_on_ground, place_scan
from localization.scans.reading import read_scan
from localization.scans.shapes import Shapes
from localization.shortlists import Layer, Shortlist
from localization.tags import Tags
from localization.viewpoint import LIKELY_AIR, SURELY_GROUND, airiness

# Under this chance that a scan's poses hold the right one, its photo is searched for by itself.
_TELLING_SCAN = 0.2


@dataclass(frozen=True)
class Finding:
    """All that one query gave, which its neighbours in a walk may build on."""

    query: Query
    kind: CameraKind | None
    """None for a scan alone."""
    guesses: list[Guess]
    sighting: Sighting | None = None
    """Of a photo on the ground that the image network has read."""
    cloud: Cloud | None = None
    notes: tuple[str, ...] = ()
    aloft: bool = False
    sensors: tuple[Sensor, ...] = ("camera",)
    layers: tuple[Layer, ...] = ("imagery",)
    shapes: Shapes | None = None
    shortlist: Shortlist | None = None

    def noting(self, *notes: str) -> "Finding":
        return replace(self, notes=(*self.notes, *notes))

    @property
    def located(self) -> bool:
        return is_located(rank(self.guesses))

    def result(self, photo: Path, frame: MapFrame, top_k: int, model: str) -> Result:
        ranked = rank(self.guesses)
        best = ranked[:top_k]
        return Result(
            photo=photo,
            status="located" if self.located else "uncertain",
            model=model,
            camera=self.kind,
            candidates=tuple(Candidate.of(each, frame, self.aloft) for each in best),
            notes=(*self.notes, *self.query.prior.disagreements(best[0].guess.camera)),
            heat=heat_spots(ranked, frame),
            references=tuple(sorted({key for each in best for key in each.guess.references})),
            sensors=self.sensors,
            layers=self.layers,
            outline=self.shapes.outline() if self.shapes else [],
        )


def find_in(
    engine: Engine,
    path: Path,
    options: LocateOptions,
    position: Position | None = None,
    scan_path: Path | None = None,
) -> Finding:
    """`path` is a photo, or a scan alone. Where one of a pair is of no use, the other answers."""
    photo = None if is_scan(path) else read_photo(path)
    tags = photo.tags if photo else Tags()
    tags = position.over(tags) if position else tags
    photo = photo and replace(photo, tags=tags)
    if photo and not scan_path:
        return find(engine, photo, options)
    try:
        scan = read_scan(scan_path if photo and scan_path else path)
        sweep = level(scan, options.profile_for(tags.model))
    except BadScan as error:
        if photo is None:
            raise
        try:
            return find(engine, photo, options).noting(f"Its scan was not used. {error}")
        except NoFeatures as failure:
            raise BadScan(f"{error.message} {failure.message}", error.hint) from error
    notes = scan.notes
    query = Query.of_scan(sweep, engine.frame, options, tags)
    try:
        query = Query.of(photo, engine.frame, options).with_sweep(sweep) if photo else query
    except NoFeatures as error:
        notes += (f"Only the scan was used. {error.message}",)
    return _found(engine, query, tags).noting(*notes)


def find(engine: Engine, photo: Photo, options: LocateOptions) -> Finding:
    return _found(engine, Query.of(photo, engine.frame, options), photo.tags)


def _found(engine: Engine, query: Query, tags: Tags) -> Finding:
    finding = _by_kind(engine, query)
    if not finding.guesses:
        raise NoFeatures(
            "Nothing in the searched part of the map is like the "
            + ("photo." if query.has_picture else "scan."),
            "Check the map, the search area and the camera's height.",
        )
    return finding.noting("Its GPS tag holds no position.") if tags.no_fix else finding


def _by_kind(engine: Engine, query: Query) -> Finding:
    if query.sweep:
        return _with_scan(engine, query, Shapes.of(query.sweep))
    if "imagery" not in engine.layers:
        return _without_imagery(engine, query)
    if query.aloft:
        return _from_air(engine, query, query.kind or "drone")
    if query.kind:
        return _from_ground(engine, query, query.kind)
    evidence = airiness(engine.fields.encoder.encode, query.picture.rgb)
    if evidence <= SURELY_GROUND:
        return _from_ground(engine, query, "perspective")
    # A close-up of a wall or a dial is as reversible as a view from above.
    if engine.references.on_ground and (known := _from_references(engine, query)).located:
        return known
    finding = _from_air(engine, query, "drone")
    if evidence > LIKELY_AIR or finding.located:
        return finding
    return _from_ground(engine, query, "perspective")


def _from_air(engine: Engine, query: Query, kind: CameraKind) -> Finding:
    search = AerialSearch(engine.aerial, query)
    query = search.query
    finding = Finding(query, kind, search.run(), aloft=True)
    if finding.located:
        return finding
    for firm, anchor in engine.references.anchors(query):
        if guesses := carry(engine.fields.levels, firm, anchor, query, finding.guesses):
            return replace(finding, guesses=guesses, notes=("It overlaps a reviewed photo.",))
    return finding


def _from_references(engine: Engine, query: Query) -> Finding:
    kind, query = query.kind or "perspective", query.around_horizon()
    sighting = look_at(engine.fields.encoder, engine.head, None, query)[0]
    guesses = engine.references.place(sighting, query.prior)
    return Finding(query, kind, guesses, sighting, layers=())


def _from_ground(
    engine: Engine, query: Query, kind: CameraKind, scanned: Finding | None = None
) -> Finding:
    """`scanned` is what the photo's scan gave by itself."""
    fields, head, band = engine.fields, engine.head, query.around_horizon()
    sighting, tokens, reading = look_at(fields.encoder, head, engine.learned, band)
    guesses = engine.references.place(sighting, query.prior)
    known = Finding(band, kind, guesses, sighting, layers=())
    if known.located and not (scanned and scanned.located):
        return known
    layers: tuple[Layer, ...] = ("imagery",)
    try:
        view = GroundView.of(fields.encoder, head, sighting, tokens, query.sweep)
        if scanned and scanned.cloud and scanned.cloud.holds_scan >= _TELLING_SCAN:
            cloud: Cloud | None = join_photo(
                fields, head, view, query.prior, reading, scanned.cloud
            )
            layers = scanned.layers
        else:
            shortlist = scanned.shortlist if scanned else _shortlist(engine, query)
            cloud = search_ground(fields, head, view, query.prior, reading, shortlist)
            cloud = cloud and _hinted(cloud, shortlist)
            layers = _layers(engine, layers, shortlist)
    except (NoFeatures, MapTooCoarse):
        if guesses:
            return known
        raise
    if cloud is None:
        return known
    height = f"The camera's height was estimated as {sighting.camera.height_m:.1f} m."
    own = decide(fields.levels, sighting, cloud)
    notes = () if query.height_m else (height,)
    sensors: tuple[Sensor, ...] = ("camera", "lidar") if scanned else ("camera",)
    found = Finding(band, kind, own, view.sighting, cloud, notes, sensors=sensors, layers=layers)
    return _beside(found, guesses)


def _beside(finding: Finding, known: list[Guess]) -> Finding:
    """A reference that shows the same scene is a rival that the map's faint cues must not bury."""
    if finding.located and "lidar" in finding.sensors:
        place_m = rank(finding.guesses)[0].guess.camera.xy_m
        known = [each for each in known if math.dist(each.camera.xy_m, place_m) > SAME_PLACE_M]
    return replace(finding, guesses=known + finding.guesses, cloud=None) if known else finding


def _with_scan(engine: Engine, query: Query, shapes: Shapes) -> Finding:
    found = _from_scan(engine, query, shapes)
    if query.kind is None:
        return found
    if "imagery" in engine.layers:
        try:
            both = _from_ground(engine, query, query.kind, found)
        except (NoFeatures, MapTooCoarse, BadOption) as error:
            if not found.guesses:
                raise
            return found.noting(f"Only the scan was used. {error.message}")
        return replace(both, shapes=shapes) if both.guesses else found
    if not engine.has_references or not (known := _from_references(engine, query)).guesses:
        return found
    if known.located and not found.located:
        return replace(known, shapes=shapes)
    return _beside(replace(found, sensors=("camera", "lidar")), known.guesses)


def _from_scan(engine: Engine, query: Query, shapes: Shapes) -> Finding:
    shortlist = _shortlist(engine, query)
    cloud = place_scan(engine.planes, shapes, query, shortlist)
    cloud = cloud and _hinted(cloud, shortlist)
    return Finding(
        query,
        query.kind,
        decide(engine.levels, None, cloud) if cloud else [],
        cloud=cloud,
        notes=() if shapes.has_walls else ("The scan shows next to no walls.",),
        sensors=("camera", "lidar") if shortlist and query.has_picture else ("lidar",),
        layers=tuple(engine.layers),
        shapes=shapes,
        shortlist=shortlist,
    )


def _without_imagery(engine: Engine, query: Query) -> Finding:
    """Nothing in a picture is compared with a road map, except by a trained network."""
    if not query.aloft:
        if engine.has_references and (known := _from_references(engine, query)).guesses:
            return known
        if shortlist := _shortlist(engine, query):
            guesses = shortlist.guesses(camera_on_ground(query), query.prior)
            note = "These are the trained network's proposals. A road map cannot bear them out."
            kind = query.kind or "perspective"
            return Finding(query, kind, guesses, notes=(note,), layers=("road_map",))
    raise NoFeatures(
        "A photo alone cannot be placed on a road map.",
        "Add imagery." if query.aloft else "Add the photo's scan, imagery, or reference photos.",
    )


def _shortlist(engine: Engine, query: Query) -> Shortlist | None:
    shortlist = engine.places(query) if engine.places else None
    return shortlist and shortlist.given(query.prior)


def _hinted(cloud: Cloud, shortlist: Shortlist | None) -> Cloud:
    if shortlist is None:
        return cloud
    return replace(cloud, hint=shortlist.log_weights(cloud.xy_m, cloud.headings_rad))


def _layers(
    engine: Engine, own: tuple[Layer, ...], shortlist: Shortlist | None
) -> tuple[Layer, ...]:
    used = {*own, *(shortlist.layers if shortlist else ())}
    return tuple(layer for layer in engine.layers if layer in used)
