import numpy as np
import pytest
import rasterio
from PIL import Image
from pyproj import CRS
from rasterio.enums import ColorInterp
from rasterio.transform import Affine

from localization.errors import BadMap, MapTooCoarse
from localization.levels import Box, Levels
from localization.maps import describe_map, open_map
from tests.making import UTM, noise, save_raster


def whole(path, **options):
    with open_map(path, **options) as overhead:
        width, height = overhead.width, overhead.height
        return overhead.read_window(0, 0, width, height, width, height)


@pytest.mark.parametrize("kind", ["nodata", "alpha", "mask", "white", "black"])
def test_what_is_not_imagery_is_masked(tmp_path, kind):
    rgb, valid = noise(120, 80), np.ones((80, 120), bool)
    valid[:, :30] = False
    rgb[~valid] = {"white": 255, "black": 0}.get(kind, 7)
    # A white roof is imagery.
    rgb[30:40, 70:80] = 255
    if kind == "alpha":
        rgb = np.dstack([rgb, valid * np.uint8(255)])
    more = {
        "nodata": {"nodata": 7},
        "mask": {"mask": valid},
        "alpha": {"alpha": "yes", "photometric": "rgb"},
    }
    patch = whole(save_raster(tmp_path / "map.tif", rgb, **UTM, **more.get(kind, {})))
    assert (patch.valid == valid).all()
    assert (patch.rgb[valid] == rgb[valid][:, :3]).all()


def test_a_deep_map_has_one_stretch_for_all_windows(tmp_path):
    ramp = np.tile(np.linspace(1000, 9000, 200).astype(np.uint16)[:, None], (50, 1, 3))
    path = save_raster(tmp_path / "map.tif", ramp, **UTM)
    with open_map(path) as overhead:
        left = overhead.read_window(0, 0, 100, 50, 100, 50)
    assert (left.rgb == whole(path).rgb[:, :100]).all()
    assert left.rgb[0, -1, 0] == pytest.approx(127, abs=2)


def test_a_plain_image_needs_a_scale_and_a_georeferenced_one_refuses_another(tmp_path):
    plain = save_raster(tmp_path / "plan.png", noise(), "PNG")
    with pytest.raises(BadMap, match="scale is unknown"):
        open_map(plain)
    with open_map(plain, 0.2) as overhead:
        assert overhead.frame.size_m == pytest.approx([12.8, 9.6])
    with pytest.raises(BadMap, match=r"says 0\.5 metres"):
        open_map(save_raster(tmp_path / "map.tif", noise(), **UTM), 0.2)


def test_a_pointer_file_is_refused_whatever_its_name(tmp_path):
    (tmp_path / "map.tif").write_text(
        '<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand dataType="Byte"/></VRTDataset>'
    )
    with pytest.raises(BadMap, match="not a kind of map"):
        open_map(tmp_path / "map.tif", 1)


def test_a_south_up_raster_is_not_mirrored_on_the_ground(tmp_path):
    rgb = noise(64, 48).repeat(4, 0).repeat(4, 1)
    flipped = UTM | {"transform": UTM["transform"] * Affine(1, 0, 0, 0, -1, len(rgb))}
    with open_map(save_raster(tmp_path / "map.tif", rgb[::-1], **flipped)) as overhead:
        level = Levels(overhead).read(0.5, Box(0, 0, 256, 192))
    assert np.abs(level.rgb - rgb.astype(int))[1:-1, 1:-1].mean() < 3


def test_changed_pixels_change_the_fingerprint(tmp_path):
    def fingerprint(seed):
        with open_map(save_raster(tmp_path / "map.tif", noise(seed=seed), **UTM)) as overhead:
            return overhead.fingerprint

    assert fingerprint(0) == fingerprint(0) != fingerprint(1)


@pytest.mark.parametrize("kind", ["bgr", "infrared", "palette", "float"])
def test_the_right_bands_give_the_colours(tmp_path, kind):
    rgb = np.array([[[250, 10, 130], [10, 130, 250]]], np.uint8).repeat(8, 0).repeat(8, 1)
    stored = {
        "bgr": rgb[..., ::-1],
        "infrared": np.dstack([rgb, np.zeros_like(rgb[..., 0])]),
        "palette": (rgb[..., :1] == 10).view(np.uint8),
        "float": rgb / np.float32(255),
    }[kind]
    path = save_raster(tmp_path / "map.tif", stored, photometric="minisblack", **UTM)
    with rasterio.open(path, "r+") as raster:
        if kind == "bgr":
            raster.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
        if kind == "palette":
            raster.write_colormap(1, {0: (250, 10, 130), 1: (10, 130, 250)})
    patch = whole(path)
    assert patch.valid.all()
    assert np.abs(patch.rgb - rgb.astype(int)).max() <= (10 if kind == "float" else 0)


