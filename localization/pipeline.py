"""From one photo to its ranked poses. `aerial` and `ground` each search and verify their kind."""

from dataclasses import dataclass, replace

from localization.aerial import AerialSearch
from localization.deciding import Ranked, is_located, rank
from localization.errors import NoFeatures
from localization.field import Fields
from localization.ground import search_ground
from localization.options import CameraKind, LocateOptions
from localization.photos import Photo
from localization.query import AIR_HEIGHT_M, Query
from localization.results import Candidate, Result
from localization.viewpoint import LIKELY_AIR, SURELY_GROUND, airiness

_USUAL_HEIGHT_M = {"panorama": 2.0, "perspective": 1.5}


@dataclass(frozen=True)
class _Answer:
    kind: CameraKind
    from_air: bool
    ranked: list[Ranked]
    notes: tuple[str, ...] = ()


def locate(fields: Fields, photo: Photo, options: LocateOptions, model: str) -> Result:
    query = Query.of(photo, fields.frame, options)
    answer = _search(fields, query, options.camera or photo.kind)
    if not answer.ranked:
        raise NoFeatures(
            "Nothing in the searched part of the map is like the photo.",
            "Check the map, the search area and the camera's height.",
        )
    best = answer.ranked[: options.top_k]
    return Result(
        photo=photo.path,
        status="located" if is_located(best) else "uncertain",
        model=model,
        camera=answer.kind,
        candidates=tuple(Candidate.of(each, fields.frame, answer.from_air) for each in best),
        notes=(*answer.notes, *query.prior.disagreements(best[0].guess.camera)),
    )


def _search(fields: Fields, query: Query, kind: CameraKind | None) -> _Answer:
    high = (query.height_m or 0) >= AIR_HEIGHT_M
    # A height for cameras on the ground was meant for the other photos in the folder.
    aloft = query if high or query.height_tagged else replace(query, height_m=None)
    if kind == "drone" or (kind == "panorama" and high):
        return _from_air(fields, aloft, kind)
    if kind:
        return _from_ground(fields, query, kind)
    evidence = airiness(fields.encoder, query.picture.rgb)
    if evidence > SURELY_GROUND or high:
        answer = _from_air(fields, aloft, "drone")
        if high or evidence > LIKELY_AIR or is_located(answer.ranked):
            return answer
    return _from_ground(fields, query, "perspective")


def _from_air(fields: Fields, query: Query, kind: CameraKind) -> _Answer:
    return _Answer(kind, True, rank(AerialSearch(fields, query).run()))


def _from_ground(fields: Fields, query: Query, kind: CameraKind) -> _Answer:
    height_m = query.height_m or _USUAL_HEIGHT_M[kind]
    notes = () if query.height_m else (f"The camera's height was taken as {height_m:g} m.",)
    return _Answer(
        kind, False, rank(search_ground(fields, query.around_horizon(), height_m)), notes
    )
