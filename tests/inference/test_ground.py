"""Photos taken on the ground: walks, references, profiles and adapting, with the real model."""

import json
import math
import shutil
from contextlib import nullcontext
from dataclasses import astuple, replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from inference import LocateOptions, Locator, priming
from localization.aerial.flights import carry
from localization.cameras import Camera
from localization.deciding import rank
from localization.ground.heads import DEFAULT_HEAD, Head
from localization.ground.polishing import polish
from localization.known import Reference
from localization.photos import read_photo
from localization.pipeline import Finding, find
from localization.profiles import CameraProfile
from localization.query import Query
from localization.shortlists import Shortlist
from localization.simulator.options import SiteOptions
from localization.simulator.sites import write_site
from localization.topviews import Picture
from localization.truth import Truth
from localization.walks import settle
from tests.crossfix.running import run
from tests.making import is_hit, miss, noise, read_raster, save_photo, save_raster, untagged


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    """Walks of six through the demo site: perspective, panoramas, and a flight."""
    folder = tmp_path_factory.mktemp("walks") / "site"
    write_site(folder, SiteOptions(photos=18, walk=6, weathers=("overcast",), lidar=True))
    return SimpleNamespace(
        folder=folder,
        poses=json.loads((folder / "site.json").read_text())["poses"],
        photos=lambda kind: sorted((folder / "photos").glob(f"*{kind}.jpg")),
    )


def by_day(site, kind):
    return [photo for photo in site.photos(kind) if site.poses[photo.name]["weather"] != "night"]


def retouched(photo, path, change):
    with Image.open(photo) as image:
        rgb = change(np.array(image))
        Image.fromarray(rgb).save(path, exif=image.getexif(), xmp=image.info["xmp"], quality=95)
    return path


def test_the_horizon_and_the_field_of_view_are_read_from_the_picture(demo, locator, tmp_path):
    errors = []
    for photo in by_day(demo, "perspective"):
        true, focal_px = demo.poses[photo.name], read_photo(photo).tags.focal_px
        near = LocateOptions(
            camera="perspective",
            area_px=(true["x"] - 9, true["y"] - 9, true["x"] + 9, true["y"] + 9),
        )
        found = locator.locate(untagged(photo, tmp_path), near).candidates[0]
        wide_deg = math.degrees(2 * math.atan(320 / focal_px))
        errors.append((found.tilt_deg - true["tilt_deg"], found.field_of_view_deg - wide_deg))
    assert (np.median(np.abs(errors), axis=0) < (1.5, 10)).all()


def test_panoramas_near_their_gps_tags_are_located(walks, locator):
    for result in locator.locate_all(walks.photos("panorama")):
        assert result.status == "located"
        assert is_hit(result.candidates[0].pose, walks.poses[result.photo.name], 2, 5)


def test_polishing_beats_the_grid_and_leaves_a_pose_that_the_map_does_not_bear_out(walks, locator):
    levels, frame, misses_m = locator.engine.fields.levels, locator.map.frame, []
    for photo in walks.photos("panorama"):
        true, query = walks.poses[photo.name], Query.of(read_photo(photo), frame, LocateOptions())
        xy_m = np.array([true["x"], true["y"]]) / 4
        start = Camera(query.lens, 1.08 * true["height_m"], math.pi / 2, *xy_m + 0.6, true["theta"])
        seen = SimpleNamespace(picture=query.picture, ground_share=np.ones((1, 1), np.float32))
        misses_m.append(math.dist(polish(levels, seen, start).xy_m, xy_m))
    assert np.median(misses_m) < 0.3
    for rgb in (noise(800, 400), np.zeros((400, 800, 3), np.uint8)):
        seen.picture = Picture(rgb)
        assert polish(levels, seen, start) == start


def test_a_walk_is_surer_than_its_photos_alone(walks, locator):
    photos = walks.photos("perspective")
    alone, together = (
        [locator.locate(photo) for photo in photos],
        list(locator.locate_all(photos[::-1])),
    )
    assert [result.photo for result in together] == photos[::-1]
    assert all(is_hit(each.candidates[0].pose, walks.poses[each.photo.name]) for each in together)
    doubts = [
        sum(each.candidates[0].ellipse["major_m"] for each in some) for some in (alone, together)
    ]
    assert doubts[1] < doubts[0]
    assert "same walk" in together[0].notes[-1]


