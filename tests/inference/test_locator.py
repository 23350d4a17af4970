"""The real model on the simulated demo site."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from rasterio.transform import Affine

from inference import LocateOptions, Locator
from localization.pipeline import find_in
from localization.simulator.options import SiteOptions
from localization.simulator.sites import write_site
from tests.making import STORED, is_hit, miss, noise, read_raster, save_photo, save_raster, untagged

BLIND = LocateOptions(ignore_priors=True)


@pytest.fixture(scope="module")
def downward(demo):
    """The highest photo that looks straight down, and its true pose."""
    level = [photo for photo in demo.photos("drone") if demo.poses[photo.name]["tilt_deg"] < 5]
    photo = max(level, key=lambda photo: demo.poses[photo.name]["height_m"])
    return photo, demo.poses[photo.name]


@pytest.mark.parametrize("options", [LocateOptions(), BLIND])
def test_drone_photos_are_located_finer_than_a_token(demo, locator, options):
    results = [locator.locate(photo, options) for photo in demo.photos("drone")]
    located = [result for result in results if result.status == "located"]
    misses = [miss(result.candidates[0].pose, demo.poses[result.photo.name]) for result in located]
    assert len(located) >= 8
    assert any(demo.poses[result.photo.name]["tilt_deg"] > 15 for result in located)
    assert (np.max(misses, axis=0) < (5, 3)).all()
    assert np.median(misses, axis=0)[0] < 1.5
    assert {len(result.candidates) for result in results} == {3}


def test_with_no_tags_the_picture_tells_the_camera_and_the_scale_is_searched(
    demo, locator, downward, tmp_path
):
    photo, true = downward
    result = locator.locate(untagged(photo, tmp_path), LocateOptions(camera_height_m=2))
    assert result.camera == "drone" and result.candidates[0].confidence_pose > 0.9
    assert is_hit(result.candidates[0].pose, true, metres=10)
    for kind in ("perspective", "panorama"):
        photo = demo.photos(kind)[1]
        x, y = (demo.poses[photo.name][axis] for axis in "xy")
        near = LocateOptions(area_px=(x - 40, y - 40, x + 40, y + 40))
        assert locator.locate(untagged(photo, tmp_path), near).camera == kind


def test_the_picture_beats_a_wrong_position_and_heading(locator, downward, tmp_path):
    photo, true = downward
    with Image.open(photo) as image:
        exif = image.getexif()
        gps = exif.get_ifd(IFD.GPSInfo)
        gps[GPS.GPSLatitude] = (12, 0, 0)
        gps[GPS.GPSImgDirection] = (float(gps[GPS.GPSImgDirection]) + 180) % 360
        image.save(tmp_path / "a.jpg", exif=exif, xmp=image.info["xmp"], quality=95)
    result = locator.locate(tmp_path / "a.jpg")
    assert is_hit(result.candidates[0].pose, true)
    assert ["GPS position" in result.notes[0], "heading tag" in result.notes[1]] == [True, True]


def test_poses_follow_the_rasters_own_grid(demo, downward, tmp_path):
    """Mirrored, turned a quarter, and with pixels twice as wide as high."""
    (photo, true), (rgb, crs, affine) = downward, read_raster(demo.map)
    odd = rgb.swapaxes(0, 1)[:, ::2]
    path = save_raster(
        tmp_path / "map.tif", odd, crs=crs, transform=affine * Affine(0, 1, 0, 2, 0, 0)
    )
    with Locator(path) as locator:
        pose = locator.locate(photo).candidates[0].pose
    theta = math.atan2(-math.cos(pose.theta), -2 * math.sin(pose.theta))
    assert is_hit(replace(pose, x=pose.y, y=2 * pose.x, theta=theta), true, degrees=2)


def test_twin_places_are_both_offered_until_an_area_settles_it(demo, downward, tmp_path):
    (photo, true), (rgb, _, _) = downward, read_raster(demo.map)
    width = rgb.shape[1]
    with Locator(
        save_raster(tmp_path / "twins.png", np.hstack([rgb, rgb]), "PNG"), 0.25
    ) as locator:
        both = locator.locate(photo)
        right = locator.locate(photo, LocateOptions(area_px=(width, 0, 2 * width, len(rgb))))
    assert both.status == "uncertain"
    assert sorted(each.pose.x for each in both.candidates[:2]) == pytest.approx(
        [true["x"], true["x"] + width], abs=20
    )
    assert right.status == "located"
    assert is_hit(right.candidates[0].pose, true | {"x": true["x"] + width})


def test_photos_of_another_site_are_never_located(locator, tmp_path):
    """That site lies at the same coordinates, so the GPS tags are on this map too."""
    write_site(tmp_path / "other", SiteOptions(seed=5, size_m=200, photos=12))
    statuses = [locator.locate(photo).status for photo in (tmp_path / "other" / "photos").iterdir()]
    assert statuses == ["uncertain"] * 12


def test_panoramas_beat_their_gps_tags_and_none_is_located_wrongly(demo, locator):
    hits = []
    for photo in demo.photos("panorama"):
        result = locator.locate(photo)
        hits.append([is_hit(each.pose, demo.poses[photo.name]) for each in result.candidates])
        assert hits[-1][0] or result.status == "uncertain"
    assert sum(map(any, hits)) >= 5


@pytest.mark.parametrize(
    ("rgb", "cause"),
    [(np.full((300, 400, 3), 90, np.uint8), "blank"), (noise(400, 20), "too small")],
)
def test_a_photo_with_nothing_to_match_fails_with_a_hint(locator, tmp_path, rgb, cause):
    result = locator.locate(save_photo(tmp_path / "a.jpg", rgb)).to_json()
    assert (result["status"], result["candidates"]) == ("failed", [])
    assert cause in result["error"]["message"]
    assert result["error"]["hint"]


def test_a_map_too_coarse_for_the_photo_says_so(demo):
    with Locator(demo.folder / "photos" / demo.photos()[0].name, metres_per_pixel=10) as coarse:
        codes = {coarse.locate(photo).error.code for photo in demo.photos()[:3]}
    assert codes == {4001}


@settings(max_examples=6)
@given(
    orientation=st.integers(1, 8),
    suffix=st.sampled_from(["jpg", "png", "webp", "tif"]),
    scale=st.floats(0.7, 2.5),
)
def test_encoding_a_photo_anew_leaves_its_pose(
    locator, downward, tmp_path_factory, orientation, suffix, scale
):
    photo, true = downward
    with Image.open(photo) as image:
        rgb = np.asarray(image.resize([round(side * scale) for side in image.size]))
    path = tmp_path_factory.mktemp("anew") / f"a.{suffix}"
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    Image.fromarray(STORED[orientation](rgb)).save(path, exif=exif)
    options = LocateOptions(camera="drone", camera_height_m=true["height_m"])
    assert is_hit(locator.locate(path, options).candidates[0].pose, true, metres=8, degrees=2)


@pytest.mark.parametrize("kind", ["drone", "panorama", "perspective"])
def test_a_worker_does_not_search_again_for_the_photos_of_a_walk(demo, locator, kind, monkeypatch):
    photos, searched = demo.photos(kind)[:2], []
    expected = [each.to_json() for each in locator.locate_all(photos)]
    monkeypatch.setattr(
        "inference.locator.find_in", lambda *given: searched.append(given) or find_in(*given)
    )
    with Locator(demo.map, remember=True) as worker:
        for photo in photos:
            worker.locate(photo)
        assert [each.to_json() for each in worker.locate_all(photos)] == expected
        assert len(searched) == 2
        list(worker.locate_all(photos, LocateOptions(top_k=2)))
        assert len(searched) == 4
