"""A ground photo's likely poses with their weights, and the distinct guesses among them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from localization.arrays import Floats
from localization.cameras import Camera, Pinhole
from localization.cores import spread
from localization.deciding import Guess
from localization.frames import angle_of
from localization.ground.tuning import Trust
from localization.options import MAX_TOP_K

MAP_OFFSET_M = 4.0
_TOLERANCE_M, _TOLERANCE_RAD = 5.0, math.radians(10)
_SEEDS = 400
_PLACE_M = 50.0
_UNTRAINED = Trust()


@dataclass(frozen=True)
class ScanFit:
    scores: Floats
    """Log-likelihood of each pose."""
    log_odds: float
    """That the scan was taken in the searched area at all."""


@dataclass(frozen=True)
class Cloud:
    """The poses are in order, the likeliest first."""

    camera: Camera
    """At the origin, heading up."""
    xy_m: Floats
    headings_rad: Floats
    likeness: Floats
    """Log-likelihood, from the features."""
    agreement: Floats
    """Log-likelihood, from the pixels."""
    log_prior: Floats
    share: float
    """Of all the weight in the searched area, what these poses hold."""
    vouched: float
    """The chance, by GPS or a search area alone, that the camera stood in the street or two that
    were searched. 0 for a wider search."""
    learned: Floats | None = None
    """(poses, 2): a trained network's dense score, and the nearness to its proposals."""
    trust: Trust = _UNTRAINED
    scan: ScanFit | None = None
    hint: Floats | None = None
    """Log weights from a shortlist. They may order the poses, but not make one sure."""

    def only(self, kept: np.ndarray) -> "Cloud":
        """The poses at these indices, in that order."""
        own = vars(self).items()
        columns: dict[str, Any] = {k: v[kept] for k, v in own if isinstance(v, np.ndarray)}
        scan = self.scan and replace(self.scan, scores=self.scan.scores[kept])
        return replace(self, scan=scan, **columns)

    @property
    def holds_scan(self) -> float:
        """The chance, by the scan alone, that one of these poses is right."""
        return self.share * float(scipy.special.expit(self.scan.log_odds)) if self.scan else 0

    def weights(self, likeness_power: float, agreement_power: float, prior_power: float) -> Floats:
        trust = self.trust
        learned = 0 if self.learned is None else self.learned @ (trust.dense, trust.proposals)
        logs = (
            likeness_power * trust.likeness * self.likeness
            + agreement_power * trust.agreement * self.agreement
            + prior_power * (self.log_prior + learned + (self.scan.scores if self.scan else 0))
        )
        return np.exp(logs - np.logaddexp.reduce(logs))

    def guesses(self, weights: Floats, on_map: float) -> list[Guess]:
        """`on_map` is the chance that the photo was taken in the searched area at all."""
        # A narrow view is vaguer, and near copies of one guess would crowd out the others.
        wide = 1.8 if isinstance(self.camera.lens, Pinhole) else 1.3
        seeds = np.argsort(-weights)[: _SEEDS if self.vouched else 2 * _SEEDS]

        def kernels_of(some: np.ndarray) -> Floats:
            return np.exp(-2 * self._apart(self.xy_m[some], self.headings_rad[some]) ** 2)

        kernels = np.vstack(spread(kernels_of, np.array_split(seeds, 16)))
        left = weights.astype(float)
        places: list[tuple[Camera, Floats, Floats]] = []
        while len(places) < MAX_TOP_K and left[seeds].any():
            # In the kernels' own precision, or they would all be converted for each place.
            masses = kernels @ (left / left[seeds].max()).clip(1e-20, 1e20).astype(np.float32)
            kernel = kernels[np.argmax(masses * (left[seeds] > 0))] * left
            xy_m = kernel @ self.xy_m / kernel.sum()
            heading_rad = angle_of(
                np.array([np.sin(self.headings_rad), -np.cos(self.headings_rad)]) @ kernel
            )
            apart = self._apart(xy_m[None], np.array([heading_rad]))[0]
            members = left * ((apart < wide) | (kernel == kernel.max()))
            places.append((self.camera.at(xy_m, heading_rad), members, apart))
            left -= members
            if not self.vouched:
                # On a whole map, a second place is worth more than a second pose in the first.
                left[np.linalg.norm(self.xy_m - xy_m, axis=1) < _PLACE_M] = 0
        chances = [on_map * self.share * float(members.sum()) for _, members, _ in places]
        nowhere = max(1 - sum(chances), 1e-9)
        return [
            self._guess(camera, members, apart, weights, math.log(max(chance, 1e-30) / nowhere))
            for (camera, members, apart), chance in zip(places, chances, strict=True)
        ]

    def _apart(self, xy_m: Floats, headings_rad: Floats) -> Floats:
        """From some poses to all, in tolerances, by whichever of place and heading is worse."""
        x_m, y_m = (
            np.subtract.outer(xy_m[:, axis], self.xy_m[:, axis], dtype=np.float32)
            for axis in (0, 1)
        )
        turned = np.abs(np.subtract.outer(headings_rad, self.headings_rad, dtype=np.float32))
        turned = np.minimum(turned, math.tau - turned)
        return np.maximum(np.sqrt(x_m**2 + y_m**2) / _TOLERANCE_M, turned / _TOLERANCE_RAD)

    def _guess(
        self, camera: Camera, members: Floats, apart: Floats, weights: Floats, log_odds: float
    ) -> Guess:
        members = members / members.sum()
        # Poses lie on a grid, so the tolerance has a soft edge.
        precision = float(members @ ((1.25 - apart) / 0.5).clip(0, 1))
        # The doubt takes in all poses that face this way, so that it runs along a plain road.
        offsets_m = self.xy_m - camera.xy_m
        alike = (
            weights
            * (np.cos(self.headings_rad - camera.heading_rad) > 0.9)
            * (np.linalg.norm(offsets_m, axis=1) < 40)
        )
        covariance_m2 = (offsets_m.T * alike) @ offsets_m / alike.sum() + np.eye(2) / 4
        likeness, agreement = float(members @ self.likeness), float(members @ self.agreement)
        evidence = {"likeness": likeness, "agreement": agreement} if self.likeness.any() else {}
        if self.scan:
            evidence["scan"] = float(members @ self.scan.scores)
        if self.learned is not None:
            evidence["learned"] = self.trust.dense * float(members @ self.learned[:, 0])
        return Guess(
            camera,
            math.tanh(max(0, likeness + agreement + evidence.get("scan", 0)) / 20),
            log_odds,
            precision,
            covariance_m2,
            evidence,
            np.column_stack([self.xy_m, members])[members > 0],
        )
