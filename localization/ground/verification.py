"""Renders the view expected at each leading guess, and compares it with the photo."""

from dataclasses import replace

import numpy as np

from localization.deciding import Guess
from localization.ground.chains import fuse
from localization.ground.clouds import Cloud
from localization.ground.overlay import local_contrast
from localization.images import Patch, resize
from localization.levels import Box, Levels
from localization.odometry import Sighting, Step
from localization.rendering import expected_view, ssim
from localization.topviews import sample

CHECKED = 5
_PIXELS = 10_000
_RENDERING = 0.0


def decide(levels: Levels, sighting: Sighting, cloud: Cloud) -> list[Guess]:
    return _verified(levels, sighting, cloud.guesses(cloud.weights(), 0.9))


def decide_together(
    levels: Levels, members: list[tuple[Sighting, Cloud]], steps: list[Step]
) -> list[list[Guess]]:
    fused, fits = fuse([cloud for _, cloud in members], steps)
    return [
        _verified(levels, s, c.guesses(w, 0.9)) for (s, c), w in zip(members, fused, strict=True)
    ]


def _verified(levels: Levels, sighting: Sighting, guesses: list[Guess]) -> list[Guess]:
    """The leaders share out their own weight anew, by how well their renderings correlate."""
    rows, columns = sighting.picture.rgb.shape[:2]
    width = round((_PIXELS * columns / rows) ** 0.5)
    height = max(1, _PIXELS // width)
    photo = resize(sighting.picture.at_most(4 * width), width, height)
    ground = sample(sighting.ground_share, Box(0, 0, width, height).centres() / (width, height))
    ordered = sorted(guesses, key=lambda guess: -guess.log_odds)
    leaders = []
    for guess in ordered[:CHECKED]:
        expected = expected_view(levels, guess.camera, width, height)
        seen, wanted = (local_contrast(Patch(rgb, expected.valid)) for rgb in (photo, expected.rgb))
        weights = ground * expected.valid
        correlation = float(((seen * wanted).mean(axis=2) * weights).sum() / (weights.sum() + 100))
        scores = {"correlation": correlation, "ssim": ssim(photo, expected)}
        leaders.append(replace(guess, evidence=guess.evidence | scores))
    before = np.array([guess.log_odds for guess in leaders])
    after = before + _RENDERING * np.array([guess.evidence["correlation"] for guess in leaders])
    after += np.logaddexp.reduce(before) - np.logaddexp.reduce(after)
    return [
        replace(guess, log_odds=odds) for guess, odds in zip(leaders, after.tolist(), strict=True)
    ] + ordered[CHECKED:]
