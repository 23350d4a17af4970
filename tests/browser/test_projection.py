"""The page against pyproj, on rasters whose grids differ from north-up squares."""

import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from pyproj import Geod, Transformer
from rasterio.transform import Affine

from tests.browser.gestures import BLUE, add_map, choose, place_under, read_place, row, where_on_map
from tests.webapp import files, staged
from tests.webapp.processes import until

SQUARE = Affine.scale(0.5, -0.5)
# CRS, the corner's longitude and latitude, and a pixel's shape in the CRS's units.
GRIDS = {
    "rotated": (32632, 11.5, 48.1, Affine.rotation(30) @ SQUARE),
    "south-up": (32756, 151.2, -33.9, Affine.scale(0.5, 0.5)),
    "degrees, not square": (4326, -21.9, 64.1, Affine.scale(1e-5, -1e-5)),
    "Web Mercator": (3857, 24.9, 60.2, SQUARE),
    "US feet": (2263, -73.9, 40.7, SQUARE),
    "Dutch": (28992, 5.0, 52.0, SQUARE),
    "British": (27700, -1.5, 53.0, SQUARE),
    "Swiss": (2056, 8.5, 47.4, SQUARE),
    "German": (31467, 9.2, 48.8, SQUARE),
    "Belgian": (31370, 4.4, 50.8, SQUARE),
    "a datum that proj4js lacks": (21897, -74.1, 4.6, SQUARE),
    "Czech": (5514, 14.4, 50.1, SQUARE),
}
GEOD = Geod(ellps="WGS84")


def open_located_photo(page, grid):
    """Returns pyproj's conversion from this map's pixels to longitude and latitude."""
    epsg, lon, lat, pixel = GRIDS[grid]
    to_wgs84 = Transformer.from_crs(epsg, 4326, always_xy=True)
    affine = Affine.translation(*to_wgs84.transform(lon, lat, direction="INVERSE")) @ pixel
    add_map(page, {"map.tif": files.geotiff(affine, f"EPSG:{epsg}")})
    choose(page, "Add photos", {"a.jpg": files.photo()})
    expect(row(page, "a.jpg")).to_contain_text("Located")
    return lambda x, y: to_wgs84.transform(*(affine @ (x, y)))


@pytest.mark.parametrize("grid", GRIDS)
def test_position_and_bearing_agree_with_pyproj(workspace, grid):
    lon_lat = open_located_photo(workspace, grid)
    row(workspace, "a.jpg").click()
    text = workspace.locator(".candidates li").first.inner_text()
    x, y, theta = staged.result()["candidates"][0]["pose_3dof"].values()
    pixel, shown = read_place(text)
    assert pixel == (x, y)
    assert shown, text
    assert GEOD.inv(*shown, *lon_lat(x, y))[2] < 0.5
    bearing = GEOD.inv(*lon_lat(x, y), *lon_lat(x + math.sin(theta), y - math.cos(theta)))[0]
    facing = float(re.search(r"([\d.]+)° from true north", text)[1])
    assert facing == pytest.approx(bearing % 360, abs=0.1)


@pytest.mark.parametrize("grid", list(GRIDS)[:3])
def test_imagery_and_pins_are_drawn_in_the_rasters_own_grid(workspace, grid):
    page = workspace
    open_located_photo(page, grid)
    until(lambda: len(where_on_map(page, BLUE)))
    centres = [(150, 100), (450, 100), (150, 300), (450, 300)]
    for colour, centre in zip(files.QUARTERS, centres, strict=True):
        patch = until(lambda colour=colour: where_on_map(page, colour).tolist())
        middle = (np.min(patch, axis=0) + np.max(patch, axis=0)) / 2
        assert place_under(page, middle)[0] == pytest.approx(centre, abs=2)
    mark = where_on_map(page, BLUE)
    # The pointer runs up and to the right of the pin, at a theta of 1.
    tip_x, tip_y = place_under(page, mark[mark[:, 0].argmax()])[0]
    assert math.atan2(tip_x - 450, 100 - tip_y) == pytest.approx(1, abs=0.2)
    pin = np.median(mark, axis=0)
    assert place_under(page, pin)[0] == pytest.approx((450, 100), abs=2)
    page.mouse.click(*map(float, pin))
    expect(page.locator("#panel h2")).to_have_text("a.jpg")


def test_a_projection_that_misses_its_control_points_is_not_shown(workspace):
    def shift_a_control_point(route):
        project = route.fetch().json()
        if project["map"]:
            project["map"]["control_points"][-1]["lat"] += 1e-5
        route.fulfill(json=project)

    workspace.route(re.compile(r"/api/v1/projects/\d+$"), shift_a_control_point)
    open_located_photo(workspace, "rotated")
    row(workspace, "a.jpg").click()
    expect(workspace.locator("#map-notice")).to_contain_text("positions are in pixels")
    expect(workspace.locator(".candidates .place").first).to_have_text("x 450.0, y 100.0 px")
    workspace.unroute_all(behavior="ignoreErrors")
