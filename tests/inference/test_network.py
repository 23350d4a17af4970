"""Each of CIPER's parts, by its effect."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from inference.ciper.heads import RetrievalHead
from inference.ciper.network import Ciper, Shape
from inference.training import labels, losses
from inference.training.examples import Example
from inference.training.scoring import HEADINGS_RAD, score
from inference.training.validating import fit_shortlist
from inference.trunk import Trunk
from localization.encoding import Tokens
from localization.ground.fans import BEARINGS, RINGS, points_m
from localization.ground.learned import near_proposals
from localization.ground.scenes import Scenes
from localization.ground.views import STEP_M
from localization.priors import PRIOR_WIDTH
from localization.truth import Truth
from localization.volumes import Lifted, correlate
from tests.making import noise


@pytest.mark.parametrize("width", [384, 768, 1024])
def test_the_added_parts_start_as_the_identity_at_every_size(width):
    torch.manual_seed(0)
    trunk, rgb = Trunk(width, 2, 4).eval(), torch.from_numpy(noise(56, 42)[None])
    network = Ciper(trunk, Shape(1, local_streams=True, pose_attention=True)).eval()
    with torch.no_grad():
        tokens, early = trunk.tapped(rgb, 1)
        grid, *_ = network._read(0, rgb, early, torch.ones(1, PRIOR_WIDTH))
        torch.testing.assert_close(trunk.norm(grid).flatten(1, 2), tokens[:, 1:])
        torch.testing.assert_close(tokens, trunk(rgb))


def test_a_prior_steers_attention_and_no_prior_leaves_it_plain():
    torch.manual_seed(0)
    trunk, tokens = Trunk(64, 2, 4), torch.randn(1, 9, 64)
    network, priors = Ciper(trunk, Shape(0, False, True)), torch.randn(12, PRIOR_WIDTH)
    network.attention.start_from(priors, torch.randn(12, 64))
    with torch.no_grad():
        network.attention.strengths += 0.5
        plain, none, one, other = (
            network._tuned(tokens, prior)
            for prior in (None, torch.zeros(1, PRIOR_WIDTH), priors[:1], priors[1:2])
        )
    assert torch.equal(plain, none)
    assert min((one - plain).abs().max(), (one - other).abs().max()) > 0.01


def test_a_descriptor_is_centred_and_needs_no_batch():
    torch.manual_seed(0)
    head, cls = RetrievalHead(96), torch.randn(64, 96) + 5 * torch.randn(96)
    for _ in range(100):
        head(cls, 0)
    together, alone = head.eval()(cls, 0), head(cls[:1], 0)
    torch.testing.assert_close(alone[0], together[0], atol=1e-4, rtol=0)
    assert together.mean(dim=0).norm() < 0.2 < 0.8 < head(cls, 1).mean(dim=0).norm()


@pytest.mark.parametrize("bearings", [16, BEARINGS])
def test_training_scores_poses_as_the_search_does(bearings):
    rng = np.random.default_rng(0)
    fan, overhead = (
        rng.normal(size=(*sides, 3)).astype("f") for sides in ((RINGS, bearings), (48, 50))
    )
    lifted = Lifted(points_m(bearings).reshape(-1, 2), fan.reshape(-1, 3))
    margin = lifted.margin(STEP_M)
    searched = correlate(lifted, Tokens(overhead, np.ones((48, 50), bool)), STEP_M, BEARINGS)
    cells = np.array([margin * 50 + margin, (margin + 2) * 50 + margin + 3])
    trained = score([torch.from_numpy(fan)], torch.from_numpy(overhead), cells)[0]
    np.testing.assert_allclose(trained, [searched[:, 0, 0], searched[:, 2, 3]], atol=2e-3)


def test_facing_backwards_costs_most_and_an_unknown_heading_nothing():
    place, north = torch.zeros(1, 2), torch.tensor([[1.0, 0]])
    ahead, aside, back = (
        losses.pose(torch.tensor([[0, 0, *facing]]), place, north)
        for facing in ((9.0, 0), (0, 9.0), (-9.0, 0))
    )
    assert (ahead, aside, back) == pytest.approx((0, 1, 2), abs=1e-3)
    assert losses.pose(torch.tensor([[0, 0, -9.0, 0]]), place, torch.zeros(1, 2)) == 0


def test_the_circle_loss_pushes_the_hardest_negative_most():
    cosines, same = torch.tensor([[0.6, 0.5, 0.1]], requires_grad=True), torch.eye(1, 3) > 0
    losses.circle(cosines, same, ~same).backward()
    positive, hard, easy = cosines.grad[0]
    assert positive < 0 < 10 * easy < hard


def test_the_season_loss_ends_at_its_two_margins():
    same = torch.eye(1, 2)
    met, far, near = (
        losses.seasons(torch.tensor([pair]), same, 1 - same)
        for pair in ((0.91, 0.19), (0.8, 0.19), (0.91, 0.5))
    )
    assert (met, far, near) == pytest.approx((0, 0.1, 0.3), abs=1e-6)


def test_a_task_that_stays_noisy_comes_to_count_for_less():
    weights = losses.TaskWeights({"calm": 1, "noisy": 1}, learned=True)
    optimiser = torch.optim.SGD(weights.parameters(), 0.1)
    for _ in range(200):
        optimiser.zero_grad()
        weights({"calm": torch.tensor(0.5), "noisy": torch.tensor(4.0)}).backward()
        optimiser.step()
    assert (-weights.log_variances).exp().tolist() == pytest.approx([2, 0.25], abs=0.01)


def test_a_soft_label_forgives_what_its_radius_allows():
    tagged = Example(None, None, None, Truth(np.zeros(2), 0.0, {}, 15), from_tags=True)
    off_m = np.array([10.0, 0])
    assert labels.log_position(tagged, off_m) > -0.5
    assert labels.log_position(tagged, off_m, soft=False) < -50
    assert labels.log_heading(tagged, HEADINGS_RAD)[4] > -0.5
    assert labels.log_heading(replace(tagged, from_tags=False), HEADINGS_RAD)[4] < -20


def test_the_network_has_no_say_in_a_strange_scene():
    axes = np.eye(3)
    scenes = Scenes(np.ones(3), axes[:2], np.full(2, 0.2), np.zeros((2, 1)), np.array([1, 0.5]))
    assert [scenes.choose(gist)[1] for gist in axes] == [1, 0.5, 0]
    assert scenes.adding(axes[2], 0.2, np.ones(1), 0.75).choose(axes[2]) == (2, 0.75)


def test_retrieval_shortlists_only_where_it_would_lose_next_to_no_photo():
    assert fit_shortlist([(1, 40)] * 90 + [(4, 40)] * 10) == 0.125
    assert fit_shortlist([(1, 40)] * 90 + [(30, 40)] * 10) == 1
    assert fit_shortlist([(1, 40)] * 10 + [(1, 4)] * 90) == 1


def test_a_proposal_favours_the_poses_near_it():
    xy_m = np.array([[[0.0, 0], [60, 0]]])
    near = near_proposals(np.array([[0, 0, math.pi]]), xy_m, np.array([0, math.pi]))
    assert near.round(2).tolist() == [[[0, 0]], [[1, 0]]]
