"""The kinds of scene that a trained network knows, and the weights that it has for each."""

from dataclasses import dataclass

import numpy as np

from localization.arrays import Floats
from localization.encoding import unit

ADAPTER_WIDTH = 96
# The network's say fades out between one radius from a prototype and this many.
_STRANGE_RADII = 1.4


@dataclass(frozen=True, eq=False)
class Scenes:
    metric: Floats
    """(width,): scales a photo's gist before it is compared."""
    prototypes: Floats
    """(scenes, width)"""
    radii: Floats
    """The cosine distance within which each scene's photos lie."""
    adapters: Floats
    """(scenes, ADAPTER_WIDTH): a gain and a shift inside the dense head."""
    weights: Floats
    """From 0 to 1: how far the network was seen to help in each."""

    def distances(self, gists: Floats) -> Floats:
        return 1 - unit(gists * self.metric) @ self.prototypes.T

    def adding(self, prototype: Floats, radius: float, adapter: Floats, weight: float) -> "Scenes":
        own = (self.prototypes, self.radii, self.adapters, self.weights)
        pairs = zip(own, (prototype, radius, adapter, weight), strict=True)
        return Scenes(self.metric, *(np.concatenate([old, np.array([new])]) for old, new in pairs))

    def choose(self, gist: Floats) -> tuple[int, float]:
        """The photo's scene, and how much the network should count there.

        On a scene unlike any that it was trained on, a network is as sure as ever, and wrong.
        """
        distances = self.distances(gist)
        inside = ((_STRANGE_RADII - distances / self.radii) / (_STRANGE_RADII - 1)).clip(0, 1)
        scene = int(np.argmin(np.where(inside == inside.max(), distances, np.inf)))
        return scene, float(inside[scene] * self.weights[scene])
