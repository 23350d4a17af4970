"""What a person does on the project page, and what they see there."""

import io
import re

import numpy as np
from PIL import Image
from playwright.sync_api import expect

BLUE, AMBER = (0x14, 0x63, 0xE6), (0xF5, 0x9E, 0x0B)


def choose(page, button, contents):
    """`contents` holds bytes by file name."""
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    mime = "application/octet-stream"
    chooser.value.set_files(
        [{"name": name, "mimeType": mime, "buffer": data} for name, data in contents.items()]
    )


def drop(page, paths):
    """A real drag from the disk onto the photo list."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 150, "y": 500, "data": data})


def add_map(page, contents):
    choose(page, "Choose map files", contents)
    expect(page.locator("#map canvas").first).to_be_visible()


def row(page, name):
    return page.locator("#photo-list button").filter(has_text=name)


def where_on_map(page, colour, tolerance=6):
    """The page positions, as (n, 2), at which the map shows a colour."""
    box = page.locator("#map").bounding_box()
    rgb = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))).convert("RGB"), int)
    # Leave out the controls along the edges.
    rgb[:60] = rgb[-32:] = -255
    rows, columns = np.nonzero((abs(rgb - colour) <= tolerance).all(axis=2))
    return np.column_stack([columns + box["x"], rows + box["y"]]) + 0.5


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
