from playwright.sync_api import expect

from tests.browser.gestures import AMBER, BLUE, add_map, choose, drop, row, where_on_map
from tests.webapp import files, staged
from tests.webapp.processes import until


def test_a_dropped_folder_gets_a_receipt_that_adds_up(workspace, tmp_path):
    page = workspace
    contents = {f"{number}.jpg": files.photo(number) for number in range(110)}
    contents |= {"more/0.jpg": files.photo(200), "more/twin.JPG": files.photo(1)}
    contents |= {"cut.jpg": files.photo(300)[:900], "clip.mp4": b"film", ".DS_Store": b"x"}
    drop(page, [files.site(tmp_path, contents) / "photos"])
    expect(page.locator("#receipt-summary")).to_have_text(
        "111 added, 1 duplicate, 2 skipped, 1 failed"
    )
    expect(page.locator("#receipt-reasons li").first).to_contain_text("photos/cut.jpg")
    expect(page.get_by_role("button", name="Waiting for a map 111", exact=True)).to_be_visible()


def test_a_plain_image_asks_for_its_scale_and_then_the_waiting_photo_is_located(workspace):
    page = workspace
    choose(page, "Add photos", {"a.jpg": files.photo()})
    row(page, "a.jpg").click()
    expect(page.locator("#panel")).to_contain_text("Waiting for a map")
    choose(page, "Choose map files", {"plan.png": files.picture(files.quartered())})
    page.get_by_label("Metres per pixel").fill("0.5")
    page.get_by_role("button", name="Use this scale").click()
    expect(page.locator(".candidates .place").first).to_have_text("x 450.0, y 100.0 px")
    expect(page.locator("#panel")).to_contain_text("57.3° from the map's top")


def test_a_bad_map_is_named_and_another_can_follow(workspace):
    choose(workspace, "Choose map files", {"notes.tif": b"not a map"})
    expect(workspace.locator("#map-status")).to_contain_text("notes.tif is damaged")
    add_map(workspace, {"map.tif": files.geotiff()})


def test_an_uncertain_photo_never_looks_located(workspace):
    page = workspace
    add_map(page, {"map.tif": files.geotiff()})
    choose(page, "Add photos", {"doubt.jpg": files.photo(1, staged.UNCERTAIN)})
    expect(row(page, "doubt.jpg")).to_contain_text("Uncertain")
    until(lambda: len(where_on_map(page, AMBER)))
    assert len(where_on_map(page, BLUE)) == 0
    row(page, "doubt.jpg").click()
    expect(page.locator("#panel")).to_contain_text("No candidate is sure")
    expect(page.locator(".rank")).to_have_text(["1", "2", "3"])
    until(lambda: len(where_on_map(page, AMBER)) > 500)
    assert len(where_on_map(page, BLUE)) == 0


def test_progress_and_results_arrive_without_a_reload(workspace, staged_site):
    page = workspace
    add_map(page, {"map.tif": files.geotiff()})
    expect(page.locator("#activity")).to_have_text("Worker ready")
    (staged_site.data / "hold").touch()
    try:
        choose(page, "Add photos", {"blank.jpg": files.photo(1, staged.FAILED)})
        expect(page.locator("#activity")).to_have_text("Holding 25%")
        row(page, "blank.jpg").click()
    finally:
        (staged_site.data / "hold").unlink()
    expect(page.locator("#panel")).to_contain_text("The photo is blank. Take another.")


def test_a_name_stays_text_and_its_photo_can_be_removed(workspace):
    page, name = workspace, "<img src=x onerror=alert(1)>.jpg"
    choose(page, "Add photos", {name: files.photo(1), "kept.jpg": files.photo(2)})
    expect(page.locator("#receipt-summary")).to_have_text("2 added")
    row(page, name).click()
    page.reload()
    expect(page.locator("#panel h2")).to_have_text(name)
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#photo-list .name")).to_have_text(["kept.jpg"])
    expect(page.locator("#panel")).to_be_hidden()


def test_a_camera_height_is_saved_and_a_project_deleted_in_the_settings(workspace):
    page, address = workspace, workspace.url
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Camera height").fill("2.6")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("located again")
    expect(page.get_by_label("Camera height")).to_have_value("2.6")
    page.get_by_role("button", name="Delete project").click()
    expect(page.get_by_role("status")).to_have_text("Quarry was deleted.")
    assert page.goto(address).status == 404