def test_the_paper_of_a_site_plan_is_no_border(tmp_path):
    plan = np.full((200, 300, 3), 255, np.uint8)
    plan[50:150, 60:200] = 0
    plan[52:148, 62:198] = 255
    assert whole(save_raster(tmp_path / "plan.png", plan, "PNG"), metres_per_pixel=0.1).valid.all()


@pytest.mark.parametrize("crs_name", ["site.prj", "SITE.PNG.prj", "site-srs.wkt"])
def test_sidecars_beside_an_image_place_it_and_another_images_do_not(tmp_path, crs_name):
    path = tmp_path / "site.png"
    Image.fromarray(noise()).save(path)
    (tmp_path / "site.pgw").write_text("0,5\r\n0\r\n0\r\n-0,5\r\n500000,25\r\n5499999,75", "utf-16")
    (tmp_path / "site-2.prj").write_text(CRS(3857).to_wkt())
    with pytest.raises(BadMap, match="no usable coordinate system"):
        open_map(path)
    (tmp_path / crs_name).write_text(CRS(32632).to_wkt("WKT1_ESRI"))
    with open_map(path) as overhead:
        assert overhead.frame.affine == UTM["transform"][:6]
        assert CRS(overhead.frame.crs_wkt).to_epsg() == 32632


def test_a_map_too_coarse_to_use_is_described_but_refused(tmp_path):
    path = save_raster(
        tmp_path / "map.tif",
        noise(),
        crs="EPSG:32632",
        transform=UTM["transform"] * Affine.scale(60),
    )
    assert describe_map(path)["metres_per_pixel"] == pytest.approx([30, 30], rel=1e-3)
    with pytest.raises(MapTooCoarse, match="pixels of 30 m"):
        open_map(path)


def test_a_local_grid_in_feet_gives_the_scale(tmp_path):
    crs = 'LOCAL_CS["Mine grid",UNIT["foot",0.3048],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
    with open_map(save_raster(tmp_path / "map.tif", noise(), **UTM | {"crs": crs})) as overhead:
        assert (overhead.frame.metres_per_pixel, overhead.frame.crs_wkt) == ((0.1524, 0.1524), None)


@pytest.mark.parametrize(
    ("kind", "fill"), [(np.uint16, 0), (np.uint16, 65535), (np.float32, -9999)]
)
def test_an_untagged_fill_is_masked_and_does_not_set_the_stretch(tmp_path, kind, fill):
    pixels = (noise(120, 80).astype(kind) * 8 + 7000).astype(kind)
    pixels[:, :30] = fill
    patch = whole(save_raster(tmp_path / "map.tif", pixels, **UTM))
    assert not patch.valid[:, :30].any()
    assert patch.rgb[:, 34:].std() > 60


def test_small_pngs_are_read_as_they_look_or_refused(tmp_path):
    path, lines = tmp_path / "plan.png", np.indices((90, 90))[0] % 9 > 0
    Image.fromarray(lines).save(path)
    assert (whole(path, metres_per_pixel=1).rgb[..., 0] == 255 * lines).all()
    Image.fromarray(noise()).quantize(4).save(path, transparency=bytes([0, 0, 255, 255]))
    with Image.open(path) as image:
        assert (whole(path, metres_per_pixel=1).valid == (np.asarray(image) > 1)).all()
    Image.fromarray(noise(200, 200)).save(path)
    path.write_bytes(path.read_bytes()[:60_000])
    with pytest.raises(BadMap, match="damaged"):
        whole(path, metres_per_pixel=1)


def test_sidecars_that_cannot_be_followed_are_refused(tmp_path):
    path = save_raster(tmp_path / "a.tif", noise())
    points = (
        "<SourceGCPs><Double>1</Double></SourceGCPs><TargetGCPs><Double>31</Double></TargetGCPs>"
    )
    warped = f"<P><Metadata><GeodataXform>{points}</GeodataXform></Metadata></P>"
    for cause, sidecars in {
        "warps": {"a.aux.xml": warped.encode()},
        "disagree": {"a.tfw": b"1 0 0 -1 5 5", "a.jgw": b"2 0 0 -2 5 5"},
    }.items():
        with pytest.raises(BadMap, match=cause):
            open_map(path, 1, sidecars)
