"""The page against pyproj, on rasters whose grids differ from north-up squares."""

import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from pyproj import Geod, Transformer
from rasterio.transform import Affine

from tests.browser.gestures import BLUE, middle_of, place_under, read_place, where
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
USUAL = ("rotated", "south-up", "degrees, not square", "Dutch", "a datum that proj4js lacks")


def cases(*names):
    return [
        pytest.param(name, marks=() if name in USUAL else pytest.mark.thorough) for name in names
    ]


def open_located_photo(site, grid):
    """Returns the page, and pyproj's conversion from the map's pixels to any system."""
    epsg, lon, lat, pixel = GRIDS[grid]
    corner = Transformer.from_crs(4326, epsg, always_xy=True).transform(lon, lat)
    affine = Affine.translation(*corner) @ pixel
    site.add_map(files.geotiff(affine, f"EPSG:{epsg}"))
    photo = site.add_photos({"a.jpg": files.photo()})["a.jpg"]

    def convert(x, y, to=4326):
        return Transformer.from_crs(epsg, to, always_xy=True).transform(*(affine @ (x, y)))

    return site.open("cai", f"?photo={photo['id']}"), convert


@pytest.mark.parametrize("grid", cases(*GRIDS))
def test_position_and_bearing_agree_with_pyproj(site, grid):
    page, convert = open_located_photo(site, grid)
    first = page.locator(".candidates li").first
    x, y, theta = staged.result()["candidates"][0]["pose_3dof"].values()
    pixel, shown = read_place(text := first.inner_text())
    assert pixel == (x, y)
    assert shown, text
    assert GEOD.inv(*shown, *convert(x, y))[2] < 0.5
    bearing = GEOD.inv(*convert(x, y), *convert(x + math.sin(theta), y - math.cos(theta)))[0]
    facing = float(re.search(r"([\d.]+)° from true north", text)[1])
    assert facing == pytest.approx(bearing % 360, abs=0.1)


@pytest.mark.parametrize("grid", cases("Dutch", "British", "Swiss", "German", "US feet"))
def test_places_are_shown_in_a_system_that_is_not_the_maps(site, monkeypatch, grid):
    (epsg, lon, lat, _), unit_m = GRIDS[grid], 0.3048 if grid == "US feet" else 1
    zone = 32601 + int((lon + 180) / 6)
    monkeypatch.setitem(GRIDS, "own", (zone, lon, lat, Affine.rotation(20) @ Affine.scale(4, -4)))
    page, convert = open_located_photo(site, "own")
    page.get_by_text("View", exact=True).click()
    for code, metres in [(3857, 1), (4326, 111_000), (epsg, unit_m)]:
        page.get_by_label("Coordinates in").fill(str(code))
        page.keyboard.press("Enter")
        place = page.locator(".candidates .place").nth(1)
        expect(place).to_contain_text(f"(EPSG:{code})")
        shown = map(float, re.match(r"(\S+), (\S+)", place.inner_text()).groups())
        assert math.dist(list(shown), convert(100, 300, code)) * metres < 0.5
    page.reload()
    expect(place).to_contain_text(f"(EPSG:{epsg})")


@pytest.mark.parametrize("grid", list(GRIDS)[:3])
def test_imagery_pins_and_scale_are_drawn_in_the_rasters_own_grid(site, grid):
    page, convert = open_located_photo(site, grid)
    page.goto(site.url)
    until(lambda: len(where(page, BLUE)))
    centres = [(150, 100), (450, 100), (150, 300), (450, 300)]
    middles = [middle_of(page, colour) for colour in files.QUARTERS]
    for middle, centre in zip(middles, centres, strict=True):
        assert place_under(page, middle)[0] == pytest.approx(centre, abs=2)
    bar = page.locator(".ol-scale-line-inner")
    across_m = float(bar.inner_text().removesuffix(" m")) * (middles[1] - middles[0])[0]
    true_m = GEOD.inv(*convert(150, 100), *convert(450, 100))[2]
    assert across_m / bar.bounding_box()["width"] == pytest.approx(true_m, rel=0.05)
    mark = where(page, BLUE)
    # The pointer runs up and to the right of the pin, at a theta of 1.
    tip_x, tip_y = place_under(page, mark[mark[:, 0].argmax()])[0]
    assert math.atan2(tip_x - 450, 100 - tip_y) == pytest.approx(1, abs=0.2)
    pin = np.median(mark, axis=0)
    assert place_under(page, pin)[0] == pytest.approx((450, 100), abs=2)
    page.mouse.click(*map(float, pin))
    expect(page.locator("#panel h2")).to_have_text("a.jpg")


def test_a_projection_that_misses_its_control_points_is_not_shown(site):
    def shift_a_control_point(route):
        project = route.fetch().json()
        project["map"]["control_points"][-1]["lat"] += 1e-5
        route.fulfill(json=project)

    page, _ = open_located_photo(site, "rotated")
    page.route(re.compile(r"/api/v1/projects/\d+$"), shift_a_control_point)
    page.reload()
    expect(page.locator("#map-notice")).to_contain_text("positions are in pixels")
    expect(page.locator(".candidates .place").first).to_have_text("x 450.0, y 100.0 px")
    page.unroute_all(behavior="ignoreErrors")
