import csv
import io
import json
import math

import numpy as np
import pytest
import shapely
from pyogrio.raw import read
from pyproj import Geod, Transformer

from localization.photos import read_photo
from tests.webapp import files
from tests.webapp.calls import error_code, streamed, unzipped

TEXT = '=HYPERLINK("x");+1 <b>é</b>'


def exported(client, **query):
    response = client.get(f"{client.api}/export", query)
    assert response.status_code == 200, response.content
    return response.content


def rows(client, **query):
    return list(csv.DictReader(io.StringIO(exported(client, **query).decode("utf-8-sig"))))


def in_crs(epsg, x, y):
    return Transformer.from_crs(32632, epsg, always_xy=True).transform(*files.NORTH_UP @ (x, y))


def test_a_table_says_where_each_pose_is_from_and_gives_no_guess_unasked(admin, placed):
    placed("located", "a", pose_3dof={"x": -5.5, "y": 100, "theta": math.pi})
    admin.decide(placed("uncertain", "b"), "flagged", rank=2, reason="other", note="fog")
    placed("uncertain", "c")
    admin.decide(placed("located", "d"), "rejected")
    keys = ["photo", "x", "heading_deg", "status", "review", "pose_from", "reviewer", "note"]
    table = rows(admin, crs="pixels")
    assert [[row[key] for key in keys] for row in table] == [
        ["a", "-5.5", "180.0", "located", "pending", "model", "", ""],
        ["b", "100.0", "229.18", "uncertain", "flagged", "reviewer", "ana", "fog"],
        ["c", "", "", "uncertain", "pending", "", "", ""],
        ["d", "", "", "located", "rejected", "", "ana", ""],
    ]
    assert {(row["model"], row["heading_reference"], row["crs"]) for row in table} == {
        ("staged", "map up", "pixels")
    }
    (guess,) = rows(admin, crs="pixels", uncertain="true", name="c")
    assert (guess["x"], guess["pose_from"]) == ("450.0", "model, uncertain")


@pytest.mark.parametrize(
    ("kind", "epsg"), [("geojson", 4326), ("geojson", 31467), ("gpkg", 31467), ("kml", 4326)]
)
def test_a_gis_reads_each_format_back_in_its_system(admin, placed, tmp_path, kind, epsg):
    placed(name=TEXT)
    placed("failed", "none")
    path = tmp_path / f"out.{kind}"
    path.write_bytes(exported(admin, format=kind, crs=f"epsg:{epsg}"))
    about, _, shapes, fields = read(path)
    columns = dict(zip(about["fields"], fields, strict=True))
    point, nowhere = shapely.from_wkb(shapes)
    assert (about["crs"], nowhere) == (f"EPSG:{epsg}", None)
    assert (point.x, point.y) == pytest.approx(
        in_crs(epsg, 450, 100), abs=1e-8 if epsg == 4326 else 1e-3
    )
    ahead = in_crs(4326, 450 + math.sin(1), 100 - math.cos(1))
    bearing = Geod(ellps="WGS84").inv(*in_crs(4326, 450, 100), *ahead)[0]
    assert columns["heading_deg"][0] == pytest.approx(bearing, abs=0.01)
    assert columns["Name" if kind == "kml" else "photo"][0] == TEXT
    assert [columns[key][0] for key in ("heading_reference", "review", "model")] == [
        "true north",
        "pending",
        "staged",
    ]


@pytest.mark.parametrize("kind", ["csv", "geojson", "gpkg", "kml"])
@pytest.mark.parametrize("table", ["photos", "marks"])
def test_an_empty_selection_still_exports(admin, kind, table):
    admin.add_map()
    assert exported(admin, format=kind, table=table)


def test_pixels_lie_on_the_raster_as_a_gis_draws_it(admin, placed):
    placed()
    (feature,) = json.loads(exported(admin, format="geojson", crs="pixels"))["features"]
    assert (feature["geometry"]["coordinates"], feature["properties"]["y"]) == ([450, -100], 100)


def test_a_spreadsheet_runs_no_text_as_a_formula(admin, placed):
    admin.decide(placed(name=TEXT), "flagged", reason="other", note="@SUM(1)\n-2")
    (row,) = rows(admin)
    assert (row["photo"], row["note"]) == ("'=HYPERLINK(\"x\");'+1 <b>é</b>", "'@SUM(1)\n'-2")


def test_defects_export_with_their_notes(admin, placed):
    photo = placed()
    point = admin.do(f"photos/{photo['id']}/marks", u=0.5, v=0.9, note="Crack")["point"]
    admin.do(f"photos/{photo['id']}/marks", u=0.5, v=0.1, note="Gutter")
    crack, gutter = rows(admin, table="marks", crs="32632")
    assert (float(crack["x"]), float(crack["y"])) == pytest.approx(
        files.NORTH_UP @ (point["x"], point["y"]), abs=0.01
    )
    assert [(row["note"], row["kind"]) for row in (crack, gutter)] == [
        ("Crack", "point"),
        ("Gutter", "bearing from the camera"),
    ]


@pytest.mark.parametrize(
    "query",
    [
        {"crs": "EPSG:1"},
        {"crs": "EPSG:5703"},
        {"crs": "+init=/etc/passwd"},
        {"format": "kml", "crs": "28992"},
        {"format": "photos", "crs": "pixels"},
    ],
)
def test_a_system_that_cannot_be_used_is_refused(admin, query):
    admin.add_map()
    assert error_code(admin.get(f"{admin.api}/export", query | {"check": "true"})) in (4005, 4100)


def test_a_map_with_no_georeference_exports_pixels_alone(admin, placed):
    admin.add_map(files.picture(files.quartered()), metres_per_pixel=1)
    placed()
    assert rows(admin)[0]["crs"] == "pixels"
    assert b"no place on the globe" in admin.get(f"{admin.api}/export?format=kml").content


def test_copies_get_the_pose_as_gps_tags_and_the_original_stays(admin, placed, tmp_path):
    original = files.tagged(at=(0, 0), model="Hawk")
    photo = admin.decide(placed(name="../a.JPG", content=original), rank=2)
    placed(name="A.png", content=files.picture(files.quartered()))
    placed(name="a.jpg")
    placed("uncertain", "doubt.jpg")
    contents = unzipped(admin.get(f"{admin.api}/export?format=photos"))
    assert b"doubt.jpg" in contents.pop("left-out.csv")
    assert sorted(contents) == [
        "photos/A.png.jpg",
        f"photos/a-{photo['id'] + 2}.jpg",
        "photos/a.JPG",
    ]
    for name, content in {"copy": contents["photos/a.JPG"], "original": original}.items():
        (tmp_path / name).write_bytes(content)
    copy = read_photo(tmp_path / "copy")
    assert (copy.tags.lon, copy.tags.lat) == pytest.approx(in_crs(4326, 100, 300), abs=1e-8)
    assert (copy.tags.heading_deg, copy.tags.model) == (pytest.approx(229.18, abs=0.01), "Hawk")
    assert np.array_equal(copy.pixels(99), read_photo(tmp_path / "original").pixels(99))
    assert streamed(admin.get(photo["original_url"])) == original
