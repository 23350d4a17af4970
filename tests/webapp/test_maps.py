import io
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import CRS
from rasterio.transform import Affine

from tests.webapp import files
from tests.webapp.calls import error_code, streamed, unzipped
from webapp import limits

PLAIN = files.picture(files.quartered())
WORLD = b"0.5\n0\n0\n-0.5\n500000.25\n5499999.75\n"
PRJ = CRS.from_epsg(32632).to_wkt("WKT1_ESRI").encode()
AUXILIARY = b"<PAMDataset><SRS>%b</SRS><GeoTransform>%b</GeoTransform></PAMDataset>" % (
    PRJ,
    b"500000, 0.5, 0, 5500000, 0, -0.5",
)


def get_tile(client, overhead, level, column, row):
    return client.get(overhead["tile_url"].format(level=level, column=column, row=row))


def test_a_geotiff_keeps_its_grid_pixels_and_georeference(operator, stored_files):
    overhead = operator.add_map().json()
    assert overhead["affine"] == list(files.NORTH_UP[:6])
    assert overhead["crs_wkt"].startswith("PROJCRS[")
    assert overhead["metres_per_pixel"] == pytest.approx([0.5002, 0.5002], abs=1e-4)
    with rasterio.open(io.BytesIO(streamed(operator.get(overhead["file_url"])))) as copy:
        assert copy.transform == files.NORTH_UP
        assert (copy.read().transpose(1, 2, 0) == files.quartered()).all()
    assert stored_files() == ["map.tif"]


@pytest.mark.parametrize(
    "sidecars",
    [
        {"site.pgw": WORLD, "site.prj": PRJ},
        {"SITE.WLD": b"\xef\xbb\xbf" + WORLD.replace(b"\n", b"\r\n"), "other.wkt": PRJ},
        {"site.pgw": WORLD.replace(b".", b",").decode().encode("utf-16"), "site.prj": PRJ},
        {"site.png.aux.xml": AUXILIARY},
    ],
    ids=["plain", "windows", "decimal commas", "aux.xml"],
)
def test_sidecars_place_a_plain_image(operator, sidecars):
    overhead = operator.add_map(PLAIN, "site.png", sidecars=sidecars).json()
    assert overhead["affine"] == list(files.NORTH_UP[:6])
    assert CRS(overhead["crs_wkt"]).to_epsg() == 32632


@pytest.mark.parametrize("sidecars", [{}, {"site.pgw": WORLD}], ids=["alone", "no crs"])
def test_a_map_of_unknown_scale_takes_one_without_a_new_upload(operator, worker, sidecars):
    url = operator.upload(PLAIN, "site.png")
    assert error_code(operator.finish_map(url, sidecars)) == 4106
    for impossible in ("0", "-1", "nan"):
        assert operator.finish_map(url, sidecars, impossible).status_code == 400
    overhead = operator.finish_map(url, sidecars, "0.25").json()
    assert (overhead["metres_per_pixel"], overhead["crs_wkt"]) == ([0.25, 0.25], None)
    operator.add_photo()
    assert worker.claim()["map"]["metres_per_pixel"] == 0.25


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.pgw", b"1 2 3"),
        ("a.pgw", b"0 0 0 0 1 1"),
        ("a.pgw", b"nan 0 0 -1 1 1"),
        ("a.prj", b"Mercator, I think"),
        ("a.png.aux.xml", b"<open"),
        ("a.txt", b"notes"),
    ],
)
def test_a_bad_sidecar_is_refused_by_name(operator, name, content):
    error = operator.add_map(PLAIN, sidecars={name: content}).json()["error"]
    assert error["code"] == 4004
    assert name in error["message"]


def test_a_pointer_to_another_file_is_no_map(operator, tmp_path):
    (tmp_path / "private.tif").write_bytes(files.geotiff())
    source = f"<SimpleSource><SourceFilename>{tmp_path}/private.tif</SourceFilename></SimpleSource>"
    band = f'<VRTRasterBand dataType="Byte" band="1">{source}</VRTRasterBand>'
    pointer = f'<VRTDataset rasterXSize="600" rasterYSize="400">{band}</VRTDataset>'
    assert error_code(operator.add_map(pointer.encode(), metres_per_pixel=1)) == 4004


def test_a_map_cut_short_is_refused_under_its_own_name(operator):
    error = operator.add_map(files.geotiff()[:200_000], "ortho.tif").json()["error"]
    assert error["message"].startswith("ortho.tif is damaged")
    assert operator.get(operator.api).json()["map"] is None


def test_chunks_may_repeat_but_not_skip_or_overrun(operator):
    content = files.geotiff()
    url = operator.begin_upload(len(content)).json()["url"]
    assert operator.put_chunk(url, 1000, content[1000:]).status_code == 409
    for _ in range(2):
        assert operator.put_chunk(url, 0, content[:1000]).json()["received"] == 1000
    assert operator.finish_map(url).status_code == 409
    assert operator.put_chunk(url, 1000, content).status_code == 400
    operator.put_chunk(url, 1000, content[1000:])
    assert operator.finish_map(url).status_code == 201


def test_a_map_past_the_limit_is_refused_before_it_is_sent(operator):
    assert operator.begin_upload(limits.UPLOAD_BYTES + 1).status_code == 413


