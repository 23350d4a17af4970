"""A reviewer's day. The staged candidates stand at (450, 100), (100, 300) and (400, 300)."""

import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import gestures
from tests.browser.gestures import check_page, drag, middle_of, position_of, press, where
from tests.webapp import files, staged
from tests.webapp.processes import until

RED, GREEN, PURPLE, _ = files.QUARTERS
CYAN, DEFECT = (0, 200, 200), (0xD6, 0x21, 0x9C)


def uncertain(names):
    return {name: files.photo(ord(name), staged.UNCERTAIN) for name in names}


def shows(page, name):
    expect(page.locator("#photo-name")).to_have_text(name)
    expect(page.locator("#viewer")).to_have_attribute("aria-busy", "false")


def key(page, name, then):
    page.keyboard.press(name)
    shows(page, then)


def facts(page):
    text = page.locator("#facts").inner_text()
    return (*gestures.read_place(text)[0], float(re.search(r"([\d.]+)° from", text)[1]))


def test_keys_take_a_reviewer_through_the_queue_and_back(site):
    site.add_map()
    photos = site.add_photos({"sure": files.photo()} | uncertain("abcde"))
    page = site.open("cai", "review")
    shows(page, "a")
    expect(page.locator("#remaining")).to_have_text("6 photos in the queue")
    expect(page.locator("#imagery")).to_have_text("Imagery of 2024-03-09")
    check_page(page, "review")
    page.keyboard.press("?")
    check_page(page, "keys")
    page.keyboard.press("Escape")

    page.keyboard.press("2")
    # With the server out of reach, the next photo can only have been loaded ahead.
    stalled = []
    page.route("**/api/**", lambda route: stalled.append(route))
    page.keyboard.down("Enter")
    shows(page, "b")
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    for route in stalled:
        route.continue_()
    page.unroute("**/api/**")
    key(page, "n", "c")
    key(page, "u", "b")
    key(page, "s", "c")
    page.reload()
    shows(page, "c")

    page.keyboard.press("3")
    page.keyboard.press("f")
    page.get_by_label("A look-alike place").check()
    page.get_by_label("Note").fill("<b>next row</b>")
    expect(page.get_by_label("Candidate 3 is the true pose")).to_be_checked()
    check_page(page, "flag")
    key(page, "Enter", "d")
    page.get_by_role("button", name="Accept Enter").dblclick(delay=150)
    shows(page, "e")
    key(page, "n", "sure")
    page.keyboard.press("Enter")
    expect(page.locator("#done-text")).to_contain_text("1 photo came earlier")
    press(page, "Go through them")
    shows(page, "b")
    expect(page.locator("#history")).to_contain_text("Undone")
    now = {
        each["name"]: (each["review"], each["pose"] and each["pose"]["x"])
        for each in site.get("photos")["photos"]
    }
    assert now == {
        "a": ("accepted", 100),
        "b": ("pending", 450),
        "c": ("flagged", 400),
        "d": ("accepted", 450),
        "e": ("rejected", None),
        "sure": ("accepted", 450),
    }
    page.get_by_label("Review state").select_option("Flagged")
    shows(page, "c")
    expect(page.locator("#history")).to_contain_text("<b>next row</b>")
    assert page.url.endswith(f"review=flagged&photo={photos['c']['id']}")


def test_two_reviewers_get_different_photos_and_a_stale_save_says_so(site):
    site.add_map()
    photos = site.add_photos(uncertain("abcde"))
    first = site.open("cai", "review")
    shows(first, "a")
    second = site.open("ana", "review")
    shows(second, "d")
    second.goto(f"{site.url}review?photo={photos['a']['id']}")
    expect(second.locator("#held")).to_contain_text("cai is reviewing this photo")

    site.post(f"photos/{photos['a']['id']}/locate")
    key(first, "Enter", "b")
    expect(first.locator("#unsaved")).to_contain_text(
        "Not saved. a has changed since you opened it."
    )
    check_page(first, "conflict")
    press(first, "Open a")
    shows(first, "a")
    assert site.get("photos", review="accepted")["total"] == 0


