"""From one photo to its rival guesses. `aerial` and `ground` each search and verify their kind."""

from dataclasses import dataclass, replace
from pathlib import Path

from localization.aerial.flights import carry
from localization.aerial.search import AerialSearch
from localization.deciding import Guess, is_located, rank
from localization.errors import MapTooCoarse, NoFeatures
from localization.field import Fields
from localization.frames import MapFrame
from localization.ground.clouds import Cloud
from localization.ground.heads import Head
from localization.ground.judging import decide
from localization.ground.learned import LearnedField, look_at
from localization.ground.search import search_ground
from localization.ground.views import GroundView
from localization.heat import heat_spots
from localization.odometry import Sighting
from localization.options import LocateOptions
from localization.photos import Photo
from localization.profiles import CameraKind
from localization.query import AIR_HEIGHT_M, Query
from localization.references import References
from localization.results import Candidate, Result
from localization.viewpoint import LIKELY_AIR, SURELY_GROUND, airiness


@dataclass(frozen=True)
class Engine:
    fields: Fields
    head: Head
    references: References
    learned: LearnedField | None = None
    """Of a trained model."""


@dataclass(frozen=True)
class Finding:
    """All that one photo gave, which its neighbours in a walk may build on."""

    query: Query
    kind: CameraKind
    guesses: list[Guess]
    sighting: Sighting | None = None
    """None for a photo from the air."""
    cloud: Cloud | None = None
    notes: tuple[str, ...] = ()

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
            candidates=tuple(Candidate.of(each, frame, self.sighting is None) for each in best),
            notes=(*self.notes, *self.query.prior.disagreements(best[0].guess.camera)),
            heat=heat_spots(ranked, frame),
            references=tuple(sorted({key for each in best for key in each.guess.references})),
        )


def find(engine: Engine, photo: Photo, options: LocateOptions) -> Finding:
    finding = _by_kind(engine, Query.of(photo, engine.fields.frame, options))
    if not finding.guesses:
        raise NoFeatures(
            "Nothing in the searched part of the map is like the photo.",
            "Check the map, the search area and the camera's height.",
        )
    if photo.tags.no_fix:
        return replace(finding, notes=(*finding.notes, "Its GPS tag holds no position."))
    return finding


def _by_kind(engine: Engine, query: Query) -> Finding:
    if query.aloft:
        return _from_air(engine, query, query.kind or "drone")
    if query.kind:
        return _from_ground(engine, query, query.kind)
    evidence = airiness(engine.fields.encoder.encode, query.picture.rgb)
    if evidence <= SURELY_GROUND:
        return _from_ground(engine, query, "perspective")
    # A close-up of a wall or a dial is as reversible as a view from above.
    if (
        engine.references.on_ground
        and (known := _from_ground(engine, query, "perspective", on_map=False)).located
    ):
        return known
    finding = _from_air(engine, query, "drone")
    if evidence > LIKELY_AIR or finding.located:
        return finding
    return _from_ground(engine, query, "perspective")


def _from_air(engine: Engine, query: Query, kind: CameraKind) -> Finding:
    # A height for cameras on the ground was meant for the other photos in the folder.
    if (query.height_m or 0) < AIR_HEIGHT_M and not query.height_tagged:
        query = replace(query, height_m=None)
    finding = Finding(query, kind, AerialSearch(engine.fields, query).run())
    if finding.located:
        return finding
    for firm, anchor in engine.references.anchors(query):
        if guesses := carry(engine.fields.levels, firm, anchor, query, finding.guesses):
            return replace(finding, guesses=guesses, notes=("It overlaps a reviewed photo.",))
    return finding


def _from_ground(engine: Engine, query: Query, kind: CameraKind, on_map: bool = True) -> Finding:
    fields, head, query = engine.fields, engine.head, query.around_horizon()
    sighting, tokens, reading = look_at(fields.encoder, head, engine.learned, query)
    guesses = engine.references.place(sighting, query.prior)
    known = Finding(query, kind, guesses, sighting)
    if known.located or not on_map:
        return known
    try:
        view = GroundView.of(fields.encoder, head, sighting, tokens)
        cloud = search_ground(fields, head, view, query.prior, reading)
    except (NoFeatures, MapTooCoarse):
        if guesses:
            return known
        raise
    if cloud is None:
        return known
    height = f"The camera's height was estimated as {sighting.camera.height_m:.1f} m."
    own = decide(fields.levels, sighting, cloud)
    # A reference that shows the same scene is a rival that the map's faint cues must not bury.
    return Finding(
        query,
        kind,
        guesses + own,
        sighting,
        None if guesses else cloud,
        () if query.height_m else (height,),
    )
