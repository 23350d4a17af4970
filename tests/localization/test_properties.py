"""What must hold for any grid, in any coordinate system."""

import math
from dataclasses import astuple

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS, Geod, Transformer
from rasterio.transform import Affine

from localization.cameras import Camera, Pinhole
from localization.controls import fit_controls
from localization.errors import BadOption
from localization.frames import MapFrame, PixelPose, angle_between, corners
from localization.geotagging import tagged_copy
from localization.levels import Levels
from localization.maps import open_map
from localization.options import LocateOptions
from localization.photos import read_photo
from localization.posed import Posed
from localization.profiles import CameraProfile
from localization.query import Query
from localization.rendering import expected_view
from localization.snapping import snap
from tests.making import UTM, noise, save_photo, save_raster

GEOD = Geod(ellps="WGS84")
SYSTEMS = [4326, 3857, 32632, 32756, 28992, 27700, 2056, 31467, 31370, 5514, 2263, 3413, 3035, 2193]
shares, angles = st.floats(0.02, 0.98), st.floats(0, math.tau, exclude_max=True)
poses = st.builds(PixelPose, st.floats(-100, 900), st.floats(-100, 700), angles)


@st.composite
def grids(draw):
    """A pixel's shape: stretched, skewed, turned and perhaps mirrored, in metres."""
    size_m, flip = draw(st.floats(0.02, 2)), draw(st.sampled_from([1, -1]))
    shape = Affine.shear(draw(st.floats(-20, 20))) * Affine.scale(draw(st.floats(0.5, 2)), flip)
    return Affine.rotation(math.degrees(draw(angles))) * shape * Affine.scale(size_m)


@st.composite
def frames(draw, at=None):
    crs = CRS(draw(st.sampled_from(SYSTEMS[:2] if at else SYSTEMS)))
    west, south, east, north = crs.area_of_use.bounds
    south, north = max(south, -80), min(north, 80)
    lon, lat = at or (west + draw(shares) * (east - west), south + draw(shares) * (north - south))
    corner = Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    unit_m = 111_000 if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
    affine = Affine.translation(*corner) * Affine.scale(1 / unit_m) * draw(grids())
    return MapFrame(800, 600, affine[:6], crs.to_wkt())


def on_globe(frame, pose):
    return *frame.to_lon_lat(pose.x, pose.y), frame.bearing_deg(
        np.array([pose.x, pose.y]), pose.theta
    )


def assert_same_place(first, second, metres, degrees):
    assert GEOD.inv(*first[:2], *second[:2])[2] < metres
    assert math.degrees(angle_between(*np.radians([first[2], second[2]]))) < degrees


@given(frames(), poses)
def test_pixels_metres_and_coordinates_go_round(frame, pose):
    xy_m, heading_rad = frame.ground_pose(pose)
    back = frame.pixel_pose(xy_m, heading_rad)
    assert (
        math.dist(astuple(back)[:2], astuple(pose)[:2]) + angle_between(back.theta, pose.theta)
        < 1e-6
    )
    lon, lat, bearing_deg = on_globe(frame, pose)
    assert math.dist(frame.ground_of((lon + 180) % 360 - 180, lat), xy_m) < 0.02
    assert (
        angle_between(frame.ground_heading(bearing_deg, np.array(astuple(pose)[:2])), heading_rad)
        < 1e-3
    )
    middle = PixelPose(400, 300, 0)
    true_m = GEOD.inv(lon, lat, *on_globe(frame, middle)[:2])[2]
    assert math.dist(xy_m, frame.ground_pose(middle)[0]) == pytest.approx(
        true_m, rel=2e-3, abs=0.01
    )
    at_once = frame.bearings_deg(np.array([[pose.x, pose.y]]), np.array([pose.theta]))[0]
    assert_same_place((lon, lat, at_once), (lon, lat, bearing_deg), 1e-9, 0.01)


@given(frames(), poses, st.data())
def test_a_pose_keeps_its_place_and_bearing_on_another_grid(frame, pose, data):
    other = data.draw(frames(at=frame.to_lon_lat(0, 0)))
    assert_same_place(on_globe(other, other.carry(pose, frame)), on_globe(frame, pose), 0.01, 0.01)


@given(frames(), poses)
def test_control_points_give_a_plain_image_its_true_place(frame, pose):
    xy_px = corners(50, 40, 760, 570)
    plain = MapFrame(800, 600, given_metres_per_pixel=1)
    points = xy_px, frame.to_crs(xy_px, frame.crs_wkt), CRS(frame.crs_wkt)
    steps_m = frame.ground_from_pixel[:2, :2]
    if np.linalg.det(steps_m) < 0 and frame.size_m.min() > 100:
        with pytest.raises(BadOption, match="mirror"):
            fit_controls(plain, *points)
    elif np.linalg.det(steps_m) > 0 and np.linalg.cond(steps_m) < 2.9:
        fit = fit_controls(plain, *points)
        slack_m = 0.5 + 2.5 * max(fit.misses_m)
        assert_same_place(on_globe(fit.frame, pose), on_globe(frame, pose), slack_m, 20)


