"""Places a photo from photos of the same scene whose poses a person has accepted."""

import hashlib
import math
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np

from localization.aerial.flights import CARRIED_LOG_ODDS
from localization.arrays import Floats
from localization.deciding import Guess
from localization.encoding import Encoder
from localization.errors import BadOption, BadPhoto, NoFeatures
from localization.folders import cache_dir, replacing
from localization.frames import MapFrame, angle_between, angle_of, forward_of, turn
from localization.galleries import Gallery
from localization.ground.heads import Head
from localization.ground.views import encode_upright, sight
from localization.known import Reference
from localization.odometry import Sighting, Step, step_between
from localization.photos import read_photo
from localization.posed import camera_of
from localization.priors import Prior
from localization.query import Query
from localization.scans.files import is_scan
from localization.tiles import Progress

_SHORTLIST, _POOLED = 4, 6
_PHOTOS_KEPT = 32
_AIR_SLACK_M = 60.0
_CACHE_VERSION = 1
# Unrelated photos rarely reach the least count of matches; look-alikes reach about twice that.
_EVEN_MATCHES, _MATCHES_POWER = 25.0, 6.0
SAME_PLACE_M, _SAME_PLACE_RAD = 15.0, math.radians(30)
_TOLERANCE_M = 5.0
_LEAST_BASELINE_M = 3.0


@dataclass(frozen=True)
class _Vote:
    reference: Reference
    xy_m: Floats
    heading_rad: float | None
    step: Step

    @property
    def doubt_m(self) -> float:
        # With no heading there is no telling on which side of the reference the camera stood.
        return math.hypot(
            self.step.doubt_m, self.step.length_m * (1 if self.heading_rad is None else 0.1), 0.3
        )

    def agrees(self, other: "_Vote") -> bool:
        a_rad, b_rad = self.heading_rad, other.heading_rad
        facing = a_rad is None or b_rad is None or angle_between(a_rad, b_rad) < _SAME_PLACE_RAD
        return facing and math.dist(self.xy_m, other.xy_m) < SAME_PLACE_M


