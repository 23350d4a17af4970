"""Places that a photo from the air may show, and the weight of the evidence for each."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from localization.aerial.verification import CHANCE_AGREEMENT, Check
from localization.arrays import Floats
from localization.cameras import Camera
from localization.deciding import Guess
from localization.frames import angle_between
from localization.priors import Prior
from localization.topviews import view_size_m

KEPT = 12
# Even odds, and how fast they grow. Set on right and wrong peaks of real and simulated photos.
EVEN_AGREEMENT, _AGREEMENT_POWER = 11.0, 7.0
EVEN_PROMINENCE, _PROMINENCE_POWER, _TOP_PROMINENCE = 1.55, 14.0, 2.3
_GUESSED_LOG_ODDS = -1.5
_CONVINCING_LOG_ODDS = 3.0
_MAP_OFFSET_M = 15.0
_TOLERANCE_M, _TOLERANCE_HEIGHTS = 5.0, 0.2


@dataclass(frozen=True)
class Place:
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
            _AGREEMENT_POWER * math.log(agreement / EVEN_AGREEMENT)
            + _PROMINENCE_POWER * math.log(min(self.prominence, _TOP_PROMINENCE) / EVEN_PROMINENCE)
            + _GUESSED_LOG_ODDS * self.guessed
        )

    @property
    def agrees(self) -> bool:
        return self.check.agreement >= EVEN_AGREEMENT

    def guess(self, log_odds: float) -> Guess:
        camera, error_m = self.check.camera, max(self.check.error_m, 1e-6)
        tolerance_m = max(_TOLERANCE_M, _TOLERANCE_HEIGHTS * camera.height_m)
        return Guess(
            camera,
            max(0, 1 - 1 / self.prominence),
            log_odds,
            math.erf(tolerance_m / (math.sqrt(2) * error_m)),
            error_m**2 * np.eye(2) if math.isfinite(error_m) else None,
            {"agreement": self.check.agreement, "prominence": self.prominence},
        )

    @cached_property
    def _middle(self) -> tuple[Floats, Floats, float]:
        """Of the view: on the ground, in the picture, and the view's size."""
        camera = self.check.camera
        centre_m = camera.footprint().mean(axis=0)
        return centre_m, camera.uv_of(centre_m), view_size_m(camera)

    def repeats(self, better: "Place") -> bool:
        """Refined places that differ at all are rivals; unrefined ones are only roughly known."""
        camera = self.check.camera
        if angle_between(camera.heading_rad, better.check.camera.heading_rad) > math.radians(25):
            return False
        centre_m, uv, size_m = better._middle
        share = 0.05 if self.agrees else 0.25
        return math.dist(camera.ground_of(uv), centre_m) < share * size_m


def distinct(best_first: Iterable[Place]) -> list[Place]:
    kept: list[Place] = []
    for place in best_first:
        if len(kept) < KEPT and not any(map(place.repeats, kept)):
            kept.append(place)
    return kept


def slack_m(camera: Camera) -> float:
    """How far a right match may lie from a right GPS position."""
    return math.hypot(_MAP_OFFSET_M, 0.1 * camera.height_m)


def weigh(found: list[Place], prior: Prior) -> list[Guess]:
    allowed = (place for place in found if prior.allows(place.check.camera.xy_m))
    places = distinct(sorted(allowed, key=lambda place: -place.log_odds))
    evidence = np.array([place.log_odds for place in places])
    tags = np.array([_log_prior(prior, place.check.camera) for place in places])
    # Between places that each convince, a little more evidence says little: they are twins.
    shares = evidence - 0.7 * (evidence - _CONVINCING_LOG_ODDS).clip(0) + tags
    log_odds = shares - np.logaddexp.reduce(shares) + np.logaddexp.reduce(evidence + tags)
    return [place.guess(odds) for place, odds in zip(places, log_odds.tolist(), strict=True)]


def _log_prior(prior: Prior, camera: Camera) -> float:
    position = prior.log_position(camera.xy_m, slack_m(camera))
    return float(position + prior.log_heading(np.array(camera.heading_rad)))