def test_a_scan_is_placed_on_imagery_and_joins_its_photo(walks, locator, tmp_path):
    photo = walks.photos("perspective")[0]
    scan, true = photo.with_suffix(".bin"), walks.poses[photo.name]
    alone, both = locator.locate(scan), locator.locate(photo, scan=scan)
    assert (alone.sensors, alone.layers) == (("lidar",), ("imagery",))
    assert (both.sensors, both.status) == (("camera", "lidar"), "located")
    assert all(is_hit(each.candidates[0].pose, true, 1.5, 2) for each in (alone, both))
    assert both.candidates[0].height_m == pytest.approx(true["height_m"], abs=0.05)
    assert both.candidates[0].evidence["likeness"] > 0
    (broken := tmp_path / "a.bin").write_bytes(b"cut")
    result = locator.locate(photo, scan=broken)
    assert result.notes[-1].startswith("Its scan was not used.")
    assert replace(result, notes=result.notes[:-1]) == locator.locate(photo)


def test_a_shortlist_leads_a_photo_with_no_tag_and_does_not_locate_it(walks, locator, monkeypatch):
    photo, options = walks.photos("perspective")[0], LocateOptions(ignore_priors=True)
    true_m = np.array([walks.poses[photo.name][axis] / 4 for axis in "xy"])
    monkeypatch.setattr("localization.ground.search.LARGE_TILES", 1)
    for place_m, within_m in ((true_m, 25), ((true_m + 120) % 240, 75)):
        listed = Shortlist(place_m[None], np.array([math.nan]), np.ones(1))
        monkeypatch.setattr(locator.engine, "places", lambda _, listed=listed: listed)
        result = locator.locate(photo, options)
        assert result.status == "uncertain"
        assert math.dist(np.array(astuple(result.candidates[0].pose)[:2]) / 4, place_m) < within_m


def test_a_photo_from_elsewhere_is_not_dragged_into_a_walk(walks, demo, locator, tmp_path):
    photos = walks.photos("panorama")[:3]
    stray = max(
        demo.photos("panorama"),
        key=lambda photo: miss(
            SimpleNamespace(**demo.poses[photo.name]), walks.poses[photos[1].name]
        ),
    )
    with Image.open(stray) as image, Image.open(photos[1]) as middle:
        exif = middle.getexif()
        exif.get_ifd(0x8825).update(image.getexif().get_ifd(0x8825))
        image.save(tmp_path / "stray.jpg", exif=exif, xmp=image.info["xmp"], quality=95)
    among = list(locator.locate_all([photos[0], tmp_path / "stray.jpg", photos[2]]))[1]
    assert among == locator.locate(tmp_path / "stray.jpg")


def test_a_flight_carries_its_pose_past_the_maps_imagery(demo, walks, tmp_path, monkeypatch):
    # A wider search would index this map at other scales, to no end.
    monkeypatch.setattr("localization.aerial.search._LONG_SHOT_CELLS", 0)
    photos, (rgb, crs, affine) = walks.photos("drone")[::-1], read_raster(demo.map)
    with Locator(demo.map) as whole:
        outline = np.array(whole.locate(photos[-1]).candidates[0].footprint, np.int32)
    valid = cv2.fillPoly(np.ones(rgb.shape[:2], np.uint8), [outline], 0) > 0
    path = save_raster(tmp_path / "map.tif", rgb, mask=valid, crs=crs, transform=affine)
    with Locator(path) as locator:
        alone, last = locator.locate(photos[-1]), list(locator.locate_all(photos))[-1]
    assert (alone.status, last.status) == ("uncertain", "located")
    assert is_hit(last.candidates[0].pose, walks.poses[photos[-1].name])


