"""The registry's rules, with a script in place of the process that trains."""

import errno
import json
import sys
import threading
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone

from inference.comparing import verdict
from tests.webapp import files, staged
from tests.webapp.calls import Member, WorkerClient, unzipped
from webapp.files.inventory import inventory
from webapp.projects.services import create_project
from webapp.registry import running
from webapp.registry.models import TrainedModel
from webapp.workers import model_files

SCRIPT = """
import json, pathlib, sys
task, done = json.loads(input()), {"comparison": json.loads(sys.argv[1])}
folder = pathlib.Path(task["model"])
if task["task"] == "train":
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "head.safetensors").write_text(str(task["parent"]))
    print(json.dumps({"round": {"step": 0, "recall": 0.5}}))
    done = {"sha256": folder.parent.name, "label": "scripted", "report": {}}
print(json.dumps({"done": {} if task["task"] == "promote" else done}))
"""


def row(photos, current, challenger):
    sides = {"current": current, "challenger": challenger}
    return {"photos": photos} | {
        side: {"right": right, "located_wrong": wrong} for side, (right, wrong) in sides.items()
    }


@pytest.fixture
def work(monkeypatch, tmp_path):
    monkeypatch.setenv("CROSSFIX_DATA", str(tmp_path))

    def run(said="better", script=SCRIPT):
        comparison = json.dumps({"verdict": said, "by_reason": {}, "unflagged": {}})
        monkeypatch.setattr(running, "COMMAND", (sys.executable, "-Sc", script, comparison))
        running.train_due(threading.Event())
        running.check_due(threading.Event())

    return run


@pytest.fixture
def start(admin, placed):
    admin.decide(placed(), rank=1)
    frozen = admin.do("training-sets", name="Set")["id"]
    return lambda name: f"models/{admin.do('models', name=name, training_set=frozen)['id']}"


def in_use(admin):
    return [model["name"] for model in admin.ask("models")["models"] if model["in_use"]]


def model_of_next_job(member, worker, seed):
    member.add_photo(files.photo(seed))
    job = worker.claim()
    worker.report(job, "result", staged.result())
    assert "model_folder" not in job
    return job["model"]


@pytest.mark.parametrize(
    ("said", "counts"),
    [
        ("better", (9, (4, 0), (5, 0))),
        ("better", (9, (4, 1), (4, 0))),
        ("level", (9, (4, 0), (4, 0))),
        ("worse", (9, (4, 0), (3, 0))),
        ("worse", (9, (4, 0), (8, 1))),
        ("untested", (2, (0, 0), (2, 0))),
    ],
)
def test_one_more_confident_mistake_makes_a_model_worse(said, counts):
    assert verdict(row(*counts), row(*counts)) == said


def test_gains_on_flagged_photos_do_not_make_up_for_the_others():
    flags = row(60, (0, 0), (30, 0))
    assert verdict(flags, row(0, (0, 0), (0, 0))) == "untested"
    assert verdict(row(100, (40, 0), (68, 0)), row(40, (40, 0), (38, 0))) == "better"
    assert verdict(row(100, (40, 0), (67, 0)), row(40, (40, 0), (37, 0))) == "worse"


def test_promoting_and_rolling_back_change_the_model_of_one_project(admin, start, work, worker):
    other = Member(admin.user, create_project("Other", admin.user))
    other.add_map()
    urls = []
    for name in ("First", "Second"):
        urls.append(start(name))
        work()
        admin.do(f"{urls[-1]}/promote")
        assert name not in in_use(admin)
        work()
    first, second = map(admin.ask, urls)
    assert (second["parent"]["name"], second["curve"]) == ("First", [{"step": 0, "recall": 0.5}])
    assert model_of_next_job(admin, worker, 1) == second["sha256"]
    assert model_of_next_job(other, worker, 2) == model_files.current_id()
    assert (
        admin.send(urls[1], "delete").status_code
        == admin.send(f"{urls[0]}/rollback").status_code
        == 409
    )
    assert b"Roll back to First" in admin.get(f"{admin.pages}/models").content
    head = TrainedModel.objects.get(name="First").folder / "head.safetensors"
    head.rename(aside := head.with_name("aside"))
    assert "of First is missing" in admin.send(f"{urls[1]}/rollback").content.decode()
    aside.rename(head)
    admin.do(f"{urls[1]}/rollback")
    assert model_of_next_job(admin, worker, 3) == first["sha256"]
    admin.do(f"{urls[0]}/rollback")
    assert model_of_next_job(admin, WorkerClient("new"), 4) == model_files.current_id()


