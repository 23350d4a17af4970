"""Single calls, with the test as the worker. Waiting and sockets are in test_server.py."""

import base64
import math
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.webapp import files, staged
from tests.webapp.calls import WorkerClient, error_code, streamed
from webapp import limits
from webapp.calls.models import SingleCall
from webapp.housekeeping import tidy

PLAIN = files.picture(files.quartered())
SENT = {"satellite_image": files.base64_of(PLAIN), "metres_per_pixel": 0.5}


def test_the_best_candidate_is_at_the_top_and_the_pictures_are_not_kept(
    admin, worker, stored_files
):
    waiting = admin.localize(**SENT)
    assert (waiting.status_code, waiting.json()["status"]) == (202, "queued")
    job = worker.claim()
    assert admin.get(waiting["Location"]).json()["status"] == "running"
    assert streamed(worker.fetch(job, "photo")) == files.photo()
    assert (streamed(worker.fetch(job, "map")), job["map"]["metres_per_pixel"]) == (PLAIN, 0.5)
    worker.report(job, "result", staged.result())
    answer = admin.get(waiting.json()["poll_url"]).json()
    first = staged.result()["candidates"][0]
    for name in ("retrieval_score", "pose_3dof", "confidence_retrieval", "confidence_pose"):
        assert answer[name] == first[name]
    assert (answer["status"], answer["candidates"]) == ("located", staged.result()["candidates"])
    assert "photo" not in answer
    assert stored_files() == []


@pytest.mark.parametrize(("code", "status"), [(4001, 400), (4002, 400), (5001, 503)])
def test_a_failure_has_the_one_error_shape(admin, worker, code, status):
    url = admin.localize(**SENT).json()["poll_url"]
    error = {"code": code, "message": "It failed.", "hint": "Mend it."}
    worker.report(worker.claim(), "result", {"status": "failed", "error": error})
    reply = admin.get(url)
    assert (reply.status_code, reply.json()["error"]) == (status, error)
    assert (reply.json()["status"], reply.json()["pose_3dof"]) == ("failed", None)


def test_single_calls_go_ahead_of_a_batch_in_the_order_that_they_came(admin, worker):
    overhead = admin.add_map().json()
    admin.add_photo()
    for height_m in (2, 3):
        admin.localize(map=overhead["id"], camera_height_m=height_m)
    heights_m = []
    while job := worker.claim():
        heights_m.append(job["options"]["camera_height_m"])
        worker.report(job, "result", staged.result())
    assert heights_m == [2, 3, None]


def test_a_stored_map_brings_its_projects_settings_and_references(admin, worker, placed):
    photo = placed()
    admin.decide(photo, rank=1)
    admin.do("cameras", name="Robot", height_m=0.8, field_of_view_deg=90)
    admin.do("", "patch", ignore_priors=True)
    prior = {"x": 10, "y": 20, "theta": -1, "error_m": 3}
    admin.localize(map=photo["map"], camera="Robot", tilt_deg=80, prior=prior, top_k=5)
    job = worker.claim()
    options, position = job["options"], job["photo"]["position"]
    (profile,) = options["profiles"]
    assert [profile[key] for key in ("height_m", "tilt_deg", "field_of_view_deg")] == [0.8, 80, 90]
    assert (options["ignore_priors"], options["top_k"]) == (False, 5)
    assert (position["xy_px"], position["theta"]) == ([10, 20], math.tau - 1)
    assert [each["sha256"] for each in job["references"]] == [photo["sha256"]]


def test_a_call_is_run_again_if_its_reference_was_withdrawn_meanwhile(admin, worker, placed):
    photo = placed()
    decision = admin.decide(photo, rank=1)["decision"]
    url = admin.localize(map=photo["map"]).json()["poll_url"]
    job = worker.claim()
    admin.undo(photo)
    worker.report(job, "result", staged.result() | {"references": [decision]})
    assert admin.get(url).status_code == 202
    assert worker.claim()["references"] == []


def test_a_call_for_one_kind_of_worker_waits_for_it(admin, worker):
    admin.localize(**SENT, queue="tensorrt")
    assert worker.claim() is None
    assert WorkerClient("jetson", queue="tensorrt").claim()["photo"]["name"] == "ground_image"