@pytest.mark.parametrize(("agreements", "located"), [((40, 12, 15), True), ((15, 15, 15), False)])
def test_a_pose_that_its_flight_contradicts_is_not_kept(walks, locator, agreements, located):
    """One photo is given a sure pose that is 15° out, as a plain shape on the map can cause."""
    photos = walks.photos("drone")[:3]
    found = [find(locator.engine, read_photo(photo), LocateOptions()) for photo in photos]
    for index, finding in enumerate(found):
        best = rank(finding.guesses)[0].guess
        camera = best.camera.at(best.camera.xy_m, best.camera.heading_rad + 0.26 * (index == 1))
        sure = replace(best, camera=camera, log_odds=9, evidence={"agreement": agreements[index]})
        found[index] = replace(finding, guesses=[sure])
    settled = settle(locator.engine, found)
    assert [each.located for each in settled] == [located] * 3
    for photo, each in zip(photos, settled, strict=True):
        pose = each.result(photo, locator.map.frame, 1, "").candidates[0].pose
        assert is_hit(pose, walks.poses[photo.name], degrees=3) or not each.located


def test_a_reviewed_drone_photo_places_one_that_overlaps_it(walks, locator):
    first, second = walks.photos("drone")[:2]
    known, frame = locator.locate(first).candidates[0], locator.map.frame
    truth, fitted = Truth(*frame.ground_pose(known.pose)), known.to_json() | {"error_m": 1}
    locator.use_references(
        [Reference("7", "a", "0", truth, LocateOptions(), lambda: nullcontext(first), fitted)]
    )
    try:
        query = Query.of(read_photo(second), frame, LocateOptions())
        ((firm, anchor),) = locator.engine.references.anchors(query)
    finally:
        locator.use_references([])
    guesses = carry(locator.engine.levels, firm, anchor, query, [])
    carried = Finding(query, "drone", guesses, aloft=True)
    result = carried.result(second, frame, 1, "")
    assert (result.status, result.references) == ("located", ("7",))
    assert is_hit(result.candidates[0].pose, walks.poses[second.name])
    assert math.dist(result.heat[0][:2], astuple(result.candidates[0].pose)[:2]) < 1


def test_a_blank_wall_with_a_gps_tag_is_not_located(demo, locator, tmp_path):
    plaster = np.random.default_rng(0).normal(180, 6, (480, 640, 1)).repeat(3, 2).astype(np.uint8)
    wall = retouched(demo.photos("perspective")[0], tmp_path / "wall.jpg", lambda _: plaster)
    for camera in (None, "perspective"):
        result = locator.locate(wall, LocateOptions(camera=camera, top_k=1))
        assert all(candidate.confidence_pose < 0.3 for candidate in result.candidates)
        assert result.status != "located"


def test_a_photo_taken_beside_the_map_is_not_located_on_its_edge(demo, tmp_path):
    rgb, crs, affine = read_raster(demo.map)
    valid = np.ones(rgb.shape[:2], bool)
    photos = demo.photos("panorama")[:3]
    for photo in photos:
        x, y = (round(demo.poses[photo.name][axis]) for axis in "xy")
        valid[max(0, y - 80) : y + 80, max(0, x - 80) : x + 80] = False
    path = save_raster(tmp_path / "map.tif", rgb, mask=valid, crs=crs, transform=affine)
    with Locator(path) as locator:
        assert {locator.locate(photo).status for photo in photos} == {"uncertain"}


def test_the_expected_view_has_the_photos_colours_where_they_are(walks, locator):
    photo = walks.photos("panorama")[2]
    result = locator.locate(photo)
    pictures = read_photo(photo).pixels(128), locator.expected_view(result, width=128)
    seen, expected = (rgb[35:].astype(float) @ (-1, 2, -1) for rgb in pictures)
    assert np.corrcoef(seen.ravel(), expected.ravel())[0, 1] > 0.4
    assert set(result.candidates[0].evidence) == {"likeness", "agreement", "ssim"}


@pytest.fixture
def references(demo, walks, tmp_path):
    """Every other photo of a walk, on a map that shows nothing."""
    folder, (rgb, crs, affine) = tmp_path / "references", read_raster(demo.map)
    (folder / "photos").mkdir(parents=True)
    save_raster(folder / "map.tif", np.full_like(rgb, 128), crs=crs, transform=affine)
    poses = {
        shutil.copy(photo, folder / "photos").rsplit("/")[-1]: walks.poses[photo.name]
        for photo in walks.photos("perspective")[::2]
    }
    (folder / "site.json").write_text(json.dumps({"poses": poses}))
    return folder