def test_the_evidence_is_turned_to_the_heading_and_the_photo_lies_on_it(site):
    site.add_map(files.geotiff(rgb=np.roll(files.quartered(), 170, axis=1)))
    plain = np.full((48, staged.LOCATED, 3), CYAN, np.uint8)
    site.add_photos({"a": files.picture(plain)})
    page, card = site.open("cai", "review"), ".candidate canvas"
    shows(page, "a")
    box = page.locator(card).first.bounding_box()
    middle = box["x"] + box["width"] / 2
    until(lambda: where(page, CYAN, card).size)
    assert where(page, CYAN, card)[:, 0].max() < middle
    page.get_by_label("Where the photo ends").fill("1")
    assert middle_of(page, CYAN, card)[0] == pytest.approx(middle, abs=3)
    page.keyboard.press("b")
    for shown in (False, True):
        until(lambda shown=shown: bool(where(page, CYAN, card).size) == shown)

    # The camera faces east-north-east, and 10 m east of it the red quarter gives way to green.
    page.keyboard.press("v")
    until(lambda: not where(page, CYAN, card).size)
    red, green = (where(page, colour, card).mean(axis=0) for colour in (RED, GREEN))
    assert math.atan2(green[0] - red[0], red[1] - green[1]) == pytest.approx(
        math.pi / 2 - 1, abs=0.25
    )
    page.keyboard.press("v")
    expect(page.locator(".tally").first).to_contain_text(re.compile("fit|Nothing clear"))
    page.keyboard.press("v")
    until(lambda: where(page, (255, 235, 65), card, 20).size)
    page.keyboard.press("v")
    until(lambda: where(page, (205, 214, 224), card).size)


def test_a_pose_is_dragged_and_a_defect_gets_its_place_and_its_spot_its_photos(site):
    site.add_map()
    site.add_photos(
        {
            name: files.tagged(at, (440, 100), second=at, width=staged.UNCERTAIN)
            for at, name in enumerate("ab")
        }
    )
    page = site.open("cai", "review")
    shows(page, "a")
    expect(page.locator(".candidate").first).to_contain_text("5.0 m from GPS")
    expect(page.locator("#neighbours")).to_have_text("+1 0.0 m?")
    pin, target = (position_of(page, np.array(each)) for each in ((450, 100), (420, 120)))
    drag(page, pin, target)
    drag(page, target + 58 * np.array([math.sin(1), -math.cos(1)]), target + np.array([0, 90]))
    assert facts(page) == pytest.approx((420, 120, 180), abs=1.5)
    x, y, facing = facts(page)
    page.keyboard.press("Shift+ArrowLeft")
    page.keyboard.press("e")
    assert facts(page) == pytest.approx((x - 1, y, facing + 2), abs=0.11)
    page.keyboard.press("g")
    expect(page.locator("#alert")).to_contain_text("Nothing near this pose matches")
    page.keyboard.press("m")
    expect(page.locator("#news")).to_contain_text("Accept this pose with K first")
    page.keyboard.press("k")
    expect(page.locator("#states")).to_contain_text("Corrected")

    page.keyboard.press("m")
    box = page.locator("#viewer").bounding_box()
    photo_px = min(box["width"], box["height"] * 65 / 48)
    ten_metres_px = 0.25 * photo_px * 0.5 / math.tan(math.radians(35))
    for note, down_px in [("Crack", ten_metres_px), ("Gutter", -50)]:
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 + down_px)
        page.get_by_label("What it is").fill(note)
        page.keyboard.press("Enter")
        expect(page.locator("#defects")).to_contain_text(note)
    crack, gutter = page.locator("#defects li").all_inner_texts()
    spot = gestures.read_place(crack)[0]
    assert spot == pytest.approx((x - 1.7, y + 20), abs=1)
    assert "Bearing 18" in gutter
    check_page(page, "defects")
    key(page, "Enter", "b")
    assert len(site.get("audit", text="corrected")["events"]) == 1

    page.get_by_role("link", name="Photos").click()
    until(lambda: where(page, DEFECT).size)
    page.mouse.click(*position_of(page, np.array(spot) + np.array([9, 6])))
    expect(page.locator(".spot .name")).to_have_text(["a"])
    expect(page.locator(".spot strong")).to_have_text("1 May 2024, 10:00")
    check_page(page, "spot")


