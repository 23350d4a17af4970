"""From a flagged failure to a better model and back, on the real engine with a tiny trunk."""

import json
import re
from types import SimpleNamespace

from playwright.sync_api import expect

from localization.ground.tuning import Trust
from localization.reviews import split_at
from tests.browser.gestures import PHONE, check_page, press
from tests.inference.tiny import retuned
from tests.making import is_hit
from tests.webapp.processes import PATIENCE_S, Installation, until

API, BLOCK_M = "/api/v1/projects/1", 30


def test_flag_freeze_train_compare_promote_rerun_and_roll_back(new_page, tiny, tmp_path):
    true = json.loads((tiny.site / "site.json").read_text())["poses"]
    held_out = [
        name for name, at in true.items() if split_at((at["x"] / 4, at["y"] / 4), BLOCK_M) == "test"
    ]
    # A network that has learned but has no say needs only a few steps to earn one.
    silent = retuned(tiny.trained, tmp_path / "silent", panorama=Trust())
    env = {"CROSSFIX_MODEL": str(silent), "CROSSFIX_RUNTIME": "torch"}
    with Installation(tmp_path, env=env, tables=True) as crossfix:
        crossfix.add_user()
        crossfix.run("import", tiny.site)
        crossfix.start()
        client = crossfix.sign_in()

        def ask(path, **query):
            return client.get(f"{API}/{path}", params=query).raise_for_status().json()

        def post(path, **body):
            return client.post(f"{API}/{path}", json=body).raise_for_status().json()

        def result_of(photo):
            post(f"photos/{photo['id']}/locate")
            until(lambda: not any(map(client.get(API).json()["counts"].get, ("queued", "running"))))
            return ask(f"photos/{photo['id']}")

        post("cancel")
        photos = {
            each["name"].rpartition("/")[2]: each for each in ask("photos", limit=500)["photos"]
        }
        flagged = []
        for name in held_out:
            photo = result_of(photos[name])
            pose = {key: true[name][key] for key in ("x", "y", "theta")}
            if not is_hit(SimpleNamespace(**photo["result"]["candidates"][0]["pose_3dof"]), pose):
                flag = {"verdict": "flagged", "reason": "wrong_place", "pose": pose, "rank": 1}
                post(f"photos/{photo['id']}/decisions", revision=photo["revision"], **flag)
                flagged.append(name)
        first_label = photo["result"]["model"]
        assert {each["outcome"] for each in ask("flagged")["photos"]} == {"wrong"}
        lines = (tiny.site / "truth.csv").read_text().splitlines()
        known = "\n".join(line for line in lines if line.split(",")[0] not in flagged)
        client.post(f"{API}/known-poses", files={"file": ("known.csv", known)}).raise_for_status()
        post("training-sets", name="Spring", block_m=BLOCK_M)
        # Without the reviewed poses as references, the rerun shows the model alone.
        others = [photo["id"] for name, photo in photos.items() if name not in flagged]
        post("delete", ids=others)

        page = new_page()
        page.context.add_cookies(
            [
                {"name": key, "value": value, "url": crossfix.url}
                for key, value in client.cookies.items()
            ]
        )
        page.goto(f"{crossfix.url}/projects/1/models")
        page.get_by_label("Name of the model").fill("Second")
        page.get_by_label("Steps").fill("5")
        press(page, "Start training")
        model, long = page.get_by_role("article", name="Second"), PATIENCE_S * 1000
        expect(model.locator(".curves")).to_be_visible(timeout=long)
        check_page(page, "models-training")
        expect(model.locator(".badge")).to_have_text("Better", timeout=long)
        cells = model.get_by_role("row", name="Wrong place").get_by_role("cell")
        expect(cells.first).to_have_text(str(len(flagged)))
        press(page, "Promote")
        expect(model.locator(".badge")).to_have_text("In use", timeout=long)
        press(page, "Rerun the flagged photos")
        expect(page.locator("#flash")).to_contain_text(f"queued: {len(flagged)}")
        expect(page.locator("#flagged .waiting")).to_have_count(0, timeout=long)
        assert int(re.search(r"(\d+) of \d+ now right", page.inner_text("#flagged"))[1]) > 0
        label = ask("models/1")["label"]
        assert {each["model"] for each in ask("flagged")["photos"]} == {label}
        check_page(page, "models")
        page.set_viewport_size(PHONE["viewport"])
        check_page(page, "models-phone")

        press(page, "Roll back to the server's model")
        expect(page.locator("#registry h2")).to_have_text("In use: the server's model")
        assert result_of(photos[flagged[0]])["result"]["model"] == first_label != label
        page.goto("about:blank")
