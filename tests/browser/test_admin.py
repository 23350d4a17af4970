"""An admin's day."""

import io
import os
import re
import zipfile

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from rasterio.transform import Affine

from tests.browser.gestures import check_page, choose, middle_of, place_under, press, where
from tests.webapp import files, staged
from tests.webapp.processes import PASSWORD, until
from tests.webapp.receivers import receiving


def test_a_person_is_invited_gets_a_token_and_shows_in_the_audit_log(site, new_page):
    admin = site.open("ana", "people")
    admin.get_by_label("Who it is for").fill("Dee")
    admin.get_by_label("Their role").select_option("Viewer")
    press(admin, "Invite")
    link = admin.get_by_label("Copy this").input_value()
    check_page(admin, "people")

    page = new_page()
    page.goto(site.url)
    check_page(page, "sign-in")
    page.get_by_role("link", name="Lost your password?").click()
    check_page(page, "forgot")
    page.goto(link)
    check_page(page, "join")
    page.get_by_label("Username").fill("dee")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password confirmation").fill(PASSWORD)
    press(page, "Make an account and join")
    expect(page.locator(".tabs a")).to_have_text(["Photos", "Data"])
    expect(page.get_by_role("button", name="Add photos")).to_have_count(0)

    page.get_by_role("link", name="dee").click()
    page.get_by_label("What it is for").fill("Reports")
    press(page, "Make a token")
    headers = {"Authorization": f"Bearer {page.get_by_label('Copy this').input_value()}"}
    check_page(page, "account")
    with httpx.Client(base_url=site.server.url, headers=headers, trust_env=False) as script:
        assert script.get(site.api).status_code == 200
        press(page, "Revoke Reports")
        expect(page.locator("#flash")).to_have_text("The token is revoked.")
        assert script.get(site.api).status_code == 401

    admin.reload()
    admin.get_by_label("Role of dee", exact=True).select_option("Reviewer")
    press(admin, "Change the role of dee")
    expect(admin.locator("#flash")).to_have_text("dee now has the role of reviewer.")
    admin.get_by_role("link", name="Audit log").click()
    admin.get_by_label("Words").fill("dee")
    press(admin, "Search")
    expect(admin.locator("tbody td:nth-child(3)")).to_have_text(["set a role", "joined", "invited"])
    check_page(admin, "audit")


def test_data_is_versioned_frozen_deleted_and_restored_and_the_dashboard_follows(site):
    site.add_map()
    photos = site.add_photos({"a": files.photo(1), "b": files.photo(2, staged.UNCERTAIN)})
    page = site.open("ana")
    page.get_by_label("Tick b").check()
    page.get_by_text("Act on").click()
    press(page, "Assign…")
    page.locator("#assign").get_by_label("cai").check()
    press(page, "Assign")
    expect(page.locator("#bulk-news")).to_have_text("1 photo assigned.")
    flag = {"verdict": "flagged", "reason": "weather", "rank": 2}
    site.post(f"photos/{photos['a']['id']}/decisions", revision=photos["a"]["revision"], **flag)

    page.get_by_role("link", name="Dashboard").click()
    expect(page.locator(".figure strong")).to_have_text(["50%", "50%", "0%", "–", "–"])
    page.locator("#map").scroll_into_view_if_needed()
    failure = middle_of(page, (0xB3, 0x26, 0x1E))
    assert place_under(page, failure)[0] == pytest.approx((100, 300), abs=2)
    check_page(page, "dashboard")
    page.get_by_role("link", name="Night, weather or season").click()
    expect(page.locator("#photo-list .name")).to_have_text(["a"])

    page.get_by_role("link", name="Data").click()
    choose(page, "Choose map files", {"new.tif": files.geotiff(files.NORTH_UP @ Affine.scale(4))})
    expect(page.locator(".version").first).to_contain_text("too coarse")
    expect(page.locator(".version").first).to_contain_text("Decisions carried over: 1.")
    page.get_by_label("Name of the set").fill("Spring")
    page.get_by_label("Decisions").select_option("Flags only")
    press(page, "Freeze")
    expect(page.locator("#flash")).to_have_text("Spring is frozen.")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download Spring").click()
    with zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())) as archive:
        assert {"Spring/map.tif", "Spring/photos/a.jpg", "Spring/truth.csv"} < set(
            archive.namelist()
        )

    page.get_by_role("button", name="Delete the batch").click()
    expect(page.locator("#flash")).to_have_text("Deleted.")
    assert site.get("photos")["total"] == 0
    check_page(page, "data")
    page.get_by_role("button", name="Restore the batch").click()
    expect(page.locator("#flash")).to_have_text("Restored.")
    assert [photo["review"] for photo in site.get("photos")["photos"]] == ["flagged", "pending"]

    page.get_by_role("link", name="Settings").click()
    press(page, "Delete project")
    expect(page.locator("#flash")).to_have_text("The project was deleted.")
    check_page(page, "projects")
    folder = site.server.data / "projects" / str(site.id)
    assert folder.exists()
    press(page, "Erase the project Quarry")
    expect(page.locator("#flash")).to_have_text("Erased.")
    assert not folder.exists()


