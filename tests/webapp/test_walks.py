from datetime import timedelta

import pytest

from tests.webapp import files, staged
from tests.webapp.calls import streamed
from webapp.jobs import walks


def taken_at(second):
    return files.tagged(second, second=second)


def statuses(admin):
    return {photo["name"]: photo["status"] for photo in admin.photos()}


@pytest.fixture
def walk(admin, worker, monkeypatch):
    """The job for two photos taken in a row, which came back uncertain. A third has no time."""
    admin.add_map()
    for name, content in (("b", taken_at(9)), ("a", taken_at(4)), ("alone", files.photo())):
        admin.add_photo(content, name)
        worker.report(worker.claim(), "result", staged.result("uncertain"))
    assert worker.claim() is None, "the upload may still be going on"
    monkeypatch.setattr(walks, "QUIET", timedelta())
    return worker.claim()


def all_located(walk):
    return {"members": [{"id": each["id"], "result": staged.result()} for each in walk["members"]]}


def test_a_walk_is_one_job_whose_results_replace_its_photos_own(admin, worker, walk):
    assert (walk["kind"], [each["name"] for each in walk["members"]]) == ("walk", ["a", "b"])
    assert streamed(worker.fetch(walk | {"member": walk["members"][1]}, "member")) == taken_at(9)
    assert set(statuses(admin).values()) == {"uncertain"}
    assert worker.report(walk, "result", all_located(walk)).status_code == 204
    assert statuses(admin) == {"a": "located", "b": "located", "alone": "uncertain"}
    assert worker.claim() is None


def test_a_walk_cannot_fetch_another_photo(worker, walk):
    other = {"url": f"{walk['photo']['url']}?id={max(each['id'] for each in walk['members']) + 1}"}
    assert worker.fetch(walk | {"other": other}, "other").status_code == 404


def test_a_photo_located_again_meanwhile_keeps_its_new_job(admin, worker, walk):
    admin.post(next(each["url"] for each in admin.photos() if each["name"] == "b") + "/locate")
    worker.report(walk, "result", all_located(walk))
    assert statuses(admin) == {"a": "located", "b": "queued", "alone": "uncertain"}


def test_a_walk_that_keeps_failing_leaves_the_results_as_they_were(admin, worker, walk):
    assert [worker.claim()["attempt"] for _ in range(2)] == [2, 3]
    assert worker.claim() is None
    assert set(statuses(admin).values()) == {"uncertain"}


def test_a_photo_that_was_reviewed_meanwhile_keeps_its_own_result(admin, worker, walk):
    admin.decide(admin.photos(name="b")[0], rank=2)
    worker.report(walk, "result", all_located(walk))
    assert statuses(admin) == {"a": "located", "b": "uncertain", "alone": "uncertain"}