def test_a_panorama_turns_with_its_cone_and_a_photo_zooms(site):
    site.add_map(files.geotiff(rgb=np.full((400, 600, 3), 90, np.uint8)))
    rgb = np.full((360, staged.ROUND, 3), PURPLE, np.uint8)
    rgb[:, 535:545] = CYAN
    site.add_photos({"round": files.picture(rgb)})
    page, lit = site.open("cai", "review"), (148, 148, 148)
    shows(page, "round")
    page.keyboard.press("1")
    pin = position_of(page, np.array((450, 100)))

    def cone_deg():
        dx, dy = np.mean(until(lambda: where(page, lit, tolerance=2).tolist()), axis=0) - pin
        return math.degrees(math.atan2(dx, -dy))

    assert (cone_deg(), where(page, CYAN, "#viewer").size) == (pytest.approx(57, abs=8), 0)
    box = page.locator("#viewer").bounding_box()
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    quarter = np.array([box["width"] / 2 / math.tan(math.radians(50)) * math.pi / 4, 0])
    drag(page, middle + quarter, middle - quarter)
    assert middle_of(page, CYAN, "#viewer")[0] == pytest.approx(middle[0], abs=5)
    until(lambda: cone_deg() == pytest.approx(147, abs=8))
    check_page(page, "panorama")

    page.get_by_label("Whole panorama").check()
    until(lambda: middle_of(page, CYAN, "#viewer")[0] > middle[0] + 50)
    stripe, narrow = middle_of(page, CYAN, "#viewer"), np.ptp(where(page, CYAN, "#viewer")[:, 0])
    page.mouse.move(*stripe)
    page.mouse.wheel(0, -600)
    until(lambda: np.ptp(where(page, CYAN, "#viewer")[:, 0]) > 3 * narrow)
    assert middle_of(page, CYAN, "#viewer")[0] == pytest.approx(stripe[0], abs=5)


def test_confident_results_are_accepted_in_bulk_after_a_sample(site):
    site.add_map()
    site.add_photos({str(number): files.photo(number) for number in range(33)} | uncertain("a"))
    page = site.open("cai", "review", **gestures.PHONE)
    shows(page, "a")
    check_page(page, "review-phone")
    press(page, "Accept in bulk…")
    expect(page.locator("#remaining")).to_have_text("30 photos in the queue")
    for _ in range(30):
        name = page.locator("#photo-name").inner_text()
        page.keyboard.press("Enter")
        page.wait_for_function(
            "name => desk.hidden || document.getElementById('photo-name').textContent !== name",
            arg=name,
        )
    expect(page.locator("#sample")).to_contain_text("Under 10% of the rest")
    check_page(page, "sample")
    press(page, "Accept the other 3")
    expect(page.locator("#sample")).to_contain_text("3 more photos accepted")
    assert [photo["name"] for photo in site.get("photos", review="pending")["photos"]] == ["a"]


def test_someone_who_cannot_review_sees_the_evidence_and_holds_nothing(site):
    site.add_map()
    photos = site.add_photos(uncertain("a"))
    page = site.open("ben", f"?photo={photos['a']['id']}")
    page.get_by_role("link", name="See the evidence").click()
    shows(page, "a")
    page.keyboard.press("Enter")
    expect(page.locator(".candidate")).to_have_count(3)
    assert [photo["review"] for photo in site.post("queue")["photos"]] == ["pending"]
