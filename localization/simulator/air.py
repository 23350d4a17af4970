"""The light, haze and sky of each kind of weather. Colours are (3, rays)."""

from dataclasses import dataclass

import numpy as np

from localization.arrays import Floats
from localization.simulator.textures import mottle


def rgb(*values: float) -> Floats:
    return np.array(values, np.float32)[:, None]


_NO_SUN = rgb(0, 0, 0)


@dataclass(frozen=True)
class Air:
    ambient: Floats
    horizon: Floats
    zenith: Floats
    visibility_m: float
    sun: Floats

    def hazed(self, colours: Floats, distance_m: Floats, height_m: Floats) -> Floats:
        # Haze lies low, so a view from above passes through less of it.
        clear = np.exp(distance_m / (1 + height_m / 60) / -self.visibility_m)
        return self.horizon + (colours - self.horizon) * clear

    def sky(self, rays: Floats, sun: Floats, openness: float, drift: float) -> Floats:
        up = np.abs(rays[2])
        colours = self.horizon + (self.zenith - self.horizon) * np.sqrt(up)
        u, v = 0.16 * rays[:2] / (up + 0.12)
        _, _, shade, cloud = mottle().sample(u + drift, v, 0.0003 / (up + 0.05))
        if not self.sun.any():
            return colours * (1 + (cloud - 0.5) * up * min(0.6, self.visibility_m / 1000))
        cover = ((cloud - openness) * 7).clip(0, 1) * (5 * up).clip(0, 1)
        glare = np.exp(60 * (sun @ rays - 1))
        return colours + (1.08 - 0.3 * shade - colours) * cover + 0.6 * glare


AIRS = {
    "clear": Air(
        rgb(0.33, 0.38, 0.47),
        rgb(0.8, 0.86, 0.93),
        rgb(0.33, 0.52, 0.84),
        2500,
        rgb(1.12, 1.03, 0.86),
    ),
    "overcast": Air(
        rgb(1, 1.02, 1.06), rgb(0.88, 0.89, 0.91), rgb(0.74, 0.77, 0.81), 1500, _NO_SUN
    ),
    "fog": Air(rgb(0.9, 0.92, 0.95), rgb(0.8, 0.81, 0.83), rgb(0.82, 0.83, 0.85), 110, _NO_SUN),
    "rain": Air(rgb(0.72, 0.76, 0.82), rgb(0.7, 0.72, 0.75), rgb(0.52, 0.55, 0.6), 450, _NO_SUN),
    "night": Air(
        rgb(0.03, 0.036, 0.056), rgb(0.13, 0.12, 0.14), rgb(0.03, 0.04, 0.08), 1500, _NO_SUN
    ),
}