def test_only_an_admin_adds_a_version_and_its_photos_are_located_again(admin, operator, placed):
    placed()
    assert error_code(operator.add_map()) == 4103
    half = files.quartered()
    half[:, 200:] = 0
    second = admin.add_map(files.geotiff(files.NORTH_UP @ Affine.scale(4), rgb=half)).json()
    assert [(each["version"], each["is_current"]) for each in admin.ask("maps")["maps"]] == [
        (1, False),
        (2, True),
    ]
    assert second["report"]["source"] == "GTiff, 3 × uint8"
    assert second["report"]["imagery_ha"] == pytest.approx(32, abs=1)
    assert ["too coarse" in second["report"]["notes"][0], len(second["report"]["notes"])] == [
        True,
        2,
    ]
    assert [(photo["status"], photo["pose"]) for photo in admin.photos()] == [("queued", None)]


def test_tiles_follow_the_grid_and_are_clear_beyond_its_edge(operator):
    overhead = operator.add_map().json()
    assert overhead["levels"] == 3
    whole = np.asarray(Image.open(io.BytesIO(get_tile(operator, overhead, 2, 0, 0).content)))
    assert [tuple(whole[y, x, :3]) for y in (25, 75) for x in (37, 112)] == files.QUARTERS
    assert whole[:100, :150, 3].all()
    assert np.count_nonzero(whole[..., 3]) == 100 * 150
    assert "private" in get_tile(operator, overhead, 0, 1, 0)["Cache-Control"]
    for outside in [(0, 3, 0), (0, 0, 2), (3, 0, 0), (10**30, 0, 0)]:
        assert get_tile(operator, overhead, *outside).status_code == 404


def test_adjoining_images_with_one_prj_are_one_map(operator, stored_files):
    halves = np.hsplit(files.quartered(), 2)
    urls = [
        operator.upload(files.picture(half), f"{name}.png")
        for name, half in zip("ab", halves, strict=True)
    ]
    sidecars = {"a.pgw": WORLD, "b.pgw": WORLD.replace(b"500000", b"500150"), "site.prj": PRJ}
    overhead = operator.finish_map(urls[1], sidecars, others=urls[:1]).json()
    assert (overhead["name"], overhead["affine"]) == ("b.png and 1 more", list(files.NORTH_UP[:6]))
    with rasterio.open(io.BytesIO(streamed(operator.get(overhead["file_url"])))) as copy:
        assert (copy.read().transpose(1, 2, 0) == files.quartered()).all()
    assert stored_files() == ["map.tif"]


def control(x, y, shift_px=(0, 0)):
    east, north = files.lon_lat(x + shift_px[0], y + shift_px[1])
    return {"x": x, "y": y, "east": east, "north": north}


def test_a_plain_image_waits_for_its_control_points_and_is_then_used(operator, worker):
    operator.add_photo(files.tagged(at=(300, 200)))
    overhead = operator.add_map(PLAIN, "site.png", unscaled=True).json()
    assert (operator.ask("")["map"], worker.claim()) == (None, None)
    assert get_tile(operator, overhead, 0, 0, 0).status_code == 200
    path, points = f"maps/{overhead['id']}/placing", [control(10, 20), control(590, 380)]
    assert operator.do(path, points=points, check=True)["metres_per_pixel"] == pytest.approx(
        [0.5, 0.5], abs=0.001
    )
    assert operator.ask("")["map"] is None
    placed = operator.do(path, points=points)["map"]
    gps = operator.look(operator.photos()[0])["gps"]
    assert (gps["x"], gps["y"]) == pytest.approx((300, 200), abs=0.05)
    job = worker.claim()
    with rasterio.open(io.BytesIO(streamed(worker.fetch(job, "map")))) as copy:
        assert (list(copy.transform[:6]), job["map"]["metres_per_pixel"]) == (
            placed["affine"],
            None,
        )
    assert error_code(operator.send(path, points=points)) == 4103


def test_correcting_a_shift_keeps_every_pose_on_its_pixel(admin, worker, placed, stored_files):
    photo = admin.decide(placed(content=files.tagged(at=(300, 200))), rank=2)
    other, frozen = placed(), admin.do("training-sets", name="Before")
    before = unzipped(admin.get(f"{admin.api}/training-sets/{frozen['id']}"))
    reply = admin.do(f"maps/{photo['map']}/placing", points=[control(50, 60, (12, -16))])
    assert (reply["kind"], reply["moved_m"]) == ("shift", pytest.approx(10, abs=0.02))
    assert reply["map"]["affine"] == pytest.approx(
        (files.NORTH_UP @ Affine.translation(12, -16))[:6], abs=1e-3
    )
    after = admin.look(photo)
    assert [after["pose"], admin.look(other)["result"]] == [photo["pose"], other["result"]]
    assert (after["gps"]["x"], after["gps"]["y"]) == pytest.approx((288, 216), abs=0.01)
    assert (worker.claim(), stored_files().count("map.tif")) == (None, 2)
    assert unzipped(admin.get(f"{admin.api}/training-sets/{frozen['id']}")) == before


def test_a_new_scale_locates_the_photos_again_but_keeps_decisions(admin, worker, placed):
    admin.add_map(PLAIN, metres_per_pixel=1)
    photo = admin.decide(placed(), rank=2)
    admin.do(f"maps/{photo['map']}/placing", metres_per_pixel=0.5)
    assert (worker.claim()["map"]["metres_per_pixel"], admin.look(photo)["pose"]) == (
        0.5,
        photo["pose"],
    )
    admin.do("cancel")
    assert admin.look(photo)["result"] is None


def test_a_correction_leaves_decisions_from_the_same_imagery_on_their_pixels(admin, placed):
    photo = admin.decide(placed(), rank=1)
    admin.do(f"maps/{admin.add_map().json()['id']}/placing", points=[control(50, 60, (60, 0))])
    assert admin.look(photo)["pose"] == photo["pose"]


def test_a_map_that_the_disk_has_no_room_for_is_refused_before_it_is_sent(admin, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100))
    assert error_code(admin.begin_upload(101)) == 4113
