import math
from dataclasses import replace

import numpy as np
import pytest

from localization.cameras import LEVEL_RAD, Camera, Equirectangular, Pinhole
from localization.deciding import is_located, rank
from localization.ground.chains import fuse, passed_on
from localization.ground.clouds import Cloud
from localization.ground.judging import decide_together
from localization.odometry import Step
from localization.tags import SphereCrop
from localization.timelines import group_walks

FIVE_AHEAD = Step(bearing_rad=0, length_m=5, doubt_m=0.5, turn_rad=0, matches=99)


def on_road(at_m=None, road_m=0):
    """Poses facing right along a straight road: all alike, or sure of one place."""
    x_m = np.arange(0, 60, 0.5)
    likeness = 0 * x_m if at_m is None else -np.square(x_m - at_m)
    xy_m = np.column_stack([x_m, 0 * x_m + road_m])
    return Cloud(
        Camera(Pinhole(1, 1), 1.5, LEVEL_RAD),
        xy_m,
        0 * x_m + math.pi / 2,
        likeness,
        0 * x_m,
        -np.square(x_m - 30) / 200,
        1,
        True,
    )


def fused(*clouds):
    own = [cloud.weights(1, 1, 1) for cloud in clouds]
    weights, fits = fuse(list(clouds), own, [FIVE_AHEAD] * (len(clouds) - 1))
    return [
        rank(cloud.guesses(each, 0.999))[0] for cloud, each in zip(clouds, weights, strict=True)
    ], fits


def test_on_a_plain_road_the_prior_stays_and_the_doubt_runs_along_it():
    cloud = on_road()
    best = rank(cloud.guesses(cloud.weights(1, 1, 1), 0.999))[0]
    assert best.guess.camera.xy_m == pytest.approx([30, 0], abs=0.5)
    assert np.sqrt(np.diag(best.guess.covariance_m2)) == pytest.approx([10, 0.5], abs=0.3)
    assert best.confidence_pose < 0.5


def test_one_firm_photo_settles_its_neighbours():
    answers, _ = fused(on_road(), on_road(20), on_road(), on_road())
    assert [each.guess.camera.x_m for each in answers] == pytest.approx([15, 20, 25, 30], abs=0.5)
    assert min(each.confidence_pose for each in answers) > 0.95


@pytest.mark.parametrize(
    ("score", "step_m", "located"), [(25, 5, True), (25, 8, False), (45, 8, True)]
)
def test_panoramas_that_match_only_fairly_must_also_lie_a_step_apart(score, step_m, located):
    camera = Camera(Equirectangular(SphereCrop.full_circle(0.5)), 2, LEVEL_RAD)
    clouds = [on_road(15 + step_m * index) for index in range(4)]
    clouds = [each.only(np.argsort(-each.likeness)) for each in clouds]
    members = [
        (None, replace(each, camera=camera, likeness=each.likeness + score)) for each in clouds
    ]
    decided = decide_together(None, members, [FIVE_AHEAD] * 3)
    assert [is_located(rank(each)) for each in decided] == [located] * 4


def test_a_false_step_drags_no_firm_photo():
    answers, fits = fused(on_road(20), on_road(45, road_m=30))
    assert [each.guess.camera.x_m for each in answers] == pytest.approx([20, 45], abs=0.5)
    assert fits[0] < 0.001


def test_walks_part_by_camera_and_at_pauses():
    shots = {
        "c": ("A", 10),
        "a": ("A", 0),
        "x": ("B", 5),
        "b": ("A", 5),
        "late": ("A", 200),
        "untimed": ("A", None),
    }
    assert group_walks(shots) == [["a", "b", "c"]]
    assert list(map(len, group_walks({n: ("A", n) for n in range(61)}))) == [20, 20, 21]


def test_sureness_passes_along_steps_that_hold_and_stops_at_a_broken_one():
    chances = passed_on([0.1, 0.2, 0.99, 0.3, 0.1], [0.5, 0.5, 2e-4, 0.5])
    assert chances == pytest.approx([0.99, 0.99, 0.99, 0.3, 0.3], abs=0.01)
