"""A trunk of random weights that is small enough to train on in seconds, and photos for it."""

import numpy as np
import torch
from safetensors.torch import save_file

from inference.trunk import Trunk
from localization.folders import sha256_of
from localization.ground.heads import Head
from localization.simulator.options import SiteOptions

WIDTH, DEPTH = 128, 2
# Panoramas are level, so they need no probe for their horizon.
SITE = SiteOptions(
    5, "town", 168, 150, ("panorama",), seasons=("summer",), weathers=("overcast",), detail=0.375
)


def write_model(folder):
    torch.manual_seed(0)
    folder.mkdir(exist_ok=True)
    save_file(Trunk(WIDTH, DEPTH, 4).state_dict(), folder / "model.safetensors")

    def constant(*values, inputs=WIDTH):
        return np.vstack([np.zeros((inputs, len(values))), values])

    probes = constant(0), constant(1, 0, 2.5), constant(0, 0.4), constant(0.8)
    pairings = constant(0, inputs=2 * WIDTH), constant(0), constant(0), constant(0)
    key = sha256_of(folder / "model.safetensors")[:16]
    Head(key, *probes, *pairings).save(folder / "head.safetensors")
    return folder
