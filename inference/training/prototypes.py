"""Finds the kinds of scene among the training photos."""

import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from scipy.cluster.vq import kmeans2
from torch.nn import functional

from inference.training.caching import Sample
from localization.arrays import Floats
from localization.encoding import unit
from localization.ground.scenes import ADAPTER_WIDTH, Scenes

SHOTS = 5
_WAYS, _EPISODES, _SHARPNESS = 8, 100, 30
_PHOTOS_A_SCENE = 40
_LEAST_RADIUS = 0.03


def find_scenes(samples: Sequence[Sample], most: int, rng: Generator) -> Scenes:
    gists = np.array([sample.gist for sample in samples])
    metric = _metric(samples, gists, rng)
    points = unit(gists * metric)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of empty clusters, which are dropped.
        count = max(1, min(most, len(points) // _PHOTOS_A_SCENE))
        members = kmeans2(points, count, 20, minit="points", seed=rng)[1]
    prototypes, radii = zip(
        *(spread_of(points[members == at]) for at in np.unique(members)), strict=True
    )
    adapters = np.zeros((len(radii), ADAPTER_WIDTH))
    return Scenes(metric, np.array(prototypes), np.array(radii), adapters, np.ones(len(radii)))


def spread_of(points: Floats) -> tuple[Floats, float]:
    """The prototype, and the radius that would hold nearly every further photo of the scene."""
    total = points.sum(axis=0)
    # Each is measured against the prototype of the others.
    distances = 1 - (points * unit(total - points)).sum(axis=1)
    radius = distances.mean() + (2.5 + 5 / len(points)) * distances.std() if len(points) > 1 else 0
    return unit(total), max(float(radius), _LEAST_RADIUS)


def _metric(samples: Sequence[Sample], gists: Floats, rng: Generator) -> Floats:
    """From episodes in which five photos stand for each scene, and a sixth must find its own."""
    outings = defaultdict(list)
    for index, sample in enumerate(samples):
        example = sample.example
        outings[example.overhead, example.season, example.truth.labels.get("weather")].append(index)
    scenes = [members for members in outings.values() if len(members) > SHOTS]
    logs = torch.zeros(gists.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([logs], 0.01)
    for _ in range(_EPISODES * (len(scenes) > 1)):
        ways = rng.permutation(len(scenes))[:_WAYS]
        drawn = np.array([rng.choice(scenes[way], SHOTS + 1, replace=False) for way in ways])
        points = functional.normalize(torch.from_numpy(gists[drawn]) * logs.exp(), dim=2)
        prototypes = functional.normalize(points[:, :SHOTS].mean(dim=1), dim=1)
        loss = functional.cross_entropy(
            _SHARPNESS * points[:, SHOTS] @ prototypes.T, torch.arange(len(ways))
        )
        optimiser.zero_grad()
        # Held near the identity, or it would drop the axes on which a strange scene differs.
        (loss + 3 * logs.square().mean()).backward()
        optimiser.step()
    return logs.detach().exp().numpy()
