"""An operator's day."""

import csv
import re
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect
from rasterio.transform import Affine

from tests.browser import gestures
from tests.browser.gestures import AMBER, BLUE, add_map, check_page, choose, drop, press, row, where
from tests.making import gpx
from tests.webapp import files, staged
from tests.webapp.processes import until


def cut_off_after(page, pattern, method, count):
    """Returns the list of those requests that got through. Emptying it mends the connection."""
    passed = []

    def handle(route):
        if route.request.method != method:
            return route.continue_()
        if len(passed) >= count:
            return route.abort("internetdisconnected")
        passed.append(route.request.url)
        route.continue_()

    page.route(re.compile(pattern), handle)
    return passed


def test_a_dropped_folder_gets_a_receipt_and_resumes_with_only_what_is_missing(site, tmp_path):
    site.add_map()
    page = site.open("ben")
    check_page(page, "empty")
    contents = {f"{number}.jpg": files.photo(number) for number in range(12)}
    contents |= {
        "more/0.jpg": files.tagged(200, at=(-900, 0)),
        "clip.mp4": b"film",
        ".DS_Store": b"x",
    }
    folder = files.site(tmp_path, contents) / "photos"
    sent = cut_off_after(page, r"/photos$", "POST", 8)
    drop(page, [folder])
    summary = page.locator("#receipt-summary")
    expect(summary).to_have_text("15 files: 8 accepted + 0 duplicate + 2 skipped + 5 failed")
    expect(page.locator("#receipt-reasons li").first).to_contain_text("connection was lost")

    sent.clear()
    (folder / "cut.jpg").write_bytes(files.photo(300)[:900])
    drop(page, [folder])
    expect(summary).to_have_text("16 files: 5 accepted + 8 duplicate + 2 skipped + 1 failed")
    assert len(sent) == 6
    expect(page.locator("#receipt-reasons li").first).to_contain_text("photos/cut.jpg")
    press(page, "GPS off the map 1")
    expect(page.locator("#photo-list .name")).to_have_text(["photos/more/0.jpg"])
    check_page(page, "receipt")
    page.get_by_role("link", name="The whole receipt of photos").click()
    expect(page.locator("h2")).to_have_text(
        "16 files: 13 accepted + 0 duplicate + 2 skipped + 1 failed"
    )
    expect(page.locator("tbody tr")).to_have_count(3)
    check_page(page, "batch")


def test_a_zip_grows_a_batch_past_one_page_and_shows_the_time_left(site, tmp_path):
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as archive:
        for number in range(102):
            archive.writestr(f"{number}.jpg", files.photo(number))
    page = site.open("ben")
    page.clock.install()

    def slowly(route):
        page.clock.fast_forward(100_000)
        route.continue_()

    page.route(re.compile(r"/unpack$"), slowly)
    page.evaluate("""() => new MutationObserver(([{ target }]) => {
        window.said = `${window.said} ${target.textContent}`;
    }).observe(document.getElementById("receipt-summary"), { childList: true })""")
    drop(page, [tmp_path / "day.zip"])
    expect(page.locator("#receipt-summary")).to_contain_text("102 files: 102 accepted")
    assert re.search(
        r"Unpacking: \d+ of 102 files, about \d+ (s|min|h) left", page.evaluate("said")
    )
    page.get_by_label("Batch to add to").fill("day")
    choose(page, "Add photos", {"200.jpg": files.photo(200)})
    expect(page.locator("#page")).to_have_text("1–100 of 103")
    press(page, "Later photos")
    page.reload()
    expect(page.locator("#photo-list .name")).to_have_text(["100.jpg", "101.jpg", "200.jpg"])
    assert [(each["name"], each["accepted"]) for each in site.get("batches")["batches"]] == [
        ("day", 103)
    ]


def test_a_large_map_resumes_after_a_lost_connection(site, tmp_path):
    (tmp_path / "map.tif").write_bytes(files.geotiff(rgb=files.quartered(2000, 1500)))
    page = site.open("ben")
    sent = cut_off_after(page, r"offset=", "PUT", 1)
    expect(page.get_by_text("Add the site's map")).to_be_visible()
    page.locator("#map-files").set_input_files(tmp_path / "map.tif")
    expect(page.locator("#map-status")).to_contain_text("Choose the same file again")
    sent.clear()
    page.reload()
    page.get_by_label("Date of the imagery").fill("2023-06-30")
    page.locator("#map-files").set_input_files(tmp_path / "map.tif")
    expect(page.locator("#imagery")).to_have_text("Imagery of 2023-06-30")
    assert [url.rpartition("=")[2] for url in sent] == [str(8 * 2**20)]