def test_a_mistyped_control_point_is_named_and_not_bent_to():
    frame = MapFrame(800, 600, UTM["transform"][:6], CRS(32632).to_wkt())
    xy_px = np.vstack([corners(50, 40, 760, 570), [400, 300]])
    points = frame.to_crs(xy_px, 32632) + np.outer(np.arange(5) == 1, (100, 0))
    for count in (3, 4, 5):
        with pytest.raises(BadOption, match="disagree"):
            fit_controls(frame, xy_px[:count], points[:count], CRS(32632))


@given(
    frames(),
    poses,
    shares,
    st.floats(0.75, 0.98),
    st.sampled_from([(), (-0.2, 0.03)]),
    st.booleans(),
)
def test_a_point_of_a_photo_goes_to_the_ground_and_back(frame, pose, u, v, distortion, fisheye):
    profile = CameraProfile("a", field_of_view_deg=60, distortion=distortion, fisheye=fisheye)
    posed = Posed.at(frame, Camera(Pinhole(0.87, 0.75), 1.5, 1.4, bank_rad=0.05), pose, profile)
    u, v = 0.5 + 0.7 * (u - 0.5), 0.9 * v
    assert posed.uv_of(posed.sightline((u, v)).xy_px) == pytest.approx([u, v], abs=2e-3)


@settings(max_examples=12)
@given(angles, st.sampled_from([1, -1]), st.floats(0.7, 1.4))
def test_turning_the_map_turns_the_pose_with_it(tmp_path_factory, turn_rad, flip, stretch):
    folder = tmp_path_factory.mktemp("turned")
    rgb = cv2.resize(noise(50, 50), (400, 400), interpolation=cv2.INTER_NEAREST)
    true = Camera(Pinhole(0.8, 0.75), 60, 0, 95, 105, 0.7)
    with open_map(save_raster(folder / "upright.tif", rgb, **UTM)) as upright:
        photo = save_photo(folder / "a.jpg", expected_view(Levels(upright), true, 640, 480).rgb)
    turned = Affine.rotation(math.degrees(turn_rad)) * Affine.scale(stretch, flip)
    old_from_new = Affine.translation(200, 200) * turned * Affine.translation(-200, -200)
    centred = Affine.translation(-0.5, -0.5) * old_from_new * Affine.translation(0.5, 0.5)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    pixels = cv2.warpAffine(rgb, np.reshape(centred[:6], (2, 3)), (400, 400), flags=flags)
    path = save_raster(
        folder / "map.tif", pixels, crs=UTM["crs"], transform=UTM["transform"] * old_from_new
    )
    with open_map(path) as overhead:
        frame, expected = overhead.frame, upright.frame.pixel_pose(true.xy_m, true.heading_rad)
        start = frame.carry(PixelPose(expected.x + 7, expected.y - 5, 0.75), upright.frame)
        profile = CameraProfile(
            "a", "drone", None, 60, 0, math.degrees(true.lens.field_of_view_rad)
        )
        query = Query.of(read_photo(photo), frame, LocateOptions(camera="a", profiles=(profile,)))
        camera, _ = snap(Levels(overhead), query, Posed.at(frame, true, start))
    found = frame.pixel_pose(camera.xy_m, camera.heading_rad)
    assert math.dist(old_from_new * (found.x, found.y), (expected.x, expected.y)) < 2
    assert_same_place(on_globe(frame, found), on_globe(upright.frame, expected), 1, 0.5)


@given(
    st.floats(-180, 179.99),
    st.floats(-89, 89).filter(lambda lat: abs(lat) > 1e-6),
    st.floats(0, 359.9),
    st.sampled_from(["jpg", "png", "webp"]),
    st.sampled_from(
        [
            {},
            {"GimbalRollDegree": 180, "GimbalPitchDegree": -90, "GimbalYawDegree": 12.5},
            {"GimbalPitchDegree": 0, "GimbalYawDegree": 0, "FlightYawDegree": -30},
            {"ProjectionType": "equirectangular", "PoseHeadingDegrees": 0},
        ]
    ),
)
def test_a_tagged_copy_reads_back_as_its_pose(tmp_path_factory, lon, lat, bearing_deg, suffix, xmp):
    folder = tmp_path_factory.mktemp("tagged")
    original = save_photo(folder / f"a.{suffix}", xmp=xmp, Orientation=6)
    (folder / "copy.jpg").write_bytes(tagged_copy(original, lon, lat, bearing_deg))
    copy, before = read_photo(folder / "copy.jpg"), read_photo(original)
    assert_same_place(
        (copy.tags.lon, copy.tags.lat, copy.tags.heading_deg), (lon, lat, bearing_deg), 0.01, 0.01
    )
    assert (copy.width, copy.tags.tilt_deg) == (before.width, before.tags.tilt_deg)
