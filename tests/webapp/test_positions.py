import math

import pytest
from PIL.ExifTags import GPS

from tests.making import gpx, save_photo
from tests.webapp import files
from tests.webapp.calls import error_code
from webapp import limits


def table(*rows):
    lines = (
        f"{name},{files.lon_lat(x, y)[1]},{files.lon_lat(x, y)[0]},{deg}"
        for name, x, y, deg in rows
    )
    return "\n".join(["photo,lat,lon,heading_deg", *lines]).encode()


def test_a_table_gives_priors_until_the_tags_are_given_back(operator, worker, placed):
    photo = placed(name="a.jpg", content=files.tagged(at=(-900, 0)))
    placed(name="b.jpg")
    content = table(("a.jpg", 100, 50, 90), ("z.jpg", 1, 1, ""))
    reply = operator.add_positions("priors", content).json()
    assert (reply["queued"], len(reply["notes"])) == (1, 2)
    assert operator.add_positions("priors", content).json()["queued"] == 0
    position = worker.claim()["photo"]["position"]
    assert (position["lon"], position["lat"], position["heading_deg"]) == (
        *files.lon_lat(100, 50),
        90,
    )
    moved = operator.look(photo)
    expected = {"x": 100, "y": 50, "theta": math.pi / 2, "error_m": None}
    assert (moved["gps"], moved["off_map"]) == (pytest.approx(expected, abs=0.01), False)
    operator.do("priors", tags=True)
    assert (worker.claim()["photo"]["position"], operator.look(photo)["off_map"]) == (None, True)


def test_a_track_is_matched_by_time_within_the_chosen_photos(operator, placed):
    chosen, other = (placed(content=files.tagged(seed, second=30)) for seed in (1, 2))
    track = gpx([(0, *files.lon_lat(0, 0)), (40, *files.lon_lat(40, 0))]).encode()
    refusal = operator.add_positions("priors", track, "walk.gpx").json()["error"]
    assert ("walk.gpx" in refusal["message"], "+02:00 would fit" in refusal["hint"]) == (True, True)
    operator.add_positions(
        "priors", track, "walk.gpx", clock_offset="+02:00:10", ids=[chosen["id"]]
    )
    assert (operator.look(chosen)["gps"]["x"], operator.look(other)["gps"]) == (
        pytest.approx(20, abs=0.01),
        None,
    )


def test_known_poses_become_decisions_but_overrule_nobody(reviewer, placed):
    rows = {
        "new": "uncertain",
        "agreed": "located",
        "elsewhere": "located",
        "headless": "uncertain",
    }
    for name, status in rows.items():
        placed(status, name)
    reviewer.decide(placed(name="reviewed"), rank=2)
    known = [("new", 20, 30, 180), ("agreed", 451, 100, 57), ("elsewhere", 20, 30, 0)]
    content = table(*known, ("headless", 20, 30, ""), ("reviewed", 20, 30, 0))
    reply = reviewer.add_positions("known-poses", content).json()
    assert (reply["accepted"], len(reply["notes"])) == (2, 3)
    poses = {each["name"]: each["pose"] for each in reviewer.photos(review="corrected")}
    assert list(poses) == ["agreed", "new"]
    assert poses["new"] == pytest.approx({"x": 20, "y": 30, "theta": math.pi}, abs=0.01)


def test_a_drones_own_tags_can_be_its_known_pose(reviewer, placed, tmp_path):
    lon, lat = files.lon_lat(20, 30)
    xmp = {
        "GpsLatitude": lat,
        "GpsLongitude": lon,
        "GimbalPitchDegree": -90,
        "GimbalYawDegree": -90,
    }
    photo = placed("failed", content=save_photo(tmp_path / "a.jpg", xmp=xmp).read_bytes())
    assert reviewer.do("known-poses", tags=True)["accepted"] == 1
    assert reviewer.look(photo)["pose"] == pytest.approx(
        {"x": 20, "y": 30, "theta": 1.5 * math.pi}, abs=0.01
    )


def test_a_photo_with_a_void_gps_tag_says_so(operator, tmp_path):
    void = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (0, 0, 0)}
    photo = operator.add_photo(save_photo(tmp_path / "a.jpg", gps=void).read_bytes()).json()
    assert operator.look(photo)["gps_no_fix"]


def test_too_many_calls_or_too_much_json_is_refused(operator, admin, settings):
    assert error_code(operator.send("batches", name="x" * limits.JSON_BYTES)) == 4113
    settings.CALLS_A_MINUTE = 3
    *allowed, refused = (operator.get(operator.api) for _ in range(3))
    assert ([each.status_code for each in allowed], error_code(refused)) == ([200, 200], 4129)
    assert 0 < int(refused["Retry-After"]) <= 60
    assert admin.get(admin.api).status_code == 200
