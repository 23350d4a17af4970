import json
import math

import pytest

from localization.errors import BadOption
from localization.maps import open_map
from localization.sites import read_site
from localization.truth import read_truth
from tests.making import UTM, noise, save_photo, save_raster

CLEAN = "photo,lat,lon,heading_deg\nä.jpg,49.6525,9.0001,90\nb/c.jpg,49.6524,9.0002,\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "photos" / "b").mkdir(parents=True)
    for name in ("ä.jpg", "b/c.jpg", "b/twin.jpg", "twin.png"):
        save_photo(tmp_path / "photos" / name)
    save_raster(tmp_path / "map.tif", noise(), **UTM)

    def read(text, encoding="utf-8", name="truth.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        with open_map(tmp_path / "map.tif") as overhead:
            truths = read_truth(read_site(tmp_path), overhead.frame)
        return {path.name: (*truth.xy_m, truth.heading_rad) for path, truth in truths.items()}

    return read


def test_a_clean_table_gives_ground_poses(read):
    truths = read(CLEAN)
    assert truths["ä.jpg"] == pytest.approx((7.2, 4.7, math.pi / 2), abs=0.1)
    assert truths["c.jpg"][2] is None


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", ";").replace("9.", "9,"), "cp1252"),
        ("Survey of May,,,\n\n" + CLEAN + ",,,\n\n", "utf-8"),
        (
            CLEAN.replace("photo,lat,lon,heading_deg", "Photo, Latitude, LON, Heading (deg)"),
            "utf-8",
        ),
        (CLEAN.replace("b/c.jpg", "photos\\b\\C.JPG").replace("ä", "a\u0308"), "utf-8"),
        (CLEAN + CLEAN, "utf-8"),
        (CLEAN.replace(",90", ",−270"), "utf-8"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same(read, text, encoding):
    assert read(text, encoding) == {name: pytest.approx(pose) for name, pose in read(CLEAN).items()}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("twin,49.6525,9,0", "several photos"),
        ("gone.jpg,49.6525,9,0", "no photo named"),
        ("c.jpg,49,6525,9,0001,0", "decimal comma"),
        ("c.jpg,north,9,0", "lat is 'north'"),
        ("c.jpg,inf,9,0", "lat is 'inf'"),
        ("c.jpg,,9,0", "is empty"),
        ("twin.png,9,49.6525,0", "swapped"),
        ("c.jpg,49.6525,9,0", "earlier line"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(read, row, cause):
    with pytest.raises(BadOption, match=f"line 4: .*{cause}"):
        read(CLEAN + row)


def test_pixel_poses_come_before_the_table(read):
    read(CLEAN)
    poses = {"ä.jpg": {"x": 10, "y": 20, "theta": 1}}
    truths = read(json.dumps({"poses": poses}), name="site.json")
    assert truths["ä.jpg"] == pytest.approx((5, 10, 1), abs=0.01)
    assert "c.jpg" in truths
    with pytest.raises(BadOption, match="must be numbers"):
        read(json.dumps({"poses": {"ä.jpg": {"x": "10", "y": 20}}}), name="site.json")
