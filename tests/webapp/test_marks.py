"""Defects, and the photos of a spot. The camera is 2.5 m up and 70° wide, on 0.5 m pixels."""

import math

import pytest

from tests.webapp import files
from tests.webapp.calls import error_code

EAST = {"x": 100, "y": 100, "theta": math.pi / 2}
# Straight ahead, the ground 10 m away lies a quarter of the focal length under the middle.
TEN_METRES_V = 0.5 + 0.25 * (0.5 / math.tan(math.radians(35))) / 0.75


def mark(client, photo, u=0.5, v=TEN_METRES_V, **fields):
    return client.do(f"photos/{photo['id']}/marks", u=u, v=v, **fields)


def test_a_defect_on_the_ground_gets_its_point_and_follows_a_correction(reviewer, placed):
    photo = placed(pose_3dof=EAST)
    expected = {"x": 120, "y": 100, "distance_m": 10}
    assert mark(reviewer, photo)["point"] == pytest.approx(expected, abs=0.05)
    moved = reviewer.decide(photo, pose=EAST | {"theta": math.pi}, rank=1)
    assert moved["marks"][0]["point"] == pytest.approx(expected | {"x": 100, "y": 120}, abs=0.05)
    (unplaced,) = reviewer.decide(photo, "rejected")["marks"]
    assert (unplaced["point"], unplaced["line"]) == (None, None)


@pytest.mark.parametrize("fields", [{"v": 0.2}, {"v": 0.52}, {"on_ground": False}])
def test_where_the_ground_is_not_hit_a_defect_gets_a_bearing(reviewer, placed, fields):
    marked = mark(reviewer, placed(pose_3dof=EAST), u=1, **fields)
    assert marked["point"] is None
    assert marked["line"] == pytest.approx(EAST | {"theta": math.radians(125)}, abs=1e-4)


def test_a_guessed_camera_gives_no_point_and_an_unsure_pose_no_mark(reviewer, placed):
    by_hand = reviewer.decide(placed("failed"), pose=EAST)
    assert mark(reviewer, by_hand)["point"] is None
    assert error_code(reviewer.send(f"photos/{placed('uncertain')['id']}/marks", u=0, v=0)) == 4109


def test_a_spot_lists_the_trusted_photos_that_face_it_newest_first(reviewer, placed):
    for second, name, status, change in [
        (1, "old", "located", {}),
        (9, "new", "located", {"x": 140, "theta": 1.5 * math.pi}),
        (5, "unsure", "uncertain", {}),
        (6, "turned away", "located", {"theta": 0}),
        (7, "too far", "located", {"x": 70}),
    ]:
        placed(status, name, files.tagged(second, second=second), pose_3dof=EAST | change)
    photos = reviewer.ask("spot", x=120, y=100)["photos"]
    assert [photo["name"] for photo in photos] == ["new", "old"]
    assert photos[1]["uv"] == pytest.approx([0.5, TEN_METRES_V], abs=1e-3)