def test_a_call_that_keeps_killing_workers_ends_with_an_error(admin, worker):
    url = admin.localize(**SENT).json()["poll_url"]
    assert [bool(worker.claim()) for _ in range(4)] == [True, True, True, False]
    assert error_code(admin.get(url)) == 5003


@pytest.mark.parametrize(
    "encode",
    [
        lambda content: base64.encodebytes(content).decode().replace("\n", "\r\n"),
        lambda content: base64.urlsafe_b64encode(content).decode().rstrip("="),
        lambda content: f"data:image/jpeg;base64,{files.base64_of(content)}",
    ],
)
def test_base64_is_read_as_people_make_it(admin, worker, encode):
    admin.localize(**SENT, ground_image=encode(files.photo()), prior=None, map=None)
    assert streamed(worker.fetch(worker.claim(), "photo")) == files.photo()


@pytest.mark.parametrize(
    ("changes", "code", "says"),
    [
        ({"metres_per_pixel": 50}, 4001, "m"),
        ({"metres_per_pixel": None}, 4106, "metres_per_pixel"),
        ({"metres_per_pixel": 0}, 4004, "scale"),
        ({"satellite_image": files.base64_of(b"no map")}, 4004, "satellite_image"),
        ({"ground_image": files.base64_of(b"no photo")}, 4003, "not"),
        ({"ground_image": "b'/9j/4AAQ'"}, 4100, "base64"),
        ({"ground_image": 7}, 4100, "base64"),
        ({"satellite_image": None}, 4100, "either"),
        ({"map": 1}, 4100, "either"),
        ({"wait_ms": 60_001}, 4100, "wait_ms"),
        ({"prior": {"x": 1}}, 4100, "x with y"),
        ({"prior": {"x": 1, "y": 1, "theta": 90}}, 4100, "radians"),
        ({"prior": {"lat": 49, "lon": 9}}, 4005, "georeference"),
        ({"area_px": [900, 900, 999, 999]}, 4005, "outside"),
        ({"field_of_view_deg": 70}, 4100, "needs camera"),
        ({"camera": "robot"}, 4005, "perspective"),
        ({"camera_hieght_m": 2}, 4100, "camera_height_m"),
    ],
)
def test_a_bad_call_is_refused_at_once_and_leaves_nothing(admin, stored_files, changes, code, says):
    reply = admin.localize(**SENT | changes)
    assert error_code(reply) == code
    assert says in " ".join(map(str, reply.json()["error"].values()))
    assert str(SingleCall().folder.parent) not in reply.content.decode()
    assert (SingleCall.objects.count(), stored_files()) == (0, [])


def test_only_a_member_can_name_a_map(admin, outsider, join):
    overhead = admin.add_map().json()
    assert error_code(outsider.localize(map=overhead["id"])) == 4104
    assert join("dee", "viewer").localize(map=overhead["id"]).status_code == 202
    admin.delete(admin.api)
    assert error_code(admin.localize(map=overhead["id"])) == 4104


def test_one_caller_cannot_fill_the_queue(admin, operator, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_CALLS", 2)
    assert [admin.localize(**SENT).status_code for _ in range(3)] == [202, 202, 429]
    assert operator.localize(**SENT).status_code == 202


def test_a_call_is_forgotten_after_a_day(admin, stored_files):
    url = admin.localize(**SENT).json()["poll_url"]
    SingleCall.objects.update(created_at=timezone.now() - timedelta(hours=25))
    tidy()
    assert (error_code(admin.get(url)), stored_files()) == (4104, [])


def test_the_sockets_address_is_the_public_one_behind_a_proxy(admin, monkeypatch):
    assert admin.localize(**SENT).json()["websocket_url"].startswith("ws://testserver/api/v1/")
    monkeypatch.setenv("CROSSFIX_URL", "https://crossfix.example")
    admin.credentials(HTTP_X_FORWARDED_FOR="127.0.0.9")
    assert admin.localize(**SENT).json()["websocket_url"].startswith("wss://crossfix.example/")


def test_a_camera_sized_photo_is_taken_and_one_past_the_limit_is_not(admin):
    padded = files.photo() + bytes(12 * limits.MIB)
    assert admin.localize(padded, **SENT).status_code == 202
    assert error_code(admin.localize(bytes(limits.CALL_BYTES * 3 // 4), **SENT)) == 4113
