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
from localization.search import peaks, ridge, vote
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
# What a wider search may index, in cells: about two minutes' worth, or half a minute's.
_WORTH_CELLS, _LONG_SHOT_CELLS = 50_000, 15_000
_MAP_OFFSET_M = 15.0
# Even odds, and how fast they grow. Set on right and wrong peaks of real and simulated photos.
_EVEN_AGREEMENT, _AGREEMENT_POWER = 11.0, 7.0
_EVEN_PROMINENCE, _PROMINENCE_POWER, _TOP_PROMINENCE = 1.55, 14.0, 2.3
_GUESSED_LOG_ODDS = -1.5
_CONVINCING_LOG_ODDS = 3.0
_FOUND = 0.75
_TOLERANCE_M, _TOLERANCE_HEIGHTS = 5.0, 0.25


@dataclass(frozen=True)
class _Round:
    cameras: list[Camera]
    """At the origin, heading up."""
    nearby: bool
    max_cells: float = math.inf
    view_tokens: int = _VIEW_TOKENS

    @property
    def required(self) -> bool:
        return self.max_cells == math.inf


@dataclass(frozen=True)
class _Place:
    check: Check
    prominence: float
    """Its features' likeness, over that of the usual peak of the same search."""
    guessed: bool
    """Found at one of many heights or tilts, which gives chance many more tries."""
    turned: tuple[Camera, ...] = ()
    """The best poses at nearby headings."""

    @property
    def log_odds(self) -> float:
        """Rows of like things agree in their edges wherever they are laid, but do not stand out."""
        agreement = max(self.check.agreement, CHANCE_AGREEMENT - 1)
        return (
            _AGREEMENT_POWER * math.log(agreement / _EVEN_AGREEMENT)
            + _PROMINENCE_POWER * math.log(min(self.prominence, _TOP_PROMINENCE) / _EVEN_PROMINENCE)
            + _GUESSED_LOG_ODDS * self.guessed
        )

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
            self._verify(_distinct(sorted(found, key=lambda place: -place.prominence)))
            if sum(each.confidence_pose for each in rank(self._guesses())) > _FOUND:
                break
        return self._guesses()

    def _rounds(self) -> Iterator[_Round]:
        query = self._query
        tilts = _TILTS_RAD if query.tilt_rad is None else [query.tilt_rad]
        scopes = (False,) if query.prior.xy_m is None else (True, False)
        height_m = query.height_m or _USUAL_HEIGHT_M

        def cameras(heights_m: list[float], tilts_rad: list[float]) -> list[Camera]:
            return [Camera(query.lens, height, tilt) for height in heights_m for tilt in tilts_rad]

        if query.height_m:
            for nearby in scopes:
                yield _Round(
                    cameras([height_m], tilts[:1]),
                    nearby,
                    math.inf if nearby == scopes[0] else _WORTH_CELLS,
                )
                yield _Round(cameras([height_m], tilts[1:]), nearby, _WORTH_CELLS)
            # Finer tokens find a photo of which only a corner is on the map.
            yield _Round(
                cameras([height_m], tilts[:1]), scopes[0], _LONG_SHOT_CELLS, 2 * _VIEW_TOKENS
            )
        # A tagged height is from the take-off point, which may be a roof or a valley.
        octaves = (0, -1, 1) if query.height_m else (0, -1, 1, -2, 2, -3, 3, -4, -5)
        max_cells = _LONG_SHOT_CELLS if query.height_m else _WORTH_CELLS
        for nearby in scopes:
            for octave in octaves:
                steps = (4 * octave + step for step in (-2, -1, 0, 1))
                heights_m = [
                    height_m * _HEIGHT_STEP**step for step in steps if step or not query.height_m
                ]
                yield _Round(cameras(heights_m, tilts[:1]), nearby, max_cells)
                if octave == 0 or not query.height_m:
                    yield _Round(cameras(heights_m, tilts[1:]), nearby, max_cells)
        if not self._places:
            yield _Round(cameras([height_m], tilts[:1]), False)

    def _search(self, camera: Camera, round_: _Round) -> list[_Place]:
        size_m = view_size_m(camera)
        field = self._fields.nearest(size_m / round_.view_tokens)
        side = min(round_.view_tokens, round(math.sqrt(2) * size_m / field.cell_m))
        if side < _MIN_VIEW_TOKENS and round_.required:
            raise self._too_coarse(size_m)
        box = self._box(camera, field, round_.nearby, overhang=side // 3)
        if box is None or side < _MIN_VIEW_TOKENS or box.area > round_.max_cells:
            return []
        if size_m > 2 * self._fields.frame.size_m.max() and not round_.required:
            return []
        key = (camera.tilt_rad, side)
        if key not in self._views:
            picture = self._query.picture
            self._views[key] = AerialView.of(self._fields.encoder, picture, camera, size_m / side)
        if not self._views[key].tokens.valid.any():
            return []
        try:
            found = sorted(
                self._peaks(camera, self._views[key], field, box), key=lambda peak: -peak[0]
            )
        except NoFeatures:
            if round_.required:
                raise
            return []
        # With few peaks there is no telling what is usual, and nothing stands out.
        usual = found[_CHECKS // 2 if len(found) > _CHECKS // 2 else 0][0] if found else 0
        guessed = len(round_.cameras) > 1
        return [
            _Place(Check(poses[0]), score / usual, guessed, poses[1:])
            for score, poses in found[:_CHECKS]
        ]

    def _box(self, camera: Camera, field: Field, nearby: bool, overhang: int) -> Box | None:
        """Where the middle of the view may lie. It may be `overhang` cells off the map."""
        prior, outline = self._query.prior, camera.footprint()
        ahead_m = float(np.linalg.norm(outline.min(axis=0) + outline.max(axis=0))) / 2
        if nearby:
            box = prior.nearby(
                field.cell_m, self._slack_m(camera), ahead_m + overhang * field.cell_m
            )
        else:
            box = prior.anywhere(field.cell_m, ahead_m + overhang * field.cell_m)
        return box and box.clip(field.bounds.grow(overhang))

    def _peaks(
        self, camera: Camera, view: AerialView, field: Field, box: Box
    ) -> Iterator[tuple[float, tuple[Camera, ...]]]:
        """Each peak's score, with its pose and then the best poses at nearby headings."""
        field.prepare(box.grow(_VIEW_TOKENS // 2))
        lifted = view.lift(field.projection, camera.height_m)
        for chunk in box.split(_CHUNK_CELLS):
            window = field.read_contrast(chunk.grow(lifted.margin(field.cell_m)))
            volume = vote(lifted, window, field.cell_m, _HEADINGS)
            for peak in peaks(volume, _CHECKS, cells=2, headings=2):
                poses = []
                for step, row, column in ridge(volume, peak, cells=3, headings=2):
                    heading_rad = math.tau * step / _HEADINGS
                    pivot_m = (np.array([chunk.x0 + column, chunk.y0 + row]) + 0.5) * field.cell_m
                    xy_m = pivot_m - turn(heading_rad) @ view.pivot * camera.height_m
                    poses.append(camera.at(xy_m, heading_rad))
                yield float(volume[peak]), tuple(poses)

    def _verify(self, found: list[_Place]) -> None:
        least = 0.0
        for place in found:
            if place.prominence >= least:
                check = self._check(place.check.camera)
                # A peak that stands out is worth more tries: its heading may be a step or two off.
                if check.agreement < _EVEN_AGREEMENT and place.prominence > _EVEN_PROMINENCE:
                    check = max(
                        [check, *map(self._check, place.turned)], key=lambda each: each.agreement
                    )
                place = replace(place, check=check)
            self._places.append(place)
            if not least and is_located(rank(self._guesses())):
                least = _RIVAL_SCORE * place.prominence

    def _check(self, guess: Camera) -> Check:
        return verify(self._fields.levels, self._query.picture, guess, self._belief(guess))

    def _belief(self, guess: Camera) -> Belief:
        query = self._query
        # A gimbal holds its angles well. Without its tags, a camera most often looks down.
        tilt_deg = 1.0 if query.tilt_rad is not None else 15 if guess.tilt_rad else 6
        return Belief(
            replace(guess, height_m=query.height_m or guess.height_m),
            height_share=0.3 if query.height_m else 1,
            tilt_rad=math.radians(tilt_deg),
            bank_rad=math.radians(min(tilt_deg, 2)),
            focal_share=0.05 if query.focal_known else 0.4,
        )

    def _guesses(self) -> list[Guess]:
        prior = self._query.prior
        allowed = [place for place in self._places if prior.allows(place.check.camera.xy_m)]
        places = _distinct(sorted(allowed, key=lambda place: -place.log_odds))
        evidence = np.array([place.log_odds for place in places])
        tags = np.array([self._log_prior(place.check.camera) for place in places])
        # Between places that each convince, a little more evidence says little: they are twins.
        shares = evidence - 0.7 * (evidence - _CONVINCING_LOG_ODDS).clip(0) + tags
        log_odds = shares - np.logaddexp.reduce(shares) + np.logaddexp.reduce(evidence + tags)
        return [
            Guess(
                place.check.camera, max(0, 1 - 1 / place.prominence), odds, _precision(place.check)
            )
            for place, odds in zip(places, log_odds.tolist(), strict=True)
        ]

    def _log_prior(self, camera: Camera) -> float:
        prior = self._query.prior
        position = prior.log_position(camera.xy_m, self._slack_m(camera))
        return float(position + prior.log_heading(np.array(camera.heading_rad)))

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


def _precision(check: Check) -> float:
    tolerance_m = max(_TOLERANCE_M, _TOLERANCE_HEIGHTS * check.camera.height_m)
    return math.erf(tolerance_m / (math.sqrt(2) * max(check.error_m, 1e-6)))


def _distinct(best_first: list[_Place]) -> list[_Place]:
    kept: list[_Place] = []
    for place in best_first:
        if len(kept) < _CHECKS and not any(map(place.repeats, kept)):
            kept.append(place)
    return kept
