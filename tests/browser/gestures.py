"""What a person does on the pages, and what they see there."""

import io
import os
import re
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.webapp import files
from tests.webapp.processes import ROOT, finished_photos, until

BLUE, AMBER = (0x14, 0x63, 0xE6), (0xF5, 0x9E, 0x0B)
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


class Site:
    """Sets a project up through the API, so that a test spends its time on the pages."""

    def __init__(self, server, new_page):
        self.server, self._new_page, self.client = server, new_page, server.clients["ana"]
        self.id = self.client.post("/api/v1/projects", json={"name": "Quarry"}).json()["id"]
        self.api = f"/api/v1/projects/{self.id}"
        self.url = f"{server.url}/projects/{self.id}/"
        for name, role in [("ben", "operator"), ("cai", "reviewer")]:
            self.post("members", username=name, role=role)

    def get(self, path, **query):
        return self.client.get(f"{self.api}/{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.client.post(f"{self.api}/{path}", json=body).raise_for_status().json()

    def add_map(self, content=None):
        content = content or files.geotiff()
        upload = self.post("uploads", name="map.tif", size=len(content))
        self.client.put(f"{upload['url']}?offset=0", content=content)
        return self.post("maps", uploads=[upload["id"]], imagery_date="2024-03-09")

    def add_photos(self, contents):
        """Returns every photo by name, once all have results."""
        for name, content in contents.items():
            self.client.post(
                f"{self.api}/photos", files={"file": (name, content)}
            ).raise_for_status()
        return finished_photos(self.client, self.id)

    def open(self, name, path="", **options):
        page, cookies = self._new_page(**options), self.server.clients[name].cookies
        page.context.add_cookies(
            [
                {"name": key, "value": value, "url": self.server.url}
                for key, value in cookies.items()
            ]
        )
        page.goto(self.url + path)
        return page


def check_page(page, name):
    """No serious fault for axe-core, and no sideways scroll. SCREENSHOTS names a folder to fill."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(700)
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)
    page.evaluate((ROOT / "node_modules" / "axe-core" / "axe.min.js").read_text())
    faults = page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")["violations"]
    serious = [fault for fault in faults if fault["impact"] in ("serious", "critical")]
    assert not serious, [(fault["id"], fault["nodes"]) for fault in serious]
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], (
        name
    )


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, button, contents):
    """`contents` holds bytes by file name."""
    with page.expect_file_chooser() as chooser:
        press(page, button)
    mime = "application/octet-stream"
    chooser.value.set_files(
        [{"name": name, "mimeType": mime, "buffer": data} for name, data in contents.items()]
    )


def drop(page, paths, at=(150, 500)):
    """A real drag from the disk, by default onto the photo list."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send(
            "Input.dispatchDragEvent", {"type": step, "x": at[0], "y": at[1], "data": data}
        )


def drag(page, start, end):
    page.mouse.move(*map(float, start))
    page.mouse.down()
    page.mouse.move(*map(float, end), steps=4)
    page.mouse.up()


def add_map(page, contents):
    choose(page, "Choose map files", contents)
    expect(page.locator("#map canvas").first).to_be_visible()


def row(page, name):
    return page.locator("#photo-list button").filter(has_text=name)


def where(page, colour, selector="#map", tolerance=6):
    """The page positions, as (n, 2), at which an element shows a colour."""
    page.locator(selector).first.wait_for()
    box = page.locator(selector).first.bounding_box()
    rgb = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB"), int)
    if selector == "#map":
        # Leave out the controls along the edges.
        rgb[:60] = rgb[-32:] = -255
    rows, columns = np.nonzero((abs(rgb - colour) <= tolerance).all(axis=2))
    return np.column_stack([columns + box["x"], rows + box["y"]]) + 0.5


def middle_of(page, colour, selector="#map", tolerance=6):
    """Waits for the colour to show."""
    patch = until(lambda: where(page, colour, selector, tolerance).tolist())
    return (np.min(patch, axis=0) + np.max(patch, axis=0)) / 2


def read_place(text):
    """(x, y), and (lon, lat) or None, from a position as the page words it."""
    pixel = tuple(map(float, re.search(r"x (\S+), y (\S+) px", text).groups()))
    found = re.search(r"([\d.]+)° ([NS]), ([\d.]+)° ([EW])", text)
    if not found:
        return pixel, None
    lat, lon = (float(found[i]) * (-1 if found[i + 1] in "SW" else 1) for i in (1, 3))
    return pixel, (lon, lat)


def place_under(page, position):
    page.mouse.move(*map(float, position))
    return read_place(page.locator("#readout").inner_text())


def position_of(page, xy_px):
    """Where on the page the map shows a pixel, by what its readout says at two places."""
    box = page.locator("#map").bounding_box()
    first = np.array([box["x"] + 100, box["y"] + 100])
    near, far = (np.array(place_under(page, first + step)[0]) for step in (0, 200))
    return first + 200 * (xy_px - near) / (far - near)
