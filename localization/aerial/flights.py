"""Places a photo from the air by its overlap with a located one, and checks such pairs."""

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from localization.aerial.fitting import belief_about, fit_camera
from localization.aerial.places import Place, slack_m
from localization.aerial.verification import Check, verify
from localization.arrays import Floats
from localization.cameras import Camera
from localization.deciding import Guess
from localization.levels import Levels
from localization.query import Query
from localization.topviews import Picture, view_size_m
from localization.twoviews import Details

_DETAILS_PX = 1000
_LEAST_MATCHES = 30
# Of the view's size: how far roofs and trees stray from the ground's own fit.
_STRAY_SHARE = 0.01
_CONTRARY_RAD, _CONTRARY_SHARE = math.radians(8), 0.15
CARRIED_LOG_ODDS, _BORNE_OUT, _USUAL_GPS_LOSS = 6.0, 2.0, 2.0


def contradict(first: Query, one: Camera, second: Query, other: Camera) -> bool:
    """Whether two poses put the ground that both photos show in different places."""
    if (shared := _shared_ground(first, one, second)) is None:
        return False
    uv, ground_m = shared
    here, there = (each @ (1, 1j) for each in (ground_m, other.ground_of(uv, other.reach_m)))
    turned_rad = abs(np.angle(np.polyfit(here, there, 1)[0]))
    apart_m = np.median(np.abs(here - there))
    return bool(turned_rad > _CONTRARY_RAD or apart_m > _CONTRARY_SHARE * view_size_m(one))


@lru_cache(4)
def _details(picture: Picture) -> Details:
    return Details.of(picture.at_most(_DETAILS_PX))


def _shared_ground(firm: Query, camera: Camera, query: Query) -> tuple[Floats, Floats] | None:
    """Points of the second photo, and where the first one's camera puts them on the ground."""
    firm_uv, uv = _details(firm.picture).match(_details(query.picture))
    if len(uv) < _LEAST_MATCHES:
        return None
    ground_m = camera.ground_of(firm_uv, camera.reach_m)
    _, mask = cv2.findHomography(
        uv, ground_m - camera.xy_m, cv2.USAC_ACCURATE, _STRAY_SHARE * view_size_m(camera)
    )
    if mask is None or mask.sum() < _LEAST_MATCHES:
        return None
    return uv[mask.ravel() > 0], ground_m[mask.ravel() > 0]


def carry(
    levels: Levels, firm: Query, anchor: Guess, query: Query, own: list[Guess]
) -> list[Guess]:
    """The photo's guesses with the carried one first, or none where the two do not overlap."""
    shared = _shared_ground(firm, anchor.camera, query)
    if shared is None or anchor.covariance_m2 is None:
        return []
    (uv, ground_m), camera, size_m = shared, anchor.camera, view_size_m(anchor.camera)
    lens = query.lens if query.focal_known else camera.lens
    start = Camera(
        lens, camera.height_m, camera.tilt_rad if query.tilt_rad is None else query.tilt_rad
    )
    flat, mapped = (points @ (1, 1j) for points in (start.ground_of(uv, start.reach_m), ground_m))
    spin, shift = np.polyfit(flat, mapped, 1)
    start = replace(start, height_m=start.height_m * abs(spin)).at(
        np.array([shift.real, shift.imag]), np.angle(spin) % math.tau
    )
    belief = belief_about(query, start)
    # Matches share their errors, so many of them count for no more than a few.
    fit = fit_camera(
        start, belief, uv, ground_m, _STRAY_SHARE * size_m * math.sqrt(len(uv) / _LEAST_MATCHES)
    )
    carried = Place(
        Check(fit.camera, 0, math.hypot(fit.error_m, math.sqrt(anchor.covariance_m2[0, 0]))),
        1,
        False,
    )
    checked = Place(verify(levels, query.picture, fit.camera, belief), 1, False)
    # Where the map bears it out, errors stop adding up along the flight.
    place = checked if checked.agrees and checked.repeats(carried) else carried
    camera, prior = place.check.camera, query.prior
    if not prior.allows(camera.xy_m):
        return []
    # A usual GPS error must not wear the odds down from one photo to the next.
    against = min(0, _USUAL_GPS_LOSS + float(prior.log_position(camera.xy_m, slack_m(camera))))
    log_odds = min(anchor.log_odds + _BORNE_OUT * (place is checked), CARRIED_LOG_ODDS) + against
    guess = place.guess(log_odds)
    rivals = [each for each in own if not Place(Check(each.camera), 1, False).repeats(place)]
    score = max(
        (each.score for each in own if all(each is not rival for rival in rivals)), default=0
    )
    evidence = {"agreement": checked.check.agreement, "matches": len(uv)}
    return [
        replace(guess, score=score, evidence=evidence, references=anchor.references),
        *rivals,
    ]
