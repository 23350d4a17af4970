import numpy as np
import pytest
from rasterio.transform import Affine

from localization.errors import BadMap
from localization.levels import Box, Levels
from localization.maps import open_map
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
