"""A trunk of random weights that is small enough to train on in seconds, and photos for it."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from inference.training import finishing
from inference.trunk import Trunk
from localization.folders import sha256_of
from localization.ground.heads import Head
from localization.ground.tuning import TUNING_FILE, Tuning
from localization.simulator.options import SiteOptions
from tests.crossfix.running import run

WIDTH, DEPTH = 128, 2
# Panoramas need no probe for their horizon, and snow defeats the untrained colour cue.
SITE = SiteOptions(
    5, "town", 168, 72, ("panorama",), seasons=("winter",), weathers=("overcast",), detail=0.375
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


def train(site, model, cache, out):
    config = out.with_name("run.toml")
    config.write_text("steps = 9\nrounds = 1\nbatch = 6\nlearning_rate = 6e-3\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSFIX_RUNTIME", "torch")
        patch.setattr(finishing, "_MOST_TRIED", 16)
        options = ["--model", model, "--cache", cache, "--config", config, "--steps", 50]
        run("train", site, "--out", out, *options)
    return out


def retuned(model, folder, **changes):
    shutil.copytree(model, folder)
    replace(Tuning.load(model / TUNING_FILE), **changes).save(folder / TUNING_FILE)
    return folder