@pytest.mark.parametrize("headings", [True, False])
def test_references_place_photos_that_the_map_cannot(walks, references, tmp_path, headings):
    if not headings:
        (references / "site.json").write_text(
            (references / "site.json").read_text().replace("theta", "x_")
        )
    photo = untagged(walks.photos("perspective")[3], tmp_path)
    result = json.loads(
        run("locate", references / "map.tif", photo, "--references", references, "--json").stdout
    )
    assert result["status"] == "located"
    assert is_hit(
        SimpleNamespace(**result["candidates"][0]["pose_3dof"]), walks.poses[photo.name], 3
    )


def test_a_fixed_camera_gets_its_references_pose_and_a_stranger_none(
    demo, walks, references, tmp_path
):
    photo = walks.photos("perspective")[2]
    later = retouched(photo, tmp_path / "later.jpg", lambda rgb: (rgb * 0.6 + 20).astype(np.uint8))
    true = walks.poses[photo.name]
    stranger = max(
        demo.photos("perspective"),
        key=lambda each: miss(SimpleNamespace(**demo.poses[each.name]), true),
    )
    with Locator(references / "map.tif", references=references) as locator:
        again, other = locator.locate(later), locator.locate(stranger)
    assert (again.status, other.status) == ("located", "uncertain")
    assert again.candidates[0].evidence["reference"] == photo.name
    assert is_hit(again.candidates[0].pose, true, 0.5, 1)


def test_a_profile_straightens_a_fisheye(demo, locator, tmp_path):
    photo = by_day(demo, "drone")[0]
    focal_px, true = read_photo(photo).tags.focal_px, demo.poses[photo.name]
    arms = (np.dstack(np.meshgrid(np.arange(640), np.arange(480))) - (319.5, 239.5)) / focal_px
    angles = np.linalg.norm(arms, axis=2, keepdims=True)
    source = (arms * np.tan(angles) / angles * focal_px + (319.5, 239.5)).astype(np.float32)
    bent = save_photo(
        tmp_path / "a.jpg",
        cv2.remap(read_photo(photo).pixels(640), source, None, cv2.INTER_LINEAR),
        Model="Hawk",
    )
    wide_deg = math.degrees(2 * math.atan(320 / focal_px))
    profile = CameraProfile(
        "hawk", "drone", "hawk", true["height_m"], abs(true["tilt_deg"]), wide_deg, fisheye=True
    )
    straightened, plain = (
        locator.locate(bent, LocateOptions(profiles=(each,))).candidates[0]
        for each in (profile, replace(profile, fisheye=False))
    )
    assert is_hit(straightened.pose, true, 2, 1)
    assert straightened.evidence["agreement"] > plain.evidence["agreement"]


def test_an_adapted_model_is_used_and_judged_on_other_photos(demo, walks, locator, tmp_path):
    report = json.loads(run("adapt", walks.folder, "--out", tmp_path / "model", "--json").stdout)
    assert (report["photos"], report["skipped"]) == (12, 6)
    assert report["after"]["top_3"] >= 6
    photo = walks.photos("perspective")[0]
    with Locator(demo.map, model=tmp_path / "model") as adapted:
        after, before = adapted.locate(photo), locator.locate(photo)
    assert after.model.startswith(f"{before.model}+")
    assert after.candidates[0].evidence["likeness"] > before.candidates[0].evidence["likeness"]
    assert "not empty" in run("adapt", walks.folder, "--out", tmp_path / "model", status=2).stderr


def test_too_few_posed_photos_are_refused(references, tmp_path):
    assert "needs 10" in run("adapt", references, "--out", tmp_path / "model", status=2).stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.thorough
def test_priming_on_one_site_points_the_way_of_the_shipped_head(locator, monkeypatch):
    monkeypatch.setattr(priming, "_SIZE_M", 84 * 1.2)
    monkeypatch.setattr(priming, "_PHOTOS", 12)
    fresh, shipped = priming.prime(locator.runtime, 1), Head.load(DEFAULT_HEAD)
    assert np.corrcoef(fresh.horizon[:-1, 0], shipped.horizon[:-1, 0])[0, 1] > 0.5
    assert fresh.ground.shape == shipped.ground.shape