class References:
    """The present set of references. What was read from their photos outlasts the set."""

    def __init__(self, frame: MapFrame, encoder: Encoder, head: Head, progress: Progress) -> None:
        self._frame, self._encoder, self._head, self._progress = frame, encoder, head, progress
        self._seen: OrderedDict[str, tuple[Query, Sighting] | None] = OrderedDict()
        self._gists: dict[str, Floats | None] = {}
        self.use([])

    def use(self, references: Sequence[Reference]) -> None:
        references = [each for each in references if not is_scan(each.name)]
        self.on_ground = [each for each in references if not each.fitted]
        self._aloft = [each for each in references if each.fitted]
        self._gallery = lru_cache(None)(self._make_gallery)
        self._neighbours = lru_cache(None)(self._find_neighbours)
        self._heading = lru_cache(None)(self._work_out_heading)

    def anchors(self, query: Query) -> Iterator[tuple[Query, Guess]]:
        """The references from the air that a photo is likeliest to overlap."""
        if not self._aloft:
            return
        gist = sight(self._head, query, encode_upright(self._encoder, query)).gist
        for reference, firm, _ in self._alike(True, gist, query.prior):
            fitted, truth, rgb = reference.fitted or {}, reference.truth, firm.picture.rgb
            shape = {"height": rgb.shape[0], "width": rgb.shape[1]}
            camera = camera_of(shape, "drone", fitted).at(truth.xy_m, truth.heading_rad or 0)
            doubt_m2 = fitted["error_m"] ** 2 * np.eye(2)
            yield firm, Guess(camera, 1, CARRIED_LOG_ODDS, 1, doubt_m2, {}, None, (reference.id,))

    def place(self, sighting: Sighting, prior: Prior) -> list[Guess]:
        groups: list[list[_Vote]] = []
        for vote in sorted(self._votes(sighting, prior), key=lambda vote: -vote.step.matches):
            group = next((group for group in groups if vote.agrees(group[0])), None)
            if group is None:
                groups.append([vote])
            else:
                group.append(vote)
        guesses = [self._guess(sighting, group, prior) for group in groups]
        return [guess for guess in guesses if prior.allows(guess.camera.xy_m)]

    def _read(self, reference: Reference) -> tuple[Query, Sighting] | None:
        key = _key(reference)
        if key not in self._seen:
            self._seen[key] = self._sight(reference)
            if len(self._seen) > _PHOTOS_KEPT:
                self._seen.popitem(last=False)
        self._seen.move_to_end(key)
        return self._seen[key]

    def _sight(self, reference: Reference) -> tuple[Query, Sighting] | None:
        try:
            with reference.open() as path:
                query = Query.of(read_photo(path), self._frame, reference.options).around_horizon()
        except (BadPhoto, NoFeatures) as error:
            if not reference.required:
                return None
            raise BadOption(
                f"The reference {reference.id} is unusable. {error.message}", "Remove it."
            ) from error
        return query, sight(self._head, query, encode_upright(self._encoder, query))

    def _index(self, references: list[Reference]) -> dict[Reference, Floats]:
        folder = cache_dir() / "references" / f"{self._encoder.key}-{_CACHE_VERSION}"
        keys = list(map(_key, references))
        pairs = zip(keys, references, strict=True)
        new = {key: each for key, each in pairs if key not in self._gists}
        for done, (key, reference) in enumerate(new.items()):
            saved = folder / f"{key}.npy"
            if not saved.exists():
                self._progress("Reading the references", done, len(new))
                if seen := self._read(reference):
                    with replacing(saved) as scratch:
                        np.save(scratch, seen[1].gist)
                self._progress("Reading the references", done + 1, len(new))
            self._gists[key] = np.load(saved) if saved.exists() else None
        gists = zip(references, map(self._gists.get, keys), strict=True)
        return {each: gist for each, gist in gists if gist is not None}

    def _make_gallery(self, aloft: bool) -> tuple[list[Reference], Gallery] | None:
        if not (index := self._index(self._aloft if aloft else self.on_ground)):
            return None
        places_m = np.array([each.truth.xy_m for each in index])
        return list(index), Gallery(np.array(list(index.values())), places_m)

    def _alike(
        self, aloft: bool, gist: Floats, prior: Prior, without: Reference | None = None
    ) -> Iterator[tuple[Reference, Query, Sighting]]:
        if not (made := self._gallery(aloft)):
            return
        references, gallery = made
        rows = gallery.best(gist, prior, _AIR_SLACK_M if aloft else SAME_PLACE_M, _SHORTLIST + 1)
        others = (references[row] for row in rows if references[row] is not without)
        for reference in islice(others, _SHORTLIST):
            if seen := self._read(reference):
                yield reference, *seen

    def _votes(self, sighting: Sighting, prior: Prior) -> Iterator[_Vote]:
        for reference, _, theirs in self._alike(False, sighting.gist, prior):
            if step := step_between(sighting, theirs):
                xy_m, heading_rad = reference.truth.xy_m, self._heading(reference)
                heading_rad = (
                    prior.heading_rad
                    if heading_rad is None
                    else (heading_rad - step.turn_rad) % math.tau
                )
                yield _Vote(
                    reference,
                    xy_m if heading_rad is None else xy_m - turn(heading_rad) @ step.xy_m,
                    heading_rad,
                    step,
                )

    def _find_neighbours(self, reference: Reference) -> list[tuple[Reference, Step]]:
        if not (seen := self._read(reference)):
            return []
        alike = self._alike(False, seen[1].gist, Prior(self._frame), without=reference)
        steps = ((other, step_between(seen[1], theirs)) for other, _, theirs in alike)
        return [(other, step) for other, step in steps if step and step.matches >= _EVEN_MATCHES]

    def _work_out_heading(self, reference: Reference) -> float | None:
        """A reference with none takes it from where it and its neighbours see each other.

        Turns between photos are exact and positions are rough, so several steps are pooled.
        """
        turns_rad, queue, total = {reference: 0.0}, [reference], np.zeros(2)
        for here in islice(queue, _POOLED):
            if here.truth.heading_rad is not None:
                return (here.truth.heading_rad - turns_rad[here]) % math.tau
            for other, step in self._neighbours(here):
                baseline_m = other.truth.xy_m - here.truth.xy_m
                if step.length_m and math.hypot(*baseline_m) > _LEAST_BASELINE_M:
                    total += step.matches * turn(-step.bearing_rad - turns_rad[here]) @ baseline_m
                if other not in turns_rad:
                    turns_rad[other] = turns_rad[here] + step.turn_rad
                    queue.append(other)
        return angle_of(total) if total.any() else None

    @staticmethod
    def _guess(sighting: Sighting, votes: list[_Vote], prior: Prior) -> Guess:
        weights = np.array([vote.doubt_m**-2 for vote in votes])
        xy_m, doubt_m = (
            weights @ [vote.xy_m for vote in votes] / weights.sum(),
            weights.sum() ** -0.5,
        )
        facing = [
            vote.step.matches * forward_of(vote.heading_rad)
            for vote in votes
            if vote.heading_rad is not None
        ]
        matches = votes[0].step.matches
        # Capped, so that two places that both match well stay rivals.
        log_odds = min(_MATCHES_POWER * math.log(matches / _EVEN_MATCHES), 6 + matches / 500)
        return Guess(
            sighting.camera.at(xy_m, angle_of(np.sum(facing, axis=0)) if facing else 0),
            matches / (matches + _EVEN_MATCHES),
            log_odds + float(prior.log_position(xy_m, SAME_PLACE_M)),
            math.erf(_TOLERANCE_M / (math.sqrt(2) * doubt_m)) * (1 if facing else 1 / 18),
            doubt_m**2 * np.eye(2),
            {"reference": votes[0].reference.name, "matches": matches},
            references=tuple(vote.reference.id for vote in votes),
        )


def _key(reference: Reference) -> str:
    """The options say how the photo is read, so they are part of what is kept about it."""
    return hashlib.sha256(f"{reference.sha256}{reference.options}".encode()).hexdigest()[:32]
