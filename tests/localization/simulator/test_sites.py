import csv
import json
import math

import numpy as np
import pytest
from pyproj import Geod, Transformer
from rasterio.transform import Affine

from localization.errors import BadOption
from localization.maps import open_map
from localization.photos import read_photo
from localization.simulator.days import Day, standing
from localization.simulator.options import SEASONS, STANDARD, SiteOptions
from localization.simulator.shots import plan_walks
from localization.simulator.sites import write_site
from localization.simulator.streets import build_world
from localization.sites import read_site
from tests.making import noise, read_raster, save_raster

GEOD = Geod(ellps="WGS84")
SMALL = {"size_m": 100, "photos": 3, "detail": 0.25}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_seed_gives_one_site(tmp_path):
    for name, seed in (("a", 3), ("b", 3), ("c", 4)):
        write_site(tmp_path / name, SiteOptions(seed, "yard", lidar=True, **SMALL))
    a, b, c = (contents(tmp_path / name) for name in "abc")
    assert a == b != c
    assert (
        sorted(path.suffix for path in a if path.parent.name == "photos")
        == [".bin"] * 2 + [".jpg"] * 3
    )


def test_the_table_the_pixel_poses_and_the_tags_agree(demo):
    _, crs, affine = read_raster(demo.map)
    to_wgs84 = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    gps_errors_m = []
    with (demo.folder / "truth.csv").open() as file:
        for row in csv.DictReader(file):
            pose, photo = (
                demo.poses[row["photo"]],
                read_photo(demo.folder / "photos" / row["photo"]),
            )
            x, y, theta = pose["x"], pose["y"], pose["theta"]
            here, ahead = (
                to_wgs84.transform(*affine * xy)
                for xy in ((x, y), (x + math.sin(theta), y - math.cos(theta)))
            )
            assert here == pytest.approx((float(row["lon"]), float(row["lat"])), abs=1e-7)
            assert GEOD.inv(*here, *ahead)[0] % 360 == pytest.approx(
                float(row["heading_deg"]), abs=0.01
            )
            assert (photo.kind or "perspective") == pose["camera"]
            gps_errors_m.append(GEOD.inv(*here, photo.tags.lon, photo.tags.lat)[2])
    assert 0.45 < np.mean(np.array(gps_errors_m) < photo.tags.position_error_m) < 0.9
    assert read_site(demo.folder).synthetic


def test_things_change_between_dates_unless_told_not_to():
    rng = np.random.default_rng(0)
    world = build_world(rng, "town", 100)
    then, now = Day.of(rng, "summer", "clear"), Day.of(rng, "summer", "fog")
    mapped, kept, changed = (
        standing(world, day, then, change).points for day, change in ((then, 1), (now, 0), (now, 1))
    )
    assert np.array_equal(mapped, kept)
    assert not np.array_equal(mapped, changed)


def test_walks_are_steps_in_time_and_night_is_dark(tmp_path):
    options = SMALL | {
        "photos": 8,
        "walk": 4,
        "cameras": ("panorama",),
        "weathers": ("clear", "night"),
    }
    write_site(tmp_path / "site", SiteOptions(**options))
    poses = json.loads((tmp_path / "site" / "site.json").read_text())["poses"]
    steps_m = (
        np.linalg.norm(np.diff([(pose["x"], pose["y"]) for pose in poses.values()], axis=0), axis=1)
        / 4
    )
    assert (np.delete(steps_m, 3) < 8).all()
    sky = [read_photo(tmp_path / "site" / "photos" / name).pixels(64)[:8].mean() for name in poses]
    assert max(sky[4:]) < min(sky[:4]) / 2


def test_a_draped_map_keeps_its_pixels_in_their_places(tmp_path):
    rgb = noise(30, 24).repeat(16, 0).repeat(16, 1)
    turned = Affine(0.5, 0, 500_000, 0, -0.5, 5_500_000) * Affine.rotation(25)
    source = save_raster(tmp_path / "ortho.tif", rgb, crs="EPSG:32632", transform=turned)
    write_site(tmp_path / "site", SiteOptions(drape=source, **SMALL))
    draped = read_raster(tmp_path / "site" / "map.tif")[0]
    with open_map(source) as before, open_map(tmp_path / "site" / "map.tif") as after:
        x, y = after.frame.from_lon_lat(*before.frame.to_lon_lat(248, 200)).astype(int)
    assert draped[y, x] == pytest.approx(rgb[200, 248], abs=2)


def test_the_standard_benchmarks_first_walk_stays_where_it_is():
    """A change here makes every recorded score stale."""
    options = STANDARD[1]
    rng = np.random.default_rng([options.seed, 0])
    Day.of(rng, SEASONS[rng.integers(3)], "clear")
    world = build_world(rng, options.layout, options.size_m)
    shot = next(plan_walks(np.random.default_rng([options.seed, 1]), world, options))[0]
    assert shot.camera.xy_m * 4 == pytest.approx([479.56, 538.64], abs=0.01)


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("kept")
    with pytest.raises(BadOption, match="not empty"):
        write_site(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
