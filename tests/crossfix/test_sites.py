import json
import shutil

import pytest

from tests.crossfix.running import run


@pytest.fixture
def site(demo, tmp_path):
    """Two drone photos with swapped truths and a hostile name, a right one, and a broken one."""
    (tmp_path / "photos").mkdir()
    shutil.copy(demo.map, tmp_path)
    a, b, c = demo.photos("drone")[:3]
    poses = {}
    for name, photo, true in (
        ("<b>a.jpg", a, b),
        ("b.jpg", b, a),
        ("c.jpg", c, c),
        ("d.jpg", c, c),
    ):
        shutil.copy(photo, tmp_path / "photos" / name)
        poses[name] = demo.poses[true.name]
    (tmp_path / "photos" / "d.jpg").write_text("broken")
    (tmp_path / "site.json").write_text(json.dumps({"synthetic": True, "poses": poses}))
    return tmp_path


def test_evaluate_counts_wrong_and_failed_photos_and_pictures_the_worst(site):
    summary = json.loads(run("evaluate", site, "--json", "--report", site / "report.html").stdout)
    assert (summary["photos"], summary["located_wrong"], summary["failed"]) == (4, 2, 1)
    assert (summary["model"]["hits"]["1"], summary["simulated"]) == (1, True)
    page = (site / "report.html").read_text()
    assert page.count("data:image/jpeg") == 2
    assert "simulated data" in page
    assert "&lt;b&gt;a.jpg" in page
    assert "<b>" not in page


def test_the_table_follows_the_tolerance(site):
    lines = run("evaluate", site, "--metres", 500, "--degrees", 180).stdout.splitlines()
    assert "(simulated); right is within 500 m" in lines[0]
    name, photos, _, wrongly, top_1, *_ = lines[-1].split()
    assert (name, photos, wrongly, top_1) == ("all", "4", "0", "3")


def test_a_site_without_truth_is_refused(site):
    (site / "site.json").unlink()
    assert "no true poses" in run("evaluate", site, status=2).stderr


def test_simulate_takes_its_options_and_refuses_those_past_a_limit(tmp_path):
    small = ["--size", 100, "--photos", 2, "--detail", 0.25, "--layout", "country"]
    run("simulate", "--out", tmp_path / "a", *small, "--camera", "drone", "--season", "winter")
    poses = json.loads((tmp_path / "a" / "site.json").read_text())["poses"].values()
    assert [(pose["camera"], pose["season"]) for pose in poses] == [("drone", "winter")] * 2
    assert (
        "100 to 1,000" in run("simulate", "--out", tmp_path / "b", "--size", 9e9, status=2).stderr
    )
    assert (
        "no other option"
        in run("simulate", "--out", tmp_path / "b", "--standard", *small, status=2).stderr
    )
    assert not (tmp_path / "b").exists()
