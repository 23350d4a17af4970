"""Places a photo from photos of the same scene whose poses a person has accepted."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from localization.arrays import Floats
from localization.deciding import Guess
from localization.encoding import Encoder
from localization.errors import BadOption, BadPhoto, NoFeatures
from localization.field import Progress
from localization.folders import cache_dir, replacing
from localization.frames import MapFrame, angle_between, angle_of, forward_of, turn
from localization.ground.heads import Head
from localization.ground.views import encode_upright, sight
from localization.maps import open_map
from localization.odometry import Sighting, Step, step_between
from localization.photos import read_photo
from localization.priors import Prior
from localization.query import Query
from localization.sites import Site
from localization.truth import Truth, read_truth

_SHORTLIST, _POOLED = 4, 6
_CACHE_VERSION = 1
# Unrelated photos rarely reach the least count of matches; look-alikes reach about twice that.
_EVEN_MATCHES, _MATCHES_POWER = 25.0, 6.0
_SAME_PLACE_M, _SAME_PLACE_RAD = 15.0, math.radians(30)
_TOLERANCE_M = 5.0
_LEAST_BASELINE_M = 3.0


@dataclass(frozen=True)
class _Vote:
    reference: Path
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
        return facing and math.dist(self.xy_m, other.xy_m) < _SAME_PLACE_M


class References:
    """The photos of a site folder that have true poses, in the ground frame of another map."""

    def __init__(
        self, site: Site, frame: MapFrame, encoder: Encoder, head: Head, progress: Progress
    ) -> None:
        with open_map(site.map_path, site.metres_per_pixel) as own:
            truths = read_truth(site, own.frame)
        self._truths = {path: _moved(truth, own.frame, frame) for path, truth in truths.items()}
        self._site, self._frame, self._encoder, self._head, self._progress = (
            site,
            frame,
            encoder,
            head,
            progress,
        )
        self._sighting = lru_cache(32)(self._sight)
        self._neighbours = lru_cache(None)(self._find_neighbours)
        self._heading = lru_cache(None)(self._work_out_heading)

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

    @cached_property
    def _index(self) -> tuple[list[Path], Floats]:
        paths, gists = [], []
        for done, path in enumerate(self._truths):
            key = hashlib.sha256(path.read_bytes()).hexdigest()[:32]
            saved = (
                cache_dir() / "references" / f"{self._encoder.key}-{_CACHE_VERSION}" / f"{key}.npy"
            )
            if not saved.exists():
                self._progress("Reading the references", done, len(self._truths))
                gist = self._sighting(path).gist
                with replacing(saved) as scratch:
                    np.save(scratch, gist)
                self._progress("Reading the references", done + 1, len(self._truths))
            paths.append(path)
            gists.append(np.load(saved))
        return paths, np.array(gists)

    def _sight(self, path: Path) -> Sighting:
        try:
            query = Query.of(read_photo(path), self._frame, self._site.options).around_horizon()
        except (BadPhoto, NoFeatures) as error:
            raise BadOption(
                f"The reference {path} is unusable. {error.message}", "Remove it."
            ) from error
        return sight(self._head, query, encode_upright(self._encoder, query))

    def _alike(self, sighting: Sighting, bonus: Floats | float = 0.0) -> list[Path]:
        paths, gists = self._index
        return [paths[index] for index in np.argsort(-(gists @ sighting.gist + bonus))]

    def _votes(self, sighting: Sighting, prior: Prior) -> Iterator[_Vote]:
        places_m = np.array([truth.xy_m for truth in self._truths.values()])
        bonus = 0.02 * prior.log_position(places_m, _SAME_PLACE_M)
        for path in self._alike(sighting, bonus)[:_SHORTLIST]:
            if step := step_between(sighting, self._sighting(path)):
                xy_m, heading_rad = self._truths[path].xy_m, self._heading(path)
                heading_rad = (
                    prior.heading_rad
                    if heading_rad is None
                    else (heading_rad - step.turn_rad) % math.tau
                )
                yield _Vote(
                    path,
                    xy_m if heading_rad is None else xy_m - turn(heading_rad) @ step.xy_m,
                    heading_rad,
                    step,
                )

    def _find_neighbours(self, path: Path) -> list[tuple[Path, Step]]:
        sighting = self._sighting(path)
        others = [other for other in self._alike(sighting) if other != path][:_SHORTLIST]
        steps = ((other, step_between(sighting, self._sighting(other))) for other in others)
        return [(other, step) for other, step in steps if step and step.matches >= _EVEN_MATCHES]

    def _work_out_heading(self, path: Path) -> float | None:
        """A reference with none takes it from where it and its neighbours see each other.

        Turns between photos are exact and positions are rough, so several steps are pooled.
        """
        turns_rad, queue, total = {path: 0.0}, [path], np.zeros(2)
        for here in islice(queue, _POOLED):
            truth = self._truths[here]
            if truth.heading_rad is not None:
                return (truth.heading_rad - turns_rad[here]) % math.tau
            for other, step in self._neighbours(here):
                baseline_m = self._truths[other].xy_m - truth.xy_m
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
            log_odds + float(prior.log_position(xy_m, _SAME_PLACE_M)),
            math.erf(_TOLERANCE_M / (math.sqrt(2) * doubt_m)) * (1 if facing else 1 / 18),
            doubt_m**2 * np.eye(2),
            {"reference": votes[0].reference.name, "matches": matches},
        )


def _moved(truth: Truth, own: MapFrame, frame: MapFrame) -> Truth:
    if own == frame:
        return truth
    if own.crs_wkt is None or frame.crs_wkt is None:
        raise BadOption(
            "The references are on another map, and one of the two has no georeference.",
            "Use the same map for both.",
        )
    pose = own.pixel_pose(truth.xy_m, truth.heading_rad or 0)
    bearing_deg = (
        None
        if truth.heading_rad is None
        else own.bearing_deg(np.array([pose.x, pose.y]), pose.theta)
    )
    return Truth.on_globe(frame, *own.to_lon_lat(pose.x, pose.y), bearing_deg)
