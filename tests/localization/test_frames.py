import math

import numpy as np
import pytest
from pyproj import CRS, Geod
from rasterio.transform import Affine

from localization.frames import MapFrame, angle_of, forward_of, transform

GRIDS = {
    "utm": ("EPSG:32632", Affine(0.5, 0, 700_000, 0, -0.5, 5_500_000)),
    "web mercator": ("EPSG:3857", Affine(1, 0, 2_700_000, 0, -1, 8_400_000)),
    "degrees": ("EPSG:4326", Affine(1e-5, 0, 24.9, 0, -1e-5, 60.2)),
    "us feet": ("EPSG:2263", Affine(1, 0, 990_000, 0, -1, 200_000)),
    "rotated": ("EPSG:32632", Affine(0.5, 0, 500_000, 0, -0.5, 5_500_000) * Affine.rotation(30)),
    "south up": ("EPSG:32632", Affine(0.5, 0, 500_000, 0, 0.5, 5_500_000)),
    "past 180": ("EPSG:4326", Affine(1e-5, 0, 179.998, 0, -1e-5, -16.8)),
}


@pytest.fixture(params=GRIDS)
def frame(request):
    crs, affine = GRIDS[request.param]
    return MapFrame(600, 400, tuple(affine[:6]), CRS(crs).to_wkt())


def test_angles_run_clockwise_from_up():
    assert forward_of(0) == pytest.approx([0, -1])
    assert forward_of(math.pi / 2) == pytest.approx([1, 0])
    assert angle_of(np.array([-1, 0])) == pytest.approx(1.5 * math.pi)
    assert angle_of(np.array([-1e-18, -1])) < math.tau


def test_ground_distances_and_bearings_are_the_globes(frame):
    a, b = (250, 260), (330, 150)
    bearing, _, metres = Geod(ellps="WGS84").inv(*frame.to_lon_lat(*a), *frame.to_lon_lat(*b))
    a_m, b_m = transform(frame.ground_from_pixel, [a, b])
    assert math.dist(a_m, b_m) == pytest.approx(metres, rel=1e-3)
    assert frame.ground_heading(bearing, np.array(a)) == pytest.approx(
        angle_of(b_m - a_m), abs=1e-3
    )
    pose = frame.pixel_pose(a_m, angle_of(b_m - a_m))
    assert (pose.x, pose.y, pose.theta) == pytest.approx((*a, angle_of(np.subtract(b, a))))
    assert frame.bearing_deg(np.array(a), pose.theta) == pytest.approx(bearing % 360, abs=0.05)


def test_a_gps_position_comes_back_to_its_pixel(frame):
    lon, lat = frame.to_lon_lat(512.5, 20.25)
    assert frame.from_lon_lat((lon + 180) % 360 - 180, lat) == pytest.approx(
        [512.5, 20.25], abs=1e-2
    )
