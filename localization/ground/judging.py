"""Calibrated guesses from one cloud of poses or a chain of them, with the evidence for each.

The constants were set on simulated sites that the benchmark does not use, with photos on the wrong
map as negatives, and checked on real ones.
"""

import math
from dataclasses import replace

import numpy as np
import scipy

from localization.arrays import Floats
from localization.cameras import Pinhole
from localization.deciding import Guess, is_located, rank
from localization.ground.chains import fuse, passed_on
from localization.ground.clouds import Cloud
from localization.ground.polishing import polish
from localization.images import resize
from localization.levels import Levels
from localization.odometry import Sighting, Step
from localization.rendering import expected_view, ssim

# Powers of the likeness, the agreement and the prior. Neighbours in a walk share their scenery
# and their GPS error, so there each counts for less.
_ALONE, _CHAINED = np.array([1.3, 1.3, 1]), np.array([0.55, 0.75, 0.45])
_USUAL_PANORAMA_SCORE, _USUAL_PHOTO_SCORE = 25.0, 12.5
# A whole map has look-alikes that these cues cannot tell apart.
_WITHOUT_GPS, _HINTED = 0.7, 0.9
# How far a photo may move the odds that its scan was taken on this map.
_PHOTO_SAY = (-1.5, 3.0)
_WELL_VOUCHED = 0.3
_EVEN_FIT, _FIT_LINKS = -5.0, 3
_EVEN_PANORAMA_FIT, _FIT_FOR_STRENGTH = -3.5, 3.0
_RENDERED, _RENDERING_PIXELS = 3, 6000


def decide(levels: Levels, sighting: Sighting | None, cloud: Cloud) -> list[Guess]:
    return _finished(levels, sighting, cloud, guesses_alone(cloud))


def guesses_alone(cloud: Cloud) -> list[Guess]:
    return _guesses(cloud, weights_alone(cloud), _on_map(cloud, _match(cloud)))


def _guesses(cloud: Cloud, weights: Floats, on_map: float) -> list[Guess]:
    """A shortlist has its say only where the evidence leaves doubt, and does not remove it."""
    guesses = cloud.guesses(weights, on_map)
    if cloud.hint is None or is_located(rank(guesses)):
        return guesses
    hinted = weights * np.exp(cloud.hint)
    return cloud.guesses(hinted / hinted.sum(), min(on_map, _HINTED))


def weights_alone(cloud: Cloud) -> Floats:
    return cloud.weights(*_powers(_ALONE, _strength(cloud)))


def decide_together(
    levels: Levels, members: list[tuple[Sighting | None, Cloud]], steps: list[Step]
) -> list[list[Guess]]:
    clouds = [cloud for _, cloud in members]
    strength = float(np.mean(list(map(_strength, clouds))))
    fused, fits = fuse(
        clouds, [cloud.weights(*_powers(_CHAINED, strength)) for cloud in clouds], steps
    )
    match, on_map = float(np.mean(list(map(_match, clouds)))), []
    for index, cloud in enumerate(clouds):
        # On the right map, each photo's own best poses lie a step apart.
        fit = float(np.log(fits[max(0, index - _FIT_LINKS) : index + _FIT_LINKS]).mean())
        lead = fit - _even_fit(cloud, strength)
        on_map.append(_on_map(cloud, match) * (0.6 + 0.4 * scipy.special.expit(2 * lead)))
    if all(cloud.scan for cloud in clouds):
        on_map = passed_on(on_map, fits)
    return [
        _finished(levels, sighting, cloud, _guesses(cloud, weights, chance))
        for (sighting, cloud), weights, chance in zip(members, fused, on_map, strict=True)
    ]


def _even_fit(cloud: Cloud, strength: float) -> float:
    """Panoramas follow any road that runs their way, so a middling match needs closer steps."""
    if isinstance(cloud.camera.lens, Pinhole) or cloud.scan or cloud.learned is not None:
        return _EVEN_FIT
    return max(_EVEN_FIT, _EVEN_PANORAMA_FIT - _FIT_FOR_STRENGTH * max(0, strength - 1))


def _strength(cloud: Cloud) -> float:
    """The best pose's score, as a share of that of a usual right match."""
    usual = _USUAL_PHOTO_SCORE if isinstance(cloud.camera.lens, Pinhole) else _USUAL_PANORAMA_SCORE
    return float(cloud.likeness[0] + cloud.agreement[0]) / usual


def _match(cloud: Cloud) -> float:
    """A trained network picks one pose on the wrong map too, but scores it lower."""
    trust = cloud.trust
    if cloud.learned is None or not trust.usual:
        return _strength(cloud)
    return min(_strength(cloud), trust.dense * float(cloud.learned[0, 0]) / trust.usual)


def _powers(powers: np.ndarray, strength: float) -> list[float]:
    """A scene of strong contrasts scores high in all its poses, right or wrong."""
    damping = max(1, strength) ** -0.5
    return (powers * (damping, damping, 1)).tolist()


def _on_map(cloud: Cloud, match: float) -> float:
    log_odds = 9 * (match - 0.35)
    if cloud.scan:
        say = np.clip(log_odds, *_PHOTO_SAY) if cloud.likeness.any() else 0
        return float(scipy.special.expit(cloud.scan.log_odds + say))
    if not cloud.vouched:
        return float(scipy.special.expit(log_odds)) * _WITHOUT_GPS
    # A tag beside the map leaves a sliver to search, in which some pose always looks sure.
    return float(
        scipy.special.expit(log_odds + 2 * math.log(min(1, cloud.vouched / _WELL_VOUCHED)))
    )


def _finished(
    levels: Levels, sighting: Sighting | None, cloud: Cloud, guesses: list[Guess]
) -> list[Guess]:
    """The best is polished. SSIM is for people to read: it does not tell right from wrong."""
    if sighting is None or not cloud.likeness.any():
        return guesses
    rows, columns = sighting.picture.rgb.shape[:2]
    width = round((_RENDERING_PIXELS * columns / rows) ** 0.5)
    height = max(1, _RENDERING_PIXELS // width)
    photo = resize(sighting.picture.at_most(4 * width), width, height)
    guesses = sorted(guesses, key=lambda guess: -guess.log_odds)
    # The untrained cues often start it too far off, and it then costs more hits than it wins.
    if guesses and cloud.learned is not None and not cloud.scan:
        guesses[0] = replace(guesses[0], camera=polish(levels, sighting, guesses[0].camera))
    for index, guess in enumerate(guesses[:_RENDERED]):
        similarity = ssim(photo, expected_view(levels, guess.camera, width, height))
        guesses[index] = replace(guess, evidence=guess.evidence | {"ssim": similarity})
    return guesses