def test_on_a_phone_a_plain_image_asks_for_its_scale_and_the_waiting_photo_is_located(site):
    page = site.open("ben", **gestures.PHONE)
    choose(page, "Add photos", {"a.jpg": files.photo()})
    row(page, "a.jpg").tap()
    expect(page.locator("#panel")).to_contain_text("Waiting for a map")
    choose(page, "Choose map files", {"notes.tif": b"not a map"})
    expect(page.locator("#map-status")).to_contain_text("notes.tif is damaged")
    choose(page, "Choose map files", {"plan.png": files.picture(files.quartered())})
    page.get_by_label("Metres per pixel").fill("0.5")
    press(page, "Use this scale")
    expect(page.locator(".candidates .place").first).to_have_text("x 450.0, y 100.0 px")
    expect(page.locator("#panel")).to_contain_text("57.3° from the map's top")
    check_page(page, "phone")


def test_an_uncertain_photo_never_looks_located(site):
    page = site.open("ben")
    add_map(page, {"map.tif": files.geotiff()})
    choose(page, "Add photos", {"doubt.jpg": files.photo(1, staged.UNCERTAIN)})
    expect(row(page, "doubt.jpg")).to_contain_text("Uncertain")
    until(lambda: len(where(page, AMBER)))
    assert len(where(page, BLUE)) == 0
    row(page, "doubt.jpg").click()
    expect(page.locator("#panel")).to_contain_text("No candidate is sure")
    expect(page.locator(".rank")).to_have_text(["1", "2", "3"])
    until(lambda: len(where(page, AMBER)) > 500)
    assert len(where(page, BLUE)) == 0
    check_page(page, "photos")


def test_jobs_are_watched_cancelled_and_retried(site):
    site.add_map()
    page = site.open("ben")
    expect(page.locator("#activity")).to_have_text("Worker ready")
    (site.server.data / "hold").touch()
    try:
        choose(page, "Add photos", {"blank.jpg": files.photo(1, staged.FAILED)})
        expect(page.locator("#activity")).to_have_text("Holding 25%")
        page.get_by_text("Act on").click()
        press(page, "Cancel jobs")
        expect(row(page, "blank.jpg")).to_contain_text("Cancelled")
    finally:
        (site.server.data / "hold").unlink()
    press(page, "Rerun")
    row(page, "blank.jpg").click()
    expect(page.locator("#panel")).to_contain_text("The photo is blank. Take another.")
    site.add_photos({"good.jpg": files.photo(2)})
    press(page, "Retry failures")
    expect(page.locator("#bulk-news")).to_have_text("1 photo queued to be located.")

    def with_no_worker(route):
        project = route.fetch().json()
        route.fulfill(json=project | {"activity": project["activity"] | {"workers_online": 0}})

    page.route(re.compile(r"/projects/\d+$"), with_no_worker)
    expect(page.locator("#activity")).to_contain_text(
        "No worker is online. Photos wait until one is."
    )
    page.unroute_all(behavior="ignoreErrors")


