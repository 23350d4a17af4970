"""Places a photo from the air: it believes the tags first, and widens the search while in doubt."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from localization.arrays import Floats
from localization.cameras import Camera
from localization.deciding import Guess, is_located, rank
from localization.errors import MapTooCoarse, NoFeatures
from localization.field import Field, Fields
from localization.fitting import Belief
from localization.frames import angle_between, turn
from localization.levels import Box
from localization.lifting import AerialView
from localization.query import Query
from localization.search import peaks, vote
from localization.topviews import view_size_m
from localization.verification import CHANCE_AGREEMENT, Check, verify

_VIEW_TOKENS, _MIN_VIEW_TOKENS = 16, 5
"""The side of a photo on the ground."""
_HEADINGS = 36
_CHUNK_CELLS = 160
_CHECKS = 12
# A place this alike may be the leader's twin, so it is checked before the leader is believed.
_RIVAL_SCORE = 0.7
_TILTS_RAD = [math.radians(degrees) for degrees in (0, 25, 45, 60)]
_USUAL_HEIGHT_M = 100.0
_HEIGHT_STEP = 2**0.25
# A wider search is not worth more than about a minute of indexing.
_WIDER_CELLS = 50_000
_MAP_OFFSET_M = 15.0
_EVEN_AGREEMENT, _ODDS_POWER = 11.0, 12.0
_TOLERANCE_M, _TOLERANCE_HEIGHTS = 5.0, 0.25


@dataclass(frozen=True)
class _Round:
    cameras: list[Camera]
    """At the origin, heading up."""
    nearby: bool
    required: bool = False


@dataclass(frozen=True)
class _Place:
    check: Check
    score: float

    @property
    def centre_m(self) -> Floats:
        return self.check.camera.footprint().mean(axis=0)

    def repeats(self, better: "_Place") -> bool:
        """Refined places that differ at all are rivals; unrefined ones are only roughly known."""
        camera = better.check.camera
        apart_m = np.linalg.norm(
            self.check.camera.ground_of(camera.uv_of(better.centre_m)) - better.centre_m
        )
        share = 0.05 if self.check.agreement >= _EVEN_AGREEMENT else 0.25
        turned_rad = angle_between(camera.heading_rad, self.check.camera.heading_rad)
        return bool(apart_m < share * view_size_m(camera) and turned_rad < math.radians(25))


class AerialSearch:
    def __init__(self, fields: Fields, query: Query) -> None:
        self._fields, self._query = fields, query
        self._views: dict[tuple[float, int], AerialView] = {}
        self._places: list[_Place] = []

    def run(self) -> list[Guess]:
        for round_ in self._rounds():
            found = [place for camera in round_.cameras for place in self._search(camera, round_)]
            self._verify(_distinct(sorted(found, key=lambda place: -place.score)))
            ranked = rank(self._guesses())
            if is_located(ranked) or sum(each.confidence_place for each in ranked) > 0.99:
                break
        return self._guesses()

    def _rounds(self) -> Iterator[_Round]:
        query = self._query
        tilts = _TILTS_RAD if query.tilt_rad is None else [query.tilt_rad]
        scopes = (False,) if query.prior.xy_m is None else (True, False)

        def cameras(heights_m: list[float], tilts_rad: list[float]) -> list[Camera]:
            return [Camera(query.lens, height, tilt) for height in heights_m for tilt in tilts_rad]

        if query.height_m:
            for nearby in scopes:
                yield _Round(cameras([query.height_m], tilts[:1]), nearby, nearby == scopes[0])
                yield _Round(cameras([query.height_m], tilts[1:]), nearby)
        # A tagged height is from the take-off point, which may be a roof or a valley.
        octaves = (0, -1, 1) if query.height_m else (0, -1, 1, -2, 2, -3, 3, -4, -5)
        for nearby in scopes:
            for octave in octaves:
                steps = (4 * octave + step for step in (-2, -1, 0, 1))
                heights_m = [
                    (query.height_m or _USUAL_HEIGHT_M) * _HEIGHT_STEP**step for step in steps
                ]
                heights_m = [height_m for height_m in heights_m if height_m != query.height_m]
                yield _Round(cameras(heights_m, tilts[:1]), nearby)
                if octave == 0 or not query.height_m:
                    yield _Round(cameras(heights_m, tilts[1:]), nearby)
        if not self._places:
            yield _Round(cameras([query.height_m or _USUAL_HEIGHT_M], tilts[:1]), False, True)

    def _search(self, camera: Camera, round_: _Round) -> Iterator[_Place]:
        size_m = view_size_m(camera)
        field = self._fields.nearest(size_m / _VIEW_TOKENS)
        side = min(_VIEW_TOKENS, round(math.sqrt(2) * size_m / field.cell_m))
        if side < _MIN_VIEW_TOKENS and round_.required:
            raise self._too_coarse(size_m)
        box = self._box(camera, field, round_.nearby)
        if box is None or side < _MIN_VIEW_TOKENS:
            return
        fits = size_m < 2 * self._fields.frame.size_m.max() and box.area <= _WIDER_CELLS
        if not (round_.required or fits):
            return
        key = (camera.tilt_rad, side)
        if key not in self._views:
            picture = self._query.picture
            self._views[key] = AerialView.of(self._fields.encoder, picture, camera, size_m / side)
        if not self._views[key].tokens.valid.any():
            return
        try:
            yield from self._peaks(camera, self._views[key], field, box)
        except NoFeatures:
            if round_.required:
                raise

    def _box(self, camera: Camera, field: Field, nearby: bool) -> Box | None:
        """Where the middle of the view may lie. It may be off the map, as the view is wide."""
        prior, outline = self._query.prior, camera.footprint()
        ahead_m = float(np.linalg.norm(outline.min(axis=0) + outline.max(axis=0))) / 2
        if nearby:
            box = prior.nearby(field.cell_m, self._slack_m(camera), ahead_m + 4 * field.cell_m)
        else:
            box = prior.anywhere(field.cell_m, ahead_m + 4 * field.cell_m)
        return box and box.clip(field.bounds.grow(4))

    def _peaks(self, camera: Camera, view: AerialView, field: Field, box: Box) -> Iterator[_Place]:
        field.prepare(box.grow(_VIEW_TOKENS // 2))
        lifted = view.lift(field.projection, camera.height_m)
        for chunk in box.split(_CHUNK_CELLS):
            window = field.read_contrast(chunk.grow(lifted.margin(field.cell_m)))
            volume = vote(lifted, window, field.cell_m, _HEADINGS)
            for step, row, column in peaks(volume, _CHECKS, cells=2, headings=2):
                heading_rad = math.tau * step / _HEADINGS
                pivot_m = (np.array([chunk.x0 + column, chunk.y0 + row]) + 0.5) * field.cell_m
                xy_m = pivot_m - turn(heading_rad) @ view.pivot * camera.height_m
                yield _Place(Check(camera.at(xy_m, heading_rad)), float(volume[step, row, column]))

    def _verify(self, found: list[_Place]) -> None:
        leader = None
        for place in found:
            if leader is None or place.score >= _RIVAL_SCORE * leader.score:
                guess = place.check.camera
                check = verify(self._fields.levels, self._query.picture, guess, self._belief(guess))
                place = replace(place, check=check)
            self._places.append(place)
            if leader is None and is_located(rank(self._guesses())):
                leader = place

    def _belief(self, guess: Camera) -> Belief:
        query = self._query
        if query.tilt_rad is not None:
            tilt_deg = 2
        else:
            tilt_deg = 15 if guess.tilt_rad else 6
        return Belief(
            replace(guess, height_m=query.height_m or guess.height_m),
            height_share=0.3 if query.height_m else 1,
            tilt_rad=math.radians(tilt_deg),
            bank_rad=math.radians(2),
            focal_share=0.05 if query.focal_known else 0.4,
        )

    def _guesses(self) -> list[Guess]:
        prior = self._query.prior
        allowed = [place for place in self._places if prior.allows(place.check.camera.xy_m)]
        return [
            self._weigh(place) for place in _distinct(sorted(allowed, key=_log_odds, reverse=True))
        ]

    def _weigh(self, place: _Place) -> Guess:
        camera, prior = place.check.camera, self._query.prior
        position = prior.log_position(camera.xy_m, self._slack_m(camera))
        heading = prior.log_heading(np.array(camera.heading_rad))
        tolerance_m = max(_TOLERANCE_M, _TOLERANCE_HEIGHTS * camera.height_m)
        precision = math.erf(tolerance_m / (math.sqrt(2) * max(place.check.error_m, 1e-6)))
        return Guess(camera, place.score, _log_odds(place) + float(position + heading), precision)

    @staticmethod
    def _slack_m(camera: Camera) -> float:
        return math.hypot(_MAP_OFFSET_M, 0.1 * camera.height_m)

    def _too_coarse(self, size_m: float) -> MapTooCoarse:
        pixel_m = max(self._fields.frame.metres_per_pixel)
        return MapTooCoarse(
            f"The photo covers about {size_m:.0f} m, which is too few of the map's "
            f"{pixel_m:.2g} m pixels.",
            "Use a sharper map, or a photo from higher up.",
        )


def _log_odds(place: _Place) -> float:
    """A power law, so that twins with strong and slightly stronger agreement stay rivals."""
    agreement = max(place.check.agreement, CHANCE_AGREEMENT)
    # Where the pixels say nothing, the features order the places.
    likeness = 2 * math.log(min(place.score, 0.05) / 0.05) if agreement == CHANCE_AGREEMENT else 0
    return _ODDS_POWER * math.log(agreement / _EVEN_AGREEMENT) + likeness


def _distinct(best_first: list[_Place]) -> list[_Place]:
    kept: list[_Place] = []
    for place in best_first:
        if len(kept) < _CHECKS and not any(map(place.repeats, kept)):
            kept.append(place)
    return kept
