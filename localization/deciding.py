"""Turns rival guesses into ranked candidates, and says whether to stand behind the first."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from localization.arrays import Floats
from localization.cameras import Camera

LOCATED_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Guess:
    camera: Camera
    score: float
    """Likeness of the features, 0 to 1."""
    log_odds: float
    """Of this place, against a photo that matches no place at all."""
    precision: float
    """The chance that the pose is within tolerance, if this is the place."""
    covariance_m2: Floats | None
    """2×2, of the position."""
    evidence: dict[str, Any]
    spread: Floats | None = None
    """(poses, 3): x and y in metres, and the share of this place's chance that each holds."""
    references: tuple[str, ...] = ()
    """The ids of those that it leans on."""


@dataclass(frozen=True)
class Ranked:
    guess: Guess
    confidence_place: float

    @property
    def confidence_pose(self) -> float:
        return self.confidence_place * self.guess.precision


def rank(guesses: list[Guess]) -> list[Ranked]:
    """Guesses must be distinct places. Look-alikes share the confidence, so neither is located."""
    total = np.logaddexp.reduce([0.0, *(guess.log_odds for guess in guesses)])
    ordered = sorted(guesses, key=lambda guess: -guess.log_odds)
    return [Ranked(guess, math.exp(guess.log_odds - total)) for guess in ordered]


def is_located(ranked: list[Ranked]) -> bool:
    return bool(ranked) and ranked[0].confidence_pose >= LOCATED_CONFIDENCE