def test_ticked_photos_get_a_profile_and_a_drawn_area_and_are_exported(site):
    hostile = "<img src=x onerror=alert(1)>.jpg"
    site.add_map()
    photos = site.add_photos({name: files.photo(len(name)) for name in (hostile, "other.jpg")})
    page = site.open("ben", "settings")
    page.get_by_text("Add a profile").click()
    page.get_by_label("Profile name").fill("Spot")
    page.get_by_label("Tilt in degrees").fill("200")
    press(page, "Keep profile")
    expect(page.get_by_role("alert")).to_contain_text("tilt_deg must be")
    page.get_by_label("Tilt in degrees").fill("80")
    press(page, "Keep profile")
    expect(page.locator(".rows")).to_contain_text("tilt 80.0°")
    check_page(page, "settings")

    page.get_by_role("link", name="Photos").click()
    page.get_by_label(f"Tick {hostile}").check()
    corners = [gestures.position_of(page, np.array(each)) for each in ((100, 50), (400, 300))]
    page.get_by_text("Act on 1 ticked photo").click()
    press(page, "Camera and area…")
    page.locator("#options select").select_option("Spot")
    press(page, "Draw on the map")
    for corner in corners:
        page.mouse.move(*corner)
        page.mouse.click(*corner)
    check_page(page, "options")
    press(page, "Set and locate again")
    expect(page.locator("#bulk-news")).to_have_text("1 photo queued to be located.")
    changed, other = (site.get(f"photos/{photo['id']}") for photo in photos.values())
    assert changed["area_px"] == pytest.approx([100, 50, 400, 300], abs=2)
    assert (changed["own_camera"], other["own_camera"], other["area_px"]) == ("Spot", None, None)

    expect(page.get_by_role("button", name="Located 2")).to_be_visible()
    press(page, "Export…")
    page.get_by_label("Coordinate system").fill("EPSG:99")
    press(page, "Download")
    expect(page.locator("#export")).to_contain_text("not the code of a projected")
    check_page(page, "export")
    page.get_by_label("Coordinate system").fill("32632")
    with page.expect_download() as download:
        press(page, "Download")
    with download.value.path().open(encoding="utf-8-sig") as file:
        table = [(line["photo"], line["x"], line["crs"]) for line in csv.DictReader(file)]
    assert table == [(name, "500225.0", "EPSG:32632") for name in photos]

    row(page, hostile).click()
    page.reload()
    expect(page.locator("#panel h2")).to_have_text(hostile)
    press(page, "Delete")
    expect(page.locator("#photo-list .name")).to_have_text(["other.jpg"])
    expect(page.locator("#panel")).to_be_hidden()


def test_a_plain_image_is_placed_by_clicks_and_a_track_gives_its_photos_their_priors(site):
    page = site.open("ben")
    choose(page, "Choose map files", {"plan.png": files.picture(files.quartered())})
    press(page, "Measure it, or use control points")
    gestures.middle_of(page, files.QUARTERS[0])
    for number, xy_px in enumerate([(40, 50), (560, 350), (100, 300)], start=1):
        page.mouse.click(*gestures.position_of(page, np.array(xy_px)))
        expect(page.locator("#points li")).to_have_count(number)
        lon, lat = files.lon_lat(*xy_px)
        page.get_by_label("Longitude or easting").last.fill(f"{lon:.7f} E")
        page.get_by_label("Latitude or northing").last.fill(f"{int(lat)}° {lat % 1 * 60:.5f}'")
    press(page, "Check the fit")
    expect(page.locator("#fit")).to_contain_text(
        re.compile(r"turn and scale, with pixels of 0.(50|49)")
    )
    check_page(page, "placing")
    press(page, "Use these points")
    expect(page.locator("#flash")).to_contain_text("The map is placed")

    choose(page, "Add photos", {"a.jpg": files.tagged(second=30)})
    expect(row(page, "a.jpg")).to_contain_text("Located")
    page.get_by_text("Act on").click()
    press(page, "Positions…")
    track = gpx([(0, *files.lon_lat(430, 100)), (60, *files.lon_lat(430, 120))]).encode()
    page.get_by_label("Table or track").set_input_files(
        {"name": "a.gpx", "mimeType": "text/xml", "buffer": track}
    )
    press(page, "Use these positions")
    expect(page.locator("#positions")).to_contain_text("+02:00 would fit")
    check_page(page, "positions")
    page.get_by_label("Clock offset").fill("+2")
    press(page, "Use these positions")
    row(page, "a.jpg").click()
    expect(page.locator(".candidates li").first).to_contain_text("11 m from GPS")


def test_a_dropped_folder_of_tiles_is_one_map(site, tmp_path):
    for index, half in enumerate(np.hsplit(files.quartered(), 2)):
        moved = files.NORTH_UP @ Affine.translation(300 * index, 0)
        (tmp_path / f"{index}.tif").write_bytes(files.geotiff(moved, rgb=half))
    (tmp_path / "readme.txt").write_text("Tiles")
    page = site.open("ben")
    expect(page.locator("#map-upload")).to_be_visible()
    drop(page, [tmp_path], at=(870, 400))

    def last_quarter():
        return gestures.place_under(page, gestures.middle_of(page, files.QUARTERS[3]))[0]

    # Its tiles come one by one.
    until(lambda: last_quarter() == pytest.approx((450, 300), abs=2))
