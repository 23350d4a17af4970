import errno
import resource

import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine

from localization.converting import map_files, one_file, open_source, write_map
from localization.errors import BadMap
from localization.maps import open_map
from tests.crossfix.running import run
from tests.making import UTM, noise, read_raster, save_raster

UNCHANGED = Affine.identity()


def tile(folder, name, pixels, x=0, y=0, change=UNCHANGED, **profile):
    placed = UTM | {"transform": UTM["transform"] * Affine.translation(x, y) * change}
    return save_raster(folder / name, pixels, **placed | profile)


def joined(folder):
    with open_map(one_file(folder)) as overhead:
        size = overhead.width, overhead.height
        return overhead.frame, overhead.read_window(0, 0, *size, *size)


def test_adjoining_files_are_one_map_with_a_hole_where_none_is(tmp_path):
    rgb = noise(700, 600)
    rgb[:300, 340:360] = 7
    tile(tmp_path, "a.tif", rgb[:300, :360], nodata=7)
    rgb[:300, 340:360] = 99
    tile(tmp_path, "b.tif", rgb[:300, 330:], 330)
    tile(
        tmp_path,
        "c.jp2",
        rgb[300:, :350],
        0,
        300,
        driver="JP2OpenJPEG",
        reversible=True,
        quality=100,
    )
    (tmp_path / "notes.txt").write_text("Three of four")
    frame, patch = joined(tmp_path)
    assert frame.affine == UTM["transform"][:6]
    assert np.array_equal(np.argwhere(~patch.valid)[[0, -1]], [(300, 350), (599, 699)])
    assert (patch.rgb[patch.valid] == rgb[patch.valid]).all()


def test_a_mosaic_has_the_finest_grid_and_one_stretch(tmp_path):
    ramp = np.tile(np.linspace(1000, 9000, 200).astype(np.uint16)[:, None], (40, 1, 3))
    tile(tmp_path, "a.tif", ramp[::2, :100:2], change=Affine.scale(2))
    tile(tmp_path, "b.tif", ramp[:, 100:], 100)
    frame, patch = joined(tmp_path)
    assert (frame.width, frame.height) == (200, 40)
    assert patch.rgb[20, [10, 99, 100, 190], 0].tolist() == pytest.approx(
        [12, 126, 128, 244], abs=4
    )


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"crs": "EPSG:32633"}, "b.tif is in another coordinate system"),
        ({"change": Affine.rotation(10)}, "is turned"),
        ({"y": 90_000}, "far apart"),
        ({"pixels": noise().astype(np.uint16)}, "another bit depth"),
    ],
)
def test_files_that_are_not_one_map_are_refused(tmp_path, other, cause):
    tile(tmp_path, "a.tif", noise())
    tile(tmp_path, "b.tif", **{"pixels": noise(), "x": 64} | other)
    with pytest.raises(BadMap, match=cause):
        one_file(tmp_path)


def test_a_map_with_nothing_on_it_is_refused(tmp_path):
    path = tile(tmp_path, "a.tif", np.zeros((40, 40, 3), np.uint8))
    assert "holds no imagery" in run("map", path, "--out", tmp_path / "b.tif", status=2).stderr


def test_wherever_writing_fails_there_is_a_whole_map_or_none(tmp_path):
    rgb, outcomes = noise(600, 600), set()
    files, out = map_files([tile(tmp_path, "a.tif", rgb)]), tmp_path / "out" / "map.tif"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room_bytes in range(0, 2_000_000, 41_000):
        with open_source(files, None) as source:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, limits[1]))
            try:
                write_map(source, out)
            except OSError as error:
                outcomes.add(error.errno)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        if out.exists():
            with rasterio.open(out) as raster:
                assert raster.dataset_mask().all(), room_bytes
                assert raster.read(out_shape=(150, 150), masked=True).min() > 30, room_bytes
            assert (read_raster(out)[0] == rgb).all(), room_bytes
            outcomes.add("whole")
            out.unlink()
        assert list(out.parent.iterdir()) == []
    assert outcomes == {errno.EFBIG, "whole"}


def test_the_command_places_a_plain_image_by_control_points(tmp_path):
    plain = save_raster(tmp_path / "plan.png", noise(), "PNG")
    table = tmp_path / "points.csv"
    table.write_text("x_px;y_px;Easting;Northing\n0;0;500000;5500000\n64;48;500032;5499976\n")
    arguments = ["map", plain, "--out", tmp_path / "map.tif", "--control-points", table]
    assert "Give --crs" in run(*arguments, status=2).stderr
    run(*arguments, "--crs", 32632)
    _, crs, affine = read_raster(tmp_path / "map.tif")
    assert (crs, affine[:6]) == (UTM["crs"], pytest.approx(UTM["transform"][:6], abs=1e-4))
    assert "exists already" in run(*arguments, status=2).stderr


def test_a_white_roof_on_a_seam_is_imagery_and_a_border_around_the_tiles_is_not(tmp_path):
    rgb = noise(400, 200)
    rgb[:, :40] = rgb[60:140, 160:240] = 255
    for index, half in enumerate(np.hsplit(rgb, 2)):
        tile(tmp_path, f"{index}.tif", half, 200 * index)
    valid = joined(tmp_path)[1].valid
    assert (valid[:, :40].any(), valid[:, 44:].all()) == (False, True)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("x_px,y_px,lat,lon\n5,5,9.0,49.652", "over 10 km"),
        ("x_px,y_px,easting,northing,crs\n5,5,500000,5500000,32633", "over 10 km"),
        ("x_px,y_px,easting,northing\n5,-5,500000,5500000", "outside the image"),
    ],
)
def test_a_control_point_that_is_surely_a_slip_moves_nothing(tmp_path, table, cause):
    (tmp_path / "points.csv").write_text(table)
    options = ["--out", tmp_path / "map.tif", "--control-points", tmp_path / "points.csv"]
    assert cause in run("map", tile(tmp_path, "a.tif", noise()), *options, status=2).stderr
