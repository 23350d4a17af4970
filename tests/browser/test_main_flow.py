"""From a new data folder to poses on the map, with nothing staged."""

import csv
import re

from playwright.sync_api import expect
from pyproj import Geod

from localization.sites import read_site
from tests.browser.gestures import BLUE, add_map, drop, read_place, row, where_on_map
from tests.webapp.processes import PASSWORD, PATIENCE_S, Installation, finished_photos, until


def test_a_new_user_uploads_a_site_and_sees_where_each_photo_was_taken(page, demo, tmp_path):
    site = read_site(demo.folder)
    with (demo.folder / "truth.csv").open() as file:
        truth = {line["photo"].split("/")[-1]: line for line in csv.DictReader(file)}
    with Installation(tmp_path) as crossfix:
        crossfix.start()
        page.goto(crossfix.printed(r"first account at (\S+)"))
        page.get_by_label("Username").fill("ana")
        page.get_by_label("Password", exact=True).fill(PASSWORD)
        page.get_by_label("Password confirmation").fill(PASSWORD)
        page.get_by_role("button", name="Make account").click()
        page.get_by_label("Project name").fill("Quarry")
        page.get_by_role("button", name="Create project").click()

        add_map(page, {site.map_path.name: site.map_path.read_bytes()})
        drop(page, site.photo_paths)
        count = len(site.photo_paths)
        expect(page.locator("#receipt-summary")).to_have_text(f"{count} added")
        decided = page.locator("#photo-list .badge:is(.located, .uncertain, .failed)")
        expect(decided).to_have_count(count, timeout=PATIENCE_S * 1000)
        until(lambda: len(where_on_map(page, BLUE)))

        photos = finished_photos(crossfix.sign_in())
        assert not re.search(r"'(lat|lon)\w*':", str(photos))
        assert [photo["result"] for photo in photos.values() if photo["status"] == "failed"] == []
        located = [name for name, photo in photos.items() if photo["status"] == "located"]
        assert len(located) >= 8
        for name in located:
            row(page, name).click()
            expect(page.locator("#panel h2")).to_have_text(name)
            expect(page.locator(".rank")).to_have_text(["1", "2", "3"])
            text = page.locator(".candidates li").first.inner_text()
            true = truth[name]
            shown = read_place(text)[1]
            assert Geod(ellps="WGS84").inv(*shown, float(true["lon"]), float(true["lat"]))[2] < 5
            facing = float(re.search(r"([\d.]+)° from true north", text)[1])
            assert abs((facing - float(true["heading_deg"]) + 180) % 360 - 180) < 10
        page.wait_for_function("() => document.querySelector('.picture img').naturalWidth > 0")
        page.get_by_text("Expected view").first.click()
        page.wait_for_function("() => document.querySelector('.candidates img').naturalWidth > 0")
        # It would go on polling a server that has stopped.
        page.goto("about:blank")
