"""Places a photo from the air: it believes the tags first, and widens the search while in doubt."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from localization.aerial.atlas import atlas_of, is_worth_it
from localization.aerial.fitting import belief_about
from localization.aerial.lifting import AerialView
from localization.aerial.places import (
    EVEN_AGREEMENT,
    EVEN_PROMINENCE,
    KEPT,
    Place,
    distinct,
    slack_m,
    weigh,
)
from localization.aerial.verification import Check, verify
from localization.cameras import Camera
from localization.deciding import Guess, is_located, rank
from localization.encoding import TOKEN_PX
from localization.errors import MapTooCoarse, NoFeatures
from localization.field import Field, Fields
from localization.frames import turn
from localization.levels import Box
from localization.query import AIR_HEIGHT_M, Query
from localization.topviews import view_size_m
from localization.volumes import peaks, ridge, vote

_VIEW_TOKENS, _MIN_VIEW_TOKENS = 16, 5
"""The side of a photo on the ground."""
_HEADINGS = 36
_CHUNK_CELLS = 160
# A place this alike may be the leader's twin, so it is checked before the leader is believed.
_RIVAL_SCORE = 0.7
# A better height or tilt makes the right place stand out more, so weaker late peaks are chance.
_LATE_SCORE = 0.8
_TILTS_RAD = [math.radians(degrees) for degrees in (0, 25, 45, 60)]
_LEANING_RAD = math.radians(9)
_USUAL_HEIGHT_M = 100.0
_HEIGHT_STEP = 2**0.25
# What a wider search may index, in cells: about two minutes' worth, or half a minute's.
_WORTH_CELLS, _LONG_SHOT_CELLS = 50_000, 15_000
_FOUND, _FOUND_AT_ONE_TILT = 0.75, 0.99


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


class AerialSearch:
    def __init__(self, fields: Fields, query: Query) -> None:
        # A height for cameras on the ground was meant for the other photos in the folder.
        if (query.height_m or 0) < AIR_HEIGHT_M and not query.height_tagged:
            query = replace(query, height_m=None)
        self._fields, self.query = fields, query
        self._native_m = 2 * fields.levels.finest_m * TOKEN_PX
        self._views: dict[tuple[float, int], AerialView] = {}
        self._places: list[Place] = []
        self._filed: set[Field] = set()

    def run(self) -> list[Guess]:
        for round_ in self._rounds():
            found = [place for camera in round_.cameras for place in self._search(camera, round_)]
            self._verify(distinct(sorted(found, key=lambda place: -place.prominence)))
            # Part of a tilted photo can match as if it looked down, so a fair match is no end.
            one_tilt = self.query.tilt_rad is None and not any(
                each.tilt_rad for each in round_.cameras
            )
            ranked = rank(weigh(self._places, self.query.prior))
            if sum(each.confidence_pose for each in ranked) > (
                _FOUND_AT_ONE_TILT if one_tilt else _FOUND
            ):
                break
        return weigh(self._places, self.query.prior)

    @property
    def first_field(self) -> Field:
        return self._field_for(view_size_m(next(self._rounds()).cameras[0]), _VIEW_TOKENS)

    def _rounds(self) -> Iterator[_Round]:
        query = self.query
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

    def _field_for(self, size_m: float, view_tokens: int) -> Field:
        # Indexing the map enlarged takes long, so only a tagged height is worth it.
        least_m = 0 if self.query.height_m else self._native_m
        return self._fields.nearest(max(size_m / view_tokens, least_m))

    def _search(self, camera: Camera, round_: _Round) -> list[Place]:
        size_m = view_size_m(camera)
        field = self._field_for(size_m, round_.view_tokens)
        side = min(round_.view_tokens, round(math.sqrt(2) * size_m / field.cell_m))
        if side < _MIN_VIEW_TOKENS and round_.required:
            raise self._too_coarse(size_m)
        box = self._box(camera, field, round_.nearby, overhang=side // 3)
        if box is None or side < _MIN_VIEW_TOKENS:
            return []
        if box.area > round_.max_cells and field not in self._filed:
            return []
        if field.cell_m < 0.75 * self._native_m and round_.max_cells == _LONG_SHOT_CELLS:
            return []
        if size_m > 2 * self._fields.frame.size_m.max() and not round_.required:
            return []
        key = (camera.tilt_rad, side)
        if key not in self._views:
            picture = self.query.picture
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
        usual = found[KEPT // 2 if len(found) > KEPT // 2 else 0][0] if found else 0
        guessed = len(round_.cameras) > 1
        return [
            Place(Check(poses[0]), score / usual, guessed, poses[1:])
            for score, poses in found[:KEPT]
        ]

    def _box(self, camera: Camera, field: Field, nearby: bool, overhang: int) -> Box | None:
        """Where the middle of the view may lie. It may be `overhang` cells off the map."""
        prior, outline = self.query.prior, camera.footprint()
        ahead_m = float(np.linalg.norm(outline.min(axis=0) + outline.max(axis=0))) / 2
        if nearby:
            box = prior.nearby(field.cell_m, slack_m(camera), ahead_m + overhang * field.cell_m)
        else:
            box = prior.anywhere(field.cell_m, ahead_m + overhang * field.cell_m)
        return box and box.clip(field.bounds.grow(overhang))

    def _peaks(
        self, camera: Camera, view: AerialView, field: Field, box: Box
    ) -> Iterator[tuple[float, tuple[Camera, ...]]]:
        """Each peak's score, with its pose and then the best poses at nearby headings."""
        if is_worth_it(field, box):
            atlas, lifted = atlas_of(field), view.lift(field.projection, camera.height_m)
            chunks, read = atlas.regions(lifted, field.cell_m, box), atlas.read
            self._filed.add(field)
        else:
            field.require_searchable(box.grow(_VIEW_TOKENS // 2))
            field.prepare([box.grow(_VIEW_TOKENS // 2)])
            lifted = view.lift(field.projection, camera.height_m)
            chunks, read = box.split(_CHUNK_CELLS), field.read_contrast
        for chunk in chunks:
            window = read(chunk.grow(lifted.margin(field.cell_m)))
            volume = vote(lifted, window, field.cell_m, _HEADINGS, field.device)
            for peak in peaks(volume, KEPT, cells=2, headings=2):
                poses = []
                for step, row, column in ridge(volume, peak, cells=3, headings=2):
                    heading_rad = math.tau * step / _HEADINGS
                    pivot_m = (np.array([chunk.x0 + column, chunk.y0 + row]) + 0.5) * field.cell_m
                    xy_m = pivot_m - turn(heading_rad) @ view.pivot * camera.height_m
                    poses.append(camera.at(xy_m, heading_rad))
                yield float(volume[peak]), tuple(poses)

    def _verify(self, found: list[Place]) -> None:
        least = _LATE_SCORE * max((place.prominence for place in self._places), default=0)
        settled = False
        for place in found:
            if place.prominence >= least:
                check = self._check(place.check.camera)
                # A peak that stands out is worth more tries: its heading may be a step or two off.
                if check.agreement < EVEN_AGREEMENT and place.prominence > EVEN_PROMINENCE:
                    check = max(
                        [check, *map(self._check, place.turned)], key=lambda each: each.agreement
                    )
                place = replace(place, check=check)
            self._places.append(place)
            if place.check.agreement and not settled:
                settled = is_located(rank(weigh(self._places, self.query.prior)))
                least = max(least, settled * _RIVAL_SCORE * place.prominence)

    def _check(self, guess: Camera) -> Check:
        levels, query = self._fields.levels, self.query
        check = verify(levels, query.picture, guess, belief_about(query, guess))
        if query.tilt_rad is None and not guess.tilt_rad and check.camera.tilt_rad > _LEANING_RAD:
            # It does not look straight down after all, and that belief held the fit back.
            freed = replace(guess, tilt_rad=_TILTS_RAD[1])
            return verify(levels, query.picture, check.camera, belief_about(query, freed))
        return check

    def _too_coarse(self, size_m: float) -> MapTooCoarse:
        pixel_m = max(self._fields.frame.metres_per_pixel)
        return MapTooCoarse(
            f"The photo covers about {size_m:.0f} m, which is too few of the map's "
            f"{pixel_m:.2g} m pixels.",
            "Use a sharper map, or a photo from higher up.",
        )
