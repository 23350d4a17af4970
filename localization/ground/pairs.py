"""Pairs a posed photo's features with the map's under them, which is what a head is fitted on."""

from dataclasses import dataclass, replace

import numpy as np

from localization.arrays import Floats
from localization.field import Field
from localization.frames import turn
from localization.ground.heads import Head, fit_pairing, moments
from localization.ground.views import REACH_M, GroundView, Spread, sample_wide
from localization.levels import Box
from localization.topviews import sample


@dataclass(frozen=True)
class Pairs:
    ground: Floats
    things: Floats

    @classmethod
    def of(cls, field: Field, view: GroundView, xy_m: Floats, heading_rad: float) -> "Pairs":
        box = Box.around(np.array([xy_m - REACH_M, xy_m + REACH_M]) / field.cell_m).grow(2)
        overhead = field.read(box, field.whole)

        def paired(spread: Spread, centred: bool) -> Floats:
            # One point of no weight, since a view may have no upright things.
            points_m = np.vstack([spread.points_m, (0, 0)]) @ turn(heading_rad).T + xy_m
            uv = (points_m / field.cell_m - (box.x0, box.y0)) / (box.width, box.height)
            under = sample_wide(overhead.features, uv)[:-1]
            weights = spread.weights * (
                sample(overhead.valid.astype(np.float32), uv[None])[0, :-1] > 0.99
            )
            if centred:
                under = under - weights @ under / max(float(weights.sum()), 1e-9)
            return moments(spread.features, under, weights)

        return cls(paired(view.ground, centred=True), paired(view.things, centred=False))

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(self.ground + other.ground, self.things + other.things)

    def fitted(self, head: Head) -> Head:
        width = len(head.solids) - 1
        ground, ground_map = fit_pairing(self.ground, width)
        things, things_map = fit_pairing(self.things, width)
        return replace(
            head, ground=ground, ground_map=ground_map, things=things, things_map=things_map
        )
