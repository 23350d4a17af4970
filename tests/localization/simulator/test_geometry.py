"""A marker in the world appears where the product's cameras and frames say."""

import math

import numpy as np
import pytest
import shapely

from localization.cameras import LEVEL_RAD, Camera, Equirectangular, Pinhole
from localization.simulator import sensors
from localization.simulator.days import Day
from localization.simulator.meshes import box, join, oblong
from localization.simulator.mipmaps import Mipmaps
from localization.simulator.scenes import Scene
from localization.simulator.world import World
from localization.tags import SphereCrop

SPHERE = Equirectangular(SphereCrop(math.tau, math.pi / 2, math.pi))
# A red disc painted on the ground, a blue slab lying on it, and a grey mast.
PAINT, SLAB, MAST = (52.0, 41.0), (49.0, 39.0), (60.0, 45.0)


@pytest.fixture(scope="module")
def scene():
    world = World.meadow(100)
    world.ground.fill(shapely.Point(PAINT).buffer(0.5), (255, 0, 0, 0))
    slab, mast = box(oblong(1, 1, 0), 0.01, (0, 0, 255)), box(oblong(0.4, 0.4, 0), 9, (99, 99, 99))
    day = Day.of(np.random.default_rng(0), "summer", "overcast")
    return Scene(
        world, Mipmaps([world.ground.pixels]), join([slab.placed(SLAB), mast.placed(MAST)]), day
    )


def middle(picture, channel):
    """Of the pixels in which one channel dominates, in pixels."""
    picture = picture.astype(float)
    found = np.argwhere(picture[..., channel] > 0.55 * picture.sum(axis=2))
    return found.mean(axis=0)[::-1] + 0.5


def test_in_the_orthophoto(scene):
    ortho = sensors.survey(np.random.default_rng(0), scene, 640, 0.125)
    assert middle(ortho, 0) * 0.125 == pytest.approx(PAINT, abs=0.04)
    assert middle(ortho, 2) * 0.125 == pytest.approx(SLAB, abs=0.04)


@pytest.mark.parametrize(
    "camera",
    [
        Camera(Pinhole(0.7, 0.5), 30, 0, 50, 44, heading_rad=4),
        Camera(Pinhole(0.7, 0.5), 25, 0.7, 35, 55, heading_rad=0.9, bank_rad=0.1),
        Camera(Pinhole(0.7, 0.5), 1.6, LEVEL_RAD - 0.1, 50, 48, heading_rad=0.2, bank_rad=-0.05),
        Camera(SPHERE, 2.5, LEVEL_RAD, 53, 36, heading_rad=2.5),
    ],
    ids=["downward", "oblique", "perspective", "panorama"],
)
def test_in_each_kind_of_photo(scene, camera):
    photo = sensors.photograph(scene, camera, 1200, 600)
    for channel, xy_m in ((0, PAINT), (2, SLAB)):
        assert middle(photo, channel) == pytest.approx(camera.uv_of(xy_m) * (1200, 600), abs=1.5)


def test_in_a_panorama_by_plain_reckoning(scene):
    """Facing up the map from 8 m left of the disc and 8 m high: 90° right, and 45° down."""
    camera = Camera(SPHERE, 8, LEVEL_RAD, PAINT[0] - 8, PAINT[1])
    assert middle(sensors.photograph(scene, camera, 1200, 600), 0) == pytest.approx(
        [900, 450], abs=1
    )


def test_in_the_scan(scene):
    """Facing right on the map, the mast is 10 m ahead and 3 m to the left."""
    camera = Camera(SPHERE, 2, LEVEL_RAD, MAST[0] - 10, MAST[1] + 3, heading_rad=math.pi / 2)
    points = sensors.scan(np.random.default_rng(0), scene, camera)
    assert points[points[:, 2] > -1.5, :2].mean(axis=0) == pytest.approx([9.8, 3], abs=0.15)
    assert np.median(points[:, 2]) == pytest.approx(-2, abs=0.01)
