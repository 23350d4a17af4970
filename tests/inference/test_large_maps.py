"""The search through a whole map's inverted lists, here forced on the small demo site."""

import pytest

from inference import LocateOptions
from localization.aerial import atlas
from localization.folders import cache_dir
from tests.crossfix.running import run
from tests.making import is_hit

BLIND = LocateOptions(ignore_priors=True)


@pytest.fixture
def asked(monkeypatch):
    """The boxes that were looked up in the lists."""
    monkeypatch.setattr(atlas, "LEAST_CELLS", 0)
    real, boxes = atlas.Atlas.regions, []
    monkeypatch.setattr(atlas.Atlas, "regions", lambda *all_: boxes.append(all_[3]) or real(*all_))
    return boxes


def test_it_finds_what_comparing_with_every_cell_does(demo, locator, request):
    photos = demo.photos("drone")[:6]

    def located():
        results = [locator.locate(photo, BLIND) for photo in photos]
        assert all(is_hit(at.candidates[0].pose, demo.poses[at.photo.name]) for at in results)
        return sum(each.status == "located" for each in results)

    exhaustive, boxes = located(), request.getfixturevalue("asked")
    assert located() >= max(4, exhaustive - 1)
    assert len(boxes) >= len(photos)


def test_a_small_search_area_does_not_index_the_whole_map(demo, locator, asked):
    field = locator.engine.aerial.nearest(7)
    assert atlas.is_worth_it(field, field.bounds)
    assert not atlas.is_worth_it(field, field.bounds.split(field.bounds.width // 2)[0])


def test_after_the_index_command_a_photo_waits_for_nothing(demo, asked, tmp_path, monkeypatch):
    photo, models = demo.photos("drone")[1], tmp_path / "models"
    models.symlink_to(cache_dir() / "models")
    monkeypatch.setenv("CROSSFIX_CACHE", str(tmp_path))
    said = run("index", demo.map, photo).stderr
    assert "Indexing the map" in said and "Filing" in said
    said = run("locate", demo.map, photo, "--ignore-priors").stderr
    assert "1 located" in said and "Indexing" not in said and "Filing" not in said