@pytest.mark.parametrize("said", ["worse", "untested"])
def test_an_unproven_model_is_promoted_only_by_force(admin, start, work, said):
    url = start("Bad")
    work(said)
    assert admin.send(f"{url}/promote").status_code == 409
    admin.do(f"{url}/promote", force=True)
    work()
    assert in_use(admin) == ["Bad"]
    assert admin.ask("audit")["events"][0]["subject"] == "Bad, by force"


def test_a_comparison_holds_only_against_the_model_in_use(admin, start, work):
    first, second = start("First"), start("Second")
    work()
    for url in (first, second):
        admin.do(f"{url}/promote")
    work()
    assert in_use(admin) == ["First"]
    assert "not been compared" in admin.ask(second)["problem"]
    assert admin.send(f"{second}/promote").status_code == 409
    assert b"Promote anyway" in admin.get(f"{admin.pages}/models").content
    admin.do(f"{second}/compare")
    work()
    assert not admin.ask(second)["comparison"]["stale"]


def test_a_task_that_dies_is_tried_three_times_and_a_refusal_once(admin, start, work, tmp_path):
    url, tally = start("Doomed"), tmp_path / "tally"
    work(script=f"open({str(tally)!r}, 'a').write('x'); raise SystemExit(3)")
    assert tally.read_text() == "xxx"
    assert "exited with status 3" in admin.ask(url)["problem"]
    assert admin.send(f"{url}/promote", force=True).status_code == 409
    url = start("Refused")
    work(script="""input(); print('{"error": "Too few."}')""")
    assert admin.ask(url)["problem"] == "Too few."


def test_a_full_disk_keeps_the_training_until_there_is_room(admin, start, work, monkeypatch):
    url = start("Large")
    with monkeypatch.context() as patch:
        patch.setattr(running.storage, "flush", Mock(side_effect=OSError(errno.ENOSPC, "")))
        work()
    assert "disk is full" in admin.ask(url)["problem"]
    assert list(running._work_root().glob("*/model/head.safetensors"))
    TrainedModel.objects.update(lease_expires_at=None)
    work()
    assert admin.ask(url)["comparison"]["verdict"] == "better"


def test_a_lapsed_lease_is_taken_over_and_a_cancelled_task_is_not_run(admin, start, work):
    lapsed, held, cancelled = map(start, ("Lapsed", "Held", "Cancelled"))
    for name, minutes in (("Lapsed", -1), ("Held", 1)):
        ends = timezone.now() + timedelta(minutes=minutes)
        TrainedModel.objects.filter(name=name).update(lease_expires_at=ends, attempt_token="a")
    admin.do(f"{cancelled}/cancel")
    work()
    assert [bool(admin.ask(url)["sha256"]) for url in (lapsed, held, cancelled)] == [
        True,
        False,
        False,
    ]


def test_files_are_checked_backed_up_and_erased(admin, start, work, stored_files, tmp_path):
    url = start("<b>Mine")
    work()
    model = TrainedModel.objects.get()
    assert list(unzipped(admin.get(f"{admin.api}/{url}/file")).values()) == [b"None"]
    assert model.files["head.safetensors"] in [each.sha256 for each in inventory()]
    assert b"<b>Mine" not in admin.get(f"{admin.pages}/models").content
    assert not list((tmp_path / "training").iterdir())
    (model.folder / "head.safetensors").write_text("changed")
    admin.do(f"{url}/promote")
    work()
    assert "checksum" in admin.ask(url)["problem"]
    admin.do(url, "delete")
    admin.delete(admin.last_deletion())
    assert "head.safetensors" not in stored_files()


def test_a_rerun_shows_which_flagged_photos_are_right_now(admin, placed, worker):
    there = {"x": 100, "y": 300, "theta": 4}
    for pose in (there, there | {"theta": 1}, None):
        admin.decide(
            placed(), "flagged", reason="look_alike", **({"pose": pose, "rank": 2} if pose else {})
        )

    def outcomes():
        return [photo["outcome"] for photo in admin.ask("flagged")["photos"]]

    assert outcomes() == ["wrong"] * 3
    admin.do("locate", review="flagged")
    assert outcomes() == ["waiting"] * 3
    for y in (300, 300, 20):
        result = staged.result() | {"candidates": [staged.candidate(100, y, 4)]}
        worker.report(worker.claim(), "result", result)
    assert outcomes() == ["right", "wrong", "changed"]
