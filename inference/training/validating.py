"""Searches for held-out photos as serving does, and finds how far each trained part helps."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits
from torch import Tensor

from inference.ciper.serving import TrainedNetwork
from inference.runtimes import Runtime
from inference.training import labels
from inference.training.batches import encode_window
from inference.training.caching import Sample
from inference.training.examples import Example
from inference.training.objective import Objective
from inference.training.windows import groups_of
from localization.cameras import Pinhole
from localization.errors import BadPhoto, MapTooCoarse, NoFeatures
from localization.evaluation.cases import Miss, Tolerance
from localization.field import Fields
from localization.ground.clouds import Cloud
from localization.ground.heads import Head
from localization.ground.judging import weights_alone
from localization.ground.learned import TILE_M, LearnedField, look_at
from localization.ground.search import LARGE_TILES, search_ground
from localization.ground.tuning import Trust, Tuning
from localization.ground.views import GroundView
from localization.levels import Levels
from localization.photos import read_photo
from localization.query import Query
from localization.stores import Store
from localization.tiles import Progress, Tile

_ON_TRIAL = Trust(0.7, 1, 0.5, 1e-3)
_BOUNDS = ((0, 1.5), (0, 1.5), (0, 1.2), (0, 3))
# In units of log-likelihood: what a part must gain over all the photos, or it does not count.
LEAST_GAIN = 2.0
_WRONG_LABEL = 1e-3
_LEAST_RETRIEVED, _KEPT_SHARE = 50, 0.98


@dataclass(frozen=True)
class Trial:
    example: Example
    cloud: Cloud

    @property
    def kind(self) -> str:
        return "perspective" if isinstance(self.cloud.camera.lens, Pinhole) else "panorama"

    def is_right(self, trust: Trust) -> bool:
        cloud = replace(self.cloud, trust=trust)
        best = weights_alone(cloud).argmax()
        return Miss.of(cloud.xy_m[best], cloud.headings_rad[best], self.example.truth).within(
            Tolerance()
        )

    def log_likelihood(self, trust: Trust) -> float:
        cloud, example = replace(self.cloud, trust=trust), self.example
        fits = labels.log_position(example, cloud.xy_m) + labels.log_heading(
            example, cloud.headings_rad
        )
        return math.log(weights_alone(cloud) @ np.exp(fits) + _WRONG_LABEL)


def on_trial(tuning: Tuning) -> Tuning:
    """No photo is too strange, every cue is worked out, and the poses that any likes are kept."""
    scenes = replace(tuning.scenes, radii=tuning.scenes.radii + 2)
    return replace(tuning, scenes=scenes, perspective=_ON_TRIAL, panorama=_ON_TRIAL)


def try_out(
    examples: Sequence[Example],
    runtime: Runtime,
    head: Head,
    network: TrainedNetwork,
    progress: Progress,
) -> Iterator[Trial]:
    rng, done = np.random.default_rng(0), 0
    for overhead, own in groupby(examples, lambda example: example.overhead):
        with overhead.open() as opened, threadpool_limits(1, "blas"):
            fields = Fields(Levels(opened), runtime, Store())
            learned = LearnedField(fields.levels, network, fields.store)
            for example in own:
                progress("Validating", done, len(examples))
                done += 1
                with suppress(BadPhoto, NoFeatures, MapTooCoarse):
                    options = replace(example.options, ignore_priors=example.hides_prior)
                    query = Query.of(
                        read_photo(example.photo), opened.frame, options
                    ).around_horizon()
                    sighting, tokens, reading = look_at(runtime, head, learned, query)
                    view = GroundView.of(runtime, head, sighting, tokens)
                    prior = query.prior.or_made_up(example.truth.xy_m, rng)
                    if reading and (cloud := search_ground(fields, head, view, prior, reading)):
                        yield Trial(example, cloud)
    progress("Validating", len(examples), len(examples))


def fit_trust(trials: Sequence[Trial]) -> Trust:
    """The weights under which the labels are likeliest, which also keeps confidence honest."""

    def fit(free: int) -> tuple[float, Trust]:
        def cost(values: np.ndarray) -> float:
            pull = np.square(values - astuple(Trust())[:free]).sum() / 2
            return pull - sum(trial.log_likelihood(Trust(*values)) for trial in trials)

        best = minimize(cost, astuple(_ON_TRIAL)[:free], bounds=_BOUNDS[:free], tol=1e-4)
        return best.fun, Trust(*np.round(best.x, 3).tolist())

    if not trials:
        return Trust()
    (plain, _), (dense, with_dense), (both, with_both) = map(fit, (2, 3, 4))
    if both < min(plain, dense) - LEAST_GAIN:
        return _with_usual(with_both, trials)
    return _with_usual(with_dense, trials) if dense < plain - LEAST_GAIN else Trust()


def _with_usual(trust: Trust, trials: Sequence[Trial]) -> Trust:
    scores = [
        each.cloud.learned[0, 0]
        for each in trials
        if each.cloud.learned is not None and each.is_right(trust)
    ]
    return replace(trust, usual=round(max(0, trust.dense * float(np.median(scores or [0]))), 3))


@torch.no_grad()
def retrieval_ranks(objective: Objective, samples: Sequence[Sample]) -> list[tuple[int, int]]:
    """For each photo, its own tile's rank from 1, and among how many of the same map's.

    Across maps, a head that knows only the look of each site would seem to retrieve well.
    """
    objective.eval()
    maps: dict[Path, dict[Tile, Tensor]] = defaultdict(dict)
    for group in groups_of(samples):
        descriptors = encode_window(objective.network, group, None).descriptors
        maps[group.samples[0].map_folder].update(
            zip(group.window.tiles(1), descriptors, strict=True)
        )
    ranks = []
    for sample in samples:
        tiles, (column, row) = maps[sample.map_folder], sample.example.truth.xy_m // TILE_M
        photo = objective.encode([sample], None).descriptors[0]
        cosines = torch.stack(list(tiles.values())) @ photo
        own = cosines[list(tiles).index((int(column), int(row)))]
        ranks.append((int((cosines >= own).sum()), len(tiles)))
    return ranks


def fit_shortlist(ranks: list[tuple[int, int]]) -> float:
    """1 unless at most half of a large map's tiles hold nearly every photo's own, with room."""
    shares = [rank / tiles for rank, tiles in ranks if tiles >= LARGE_TILES]
    if len(shares) < _LEAST_RETRIEVED:
        return 1.0
    share = 1.25 * float(np.quantile(shares, _KEPT_SHARE, method="higher"))
    return round(share, 3) if share <= 0.5 else 1.0
