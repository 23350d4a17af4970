"""From a new data folder to poses on the map, with nothing staged."""

import csv
import re
from types import SimpleNamespace

from playwright.sync_api import expect
from pyproj import Geod

from localization.sites import read_site
from tests.browser.gestures import BLUE, add_map, drop, read_place, row, where
from tests.making import is_hit
from tests.webapp.processes import PASSWORD, PATIENCE_S, Installation, finished_photos, until


def test_a_new_user_uploads_a_site_and_sees_where_each_photo_was_taken(new_page, demo, tmp_path):
    page = new_page()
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
        count = 18
        drop(page, site.photo_paths[:count])
        expect(page.locator("#receipt-summary")).to_contain_text(f"{count} files: {count} accepted")
        decided = page.locator("#photo-list .badge:is(.located, .uncertain, .failed)")
        expect(decided).to_have_count(count, timeout=PATIENCE_S * 1000)
        until(lambda: len(where(page, BLUE)))

        photos = finished_photos(client := crossfix.sign_in())
        assert not re.search(r"'(lat|lon)\w*':", str(photos))
        assert [photo["result"] for photo in photos.values() if photo["status"] == "failed"] == []
        located = [name for name, photo in photos.items() if photo["status"] == "located"]
        assert len(located) >= 5
        for name in located:
            row(page, name).click()
            expect(page.locator("#panel h2")).to_have_text(name)
            expect(page.locator(".candidates .rank")).to_have_text(["1", "2", "3"])
            text = page.locator(".candidates li").first.inner_text()
            true = truth[name]
            shown = read_place(text)[1]
            assert Geod(ellps="WGS84").inv(*shown, float(true["lon"]), float(true["lat"]))[2] < 5
            facing = float(re.search(r"([\d.]+)° from true north", text)[1])
            assert abs((facing - float(true["heading_deg"]) + 180) % 360 - 180) < 10
        page.wait_for_function("() => document.querySelector('.picture img').naturalWidth > 0")

        # A drone photo is pushed 5 m off, snaps back, and is accepted.
        name = max(name for name in located if "drone" in name)
        page.goto(f"{crossfix.url}/projects/1/review?photo={photos[name]['id']}")
        page.get_by_role("radio", name="Matches").check()
        expect(page.locator(".tally").last).to_contain_text("fit")
        fits = [int(text.split()[0]) for text in page.locator(".tally").all_inner_texts()]
        assert fits[0] > 2 * max(fits[1:])
        for _ in range(10):
            page.keyboard.press("Shift+ArrowDown")
        page.keyboard.press("g")
        expect(page.locator("#news")).to_contain_text("Snapped")
        page.keyboard.press("Enter")
        expect(page.locator("#news")).to_contain_text(f"Corrected: {name}")
        saved = client.get(photos[name]["url"]).json()["pose"]
        assert is_hit(SimpleNamespace(**saved), demo.poses[name], metres=2.5, degrees=2)

        # A photo that the map could not place is placed by hand, and then places a later one.
        name = next(
            name
            for name, photo in photos.items()
            if photo["status"] == "uncertain" and "perspective" in name
        )
        true = {key: demo.poses[name][key] for key in ("x", "y", "theta")}
        body = {
            "revision": photos[name]["revision"],
            "verdict": "accepted",
            "pose": true,
            "rank": 1,
        }
        assert client.post(f"{photos[name]['url']}/decisions", json=body).status_code == 201
        later = (demo.folder / "photos" / name).read_bytes() + b"again"
        client.post("/api/v1/projects/1/photos", files={"file": ("later.jpg", later)})
        placed = finished_photos(client)["later.jpg"]
        assert (placed["status"], placed["result"]["candidates"][0]["evidence"]["reference"]) == (
            "located",
            name,
        )
        assert is_hit(SimpleNamespace(**placed["pose"]), true, metres=1, degrees=2)
        # It would go on polling a server that has stopped.
        page.goto("about:blank")