def test_assets_are_drawn_and_a_basemap_is_asked_for_only_once_it_is_ticked(site):
    site.add_map()
    page, asked, olive = site.open("ana", "data"), [], (120, 130, 20)
    file = {"name": "a.geojson", "mimeType": "application/json", "buffer": files.assets()}
    page.get_by_label("GeoJSON file").set_input_files(file)
    press(page, "Add assets")
    expect(page.locator("#flash")).to_have_text("Features added: 1.")

    def tile(route):
        asked.append(list(map(int, route.request.url.split("/")[-3:])))
        route.fulfill(body=files.picture(np.full((256, 256, 3), olive, np.uint8)))

    # Another origin, which the browser itself answers for.
    page.route("http://127.0.0.1:1234/**", tile)
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Tile address").fill("http://127.0.0.1:1234/{z}/{x}/{y}")
    page.get_by_label("Credit").fill("<i>Tiles</i>")
    press(page, "Keep basemap")
    expect(page.locator("#flash")).to_have_text("Saved.")
    page.get_by_role("link", name="Photos").click()
    pump = middle_of(page, (0x19, 0xE0, 0xC8))
    assert (place_under(page, pump)[0], asked) == (pytest.approx((150, 100), abs=1.5), [])
    page.get_by_text("View", exact=True).click()
    page.get_by_label("Basemap").check()
    until(lambda: where(page, olive).size)
    expect(page.locator("#credit")).to_have_text("<i>Tiles</i>")
    lon, lat = files.lon_lat(300, 200)
    zoom = max(asked)[0]
    shares = (lon + 180) / 360, (1 - np.arcsinh(np.tan(np.radians(lat))) / np.pi) / 2
    assert [zoom, *(int(share * 2**zoom) for share in shares)] in asked
    check_page(page, "basemap")


def test_the_server_admin_watches_workers_allows_a_webhook_and_reads_the_apis_docs(site):
    site.add_map()
    page = site.open("ana")
    page.goto(site.server.url)
    page.get_by_role("link", name="Server").click()
    expect(page.get_by_role("row", name="local-")).to_contain_text("Idle")
    page.get_by_label("The machine's name").fill("Yard Jetson")
    press(page, "Make a token")
    with site.server.client(page.get_by_label("Copy this").input_value()) as jetson:
        facts = {"provider": "tensorrt", "precision": "fp16", "search": "Orin", "photo_s": 0.12}
        jetson.post("/api/v1/worker/hello", json=facts | {"queue": "tensorrt", "host": "orin-2"})
    expect(page.get_by_role("row", name="Yard Jetson")).to_contain_text("tensorrt, fp16")
    with receiving() as receiver:
        page.get_by_label("Address").fill(receiver.url)
        press(page, "Allow")
        expect(page.locator("#flash")).to_contain_text("may now go")
        check_page(page, "server")
        press(page, "Revoke Yard Jetson")
        expect(page.get_by_role("row", name="Yard Jetson")).to_have_count(0)

        page.goto(f"{site.url}settings")
        page.get_by_label("Webhook address").fill(f"{receiver.url}/results")
        press(page, "Add webhook")
        expect(page.get_by_label("Copy this")).to_have_value(re.compile("^whsec_"))
        site.add_photos({"a.jpg": files.photo()})
        assert b"photo.finished" in until(lambda: receiver.posts)[0].body
        check_page(page, "webhooks")

    page.goto(f"{site.server.url}/api/v1/docs")
    page.get_by_text("Who you are").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"ana"')
    if folder := os.environ.get("SCREENSHOTS"):
        page.get_by_text("Find where one photo").click()
        page.screenshot(path=f"{folder}/reference.png")
