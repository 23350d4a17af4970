import math

import numpy as np
import pytest

from localization.cameras import LEVEL_RAD, Camera, Equirectangular, Pinhole
from localization.tags import SphereCrop

WIDE = Pinhole(focal=0.5, aspect=1)
SPHERE = Equirectangular(SphereCrop(math.tau, math.pi / 2, math.pi))
EAST = math.pi / 2


def test_a_downward_photos_top_edge_is_forward():
    camera = Camera(WIDE, height_m=10, tilt_rad=0, x_m=100, y_m=50, heading_rad=EAST)
    assert camera.ground_of([[0.5, 0], [1, 0.5]]) == pytest.approx(np.array([[110, 50], [100, 60]]))


def test_a_level_camera_sees_the_ground_below_its_middle():
    camera = Camera(WIDE, height_m=2, tilt_rad=LEVEL_RAD)
    assert camera.uv_of([2, -4]) == pytest.approx([0.75, 0.75])
    assert (camera.uv_of([0, 4]) < 0).all()


def test_a_panoramas_centre_column_is_forward_and_it_turns_clockwise():
    camera = Camera(SPHERE, height_m=2, tilt_rad=LEVEL_RAD, heading_rad=EAST)
    assert camera.uv_of([[2, 0], [0, 2]]) == pytest.approx(np.array([[0.5, 0.75], [0.75, 0.75]]))


@pytest.mark.parametrize(("lens", "tilt_rad"), [(WIDE, 0.4), (SPHERE, LEVEL_RAD)])
def test_picture_points_come_back_from_the_ground(lens, tilt_rad):
    camera = Camera(lens, 30, tilt_rad, 5, -7, heading_rad=2.1, bank_rad=0.05)
    uv = np.random.default_rng(0).uniform((0.05, 0.6), 0.95, (20, 2))
    assert camera.uv_of(camera.ground_of(uv)) == pytest.approx(uv)
