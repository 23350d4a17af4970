import math
import tracemalloc

import pytest
from django.db import IntegrityError
from django.utils import timezone
from rasterio.transform import Affine

from tests.webapp import files, staged
from tests.webapp.calls import error_code, streamed
from webapp.photos.models import Photo
from webapp.reviews import samples
from webapp.reviews.models import Decision

POSES = [candidate["pose_3dof"] for candidate in staged.result()["candidates"]]
ELSEWHERE = {"x": 50.0, "y": 60.0, "theta": 3.0}


def queued(client, count=5, **body):
    return [photo["name"] for photo in client.do("queue", count=count, **body)["photos"]]


def test_the_queue_puts_doubt_first_and_goes_on_from_a_place(reviewer, admin, placed):
    placed("located", "sure", confidence_pose=0.99)
    placed("located", "fair", confidence_pose=0.96)
    placed("failed", "failed")
    twin = placed("uncertain", "twin", confidence_pose=0.5)
    placed("uncertain", "second twin", confidence_pose=0.5)
    reviewer.decide(placed("uncertain", "done", confidence_pose=0), rank=1)
    admin.add_photo(name="queued")
    assert queued(reviewer) == ["twin", "second twin", "failed", "fair", "sure"]
    assert queued(reviewer, 2, after=twin["id"], after_rank=twin["queue_rank"]) == [
        "second twin",
        "failed",
    ]
    assert queued(reviewer, status="located") == ["fair", "sure"]
    assert queued(reviewer, review="accepted") == ["done"]
    assert reviewer.do("queue")["remaining"] == 5


def test_two_reviewers_never_get_one_photo_until_a_hold_ends(reviewer, admin, placed):
    first, *_ = (placed(name=name) for name in "abc")
    assert (queued(reviewer, 2), queued(admin)) == (["a", "b"], ["c"])
    assert admin.do("holds", hold=[first["id"]]) == {"held_by_others": {str(first["id"]): "cai"}}
    refusal = admin.send(
        f"photos/{first['id']}/decisions", revision=first["revision"], verdict="rejected"
    )
    assert refusal.json()["error"]["message"] == "cai is reviewing a."
    reviewer.do("holds", release=[first["id"]])
    assert queued(admin) == ["a", "c"]
    Photo.objects.update(held_until=timezone.now())
    assert queued(admin) == ["a", "b", "c"]


def test_assigned_photos_come_only_to_their_reviewer(reviewer, admin, operator, placed):
    for name in "abcd":
        placed(name=name)
    assert error_code(admin.send("assign", to=[operator.user.pk])) == 4100
    admin.do("assign", to=[admin.user.pk, reviewer.user.pk])
    assert queued(reviewer) == ["c", "d"]
    admin.do("assign", to=[], assignee=admin.user.pk)
    assert queued(reviewer) == ["a", "b", "c", "d"]


@pytest.mark.parametrize("meanwhile", ["reviewed by ana", "has changed"])
def test_a_stale_save_is_refused_with_its_cause(reviewer, admin, placed, meanwhile):
    photo = placed()
    admin.decide(photo, rank=2) if "ana" in meanwhile else admin.do("locate")
    body = {"revision": photo["revision"], "verdict": "accepted", "rank": 1}
    response = reviewer.send(f"photos/{photo['id']}/decisions", **body)
    assert error_code(response) == 4109
    assert meanwhile in response.json()["error"]["message"]
    assert not Decision.objects.filter(user=reviewer.user).exists()


@pytest.mark.parametrize(
    ("verdict", "fields", "review", "pose", "negatives"),
    [
        ("accepted", {"rank": 2}, "accepted", POSES[1], [0, 2]),
        ("accepted", {"pose": ELSEWHERE}, "corrected", ELSEWHERE, [0, 1, 2]),
        ("accepted", {"pose": POSES[0] | {"x": 455}}, "corrected", POSES[0] | {"x": 455}, [1, 2]),
        ("rejected", {}, "rejected", None, [0, 1, 2]),
        ("flagged", {"reason": "wrong_place"}, "flagged", None, [0, 1, 2]),
        ("flagged", {"reason": "poor_photo"}, "flagged", None, []),
        ("flagged", {"reason": "look_alike", "rank": 3}, "flagged", POSES[2], [0, 1]),
    ],
)
def test_a_decision_sets_the_pose_and_keeps_the_wrong_candidates(
    reviewer, placed, verdict, fields, review, pose, negatives
):
    photo = reviewer.decide(placed(), verdict, **fields)
    assert (photo["review"], photo["pose"], photo["trusted"]) == (review, pose, bool(pose))
    assert photo["history"][0]["negatives"] == [POSES[index] for index in negatives]


@pytest.mark.parametrize(
    "body",
    [
        {"verdict": "accepted"},
        {"verdict": "accepted", "rank": 0},
        {"verdict": "accepted", "rank": 4},
        {"verdict": "accepted", "pose": ELSEWHERE | {"x": "NaN"}},
        {"verdict": "rejected", "rank": 1},
        {"verdict": "flagged"},
        {"verdict": "undo"},
    ],
)
def test_a_decision_that_makes_no_sense_is_refused(reviewer, placed, body):
    photo = placed()
    response = reviewer.send(f"photos/{photo['id']}/decisions", revision=photo["revision"], **body)
    assert error_code(response) == 4100


def test_a_failed_photo_can_be_placed_by_hand(reviewer, placed):
    photo = reviewer.decide(placed("failed"), pose=ELSEWHERE)
    assert (photo["pose"], photo["view"]["camera"]["guessed"]) == (ELSEWHERE, True)


def test_undo_adds_a_row_and_steps_back_through_the_decisions(reviewer, admin, placed):
    photo = placed("uncertain")
    admin.decide(photo, rank=2)
    reviewer.decide(photo, "rejected")
    assert reviewer.undo(photo).json()["pose"] == POSES[1]
    assert error_code(reviewer.undo(photo)) == 4103
    undone = admin.undo(photo).json()
    assert (undone["review"], undone["pose"], undone["trusted"]) == ("pending", POSES[0], False)
    assert [each["verdict"] for each in undone["history"]] == [
        "undo",
        "undo",
        "rejected",
        "accepted",
    ]
    assert error_code(admin.undo(photo)) == 4109
    with pytest.raises(IntegrityError):
        Decision.objects.first().save()


def test_neither_a_rerun_nor_new_imagery_overwrites_a_decision(admin, worker, placed):
    photo = admin.decide(placed(), rank=2)
    admin.do("locate")
    worker.report(worker.claim(), "result", staged.result("failed"))
    assert admin.look(photo)["pose"] == POSES[1]

    turned = files.NORTH_UP @ Affine.translation(600, 0) @ Affine.rotation(90)
    assert (
        "Decisions carried over: 1."
        in admin.add_map(files.geotiff(turned)).json()["report"]["notes"]
    )
    carried = admin.look(photo)
    assert carried["pose"] == pytest.approx(
        {"x": 300, "y": 500, "theta": 4 - math.pi / 2}, abs=1e-3
    )
    assert (carried["review"], carried["history"]) == ("accepted", photo["history"])

    admin.add_map(files.picture(files.quartered()), metres_per_pixel=1)
    assert (admin.look(photo)["review"], admin.look(photo)["pose"]) == ("pending", None)
    admin.do(f"maps/{photo['map']}/use")
    assert (admin.look(photo)["review"], admin.look(photo)["pose"]) == ("accepted", POSES[1])


def test_an_accepted_photo_is_a_reference_for_others_until_it_is_undone(admin, worker, placed):
    known = admin.decide(placed(content=files.photo(7)), rank=2)
    admin.decide(placed(), "rejected")
    admin.do(f"photos/{known['id']}/locate")
    own = worker.claim()
    assert own["references"] == []
    worker.report(own, "result", staged.result())

    later = admin.add_photo().json()
    job = worker.claim()
    (reference,) = job["references"]
    assert (reference["pose"], reference["sha256"]) == (POSES[1], known["sha256"])
    assert streamed(worker.fetch(job | {"it": reference}, "it")) == files.photo(7)
    worker.report(job, "result", staged.result() | {"references": [reference["id"]]})
    assert admin.look(later)["status"] == "located"

    admin.undo(known)
    assert worker.claim()["references"] == []
    admin.do("cancel")
    assert (admin.look(later)["status"], admin.look(later)["pose"]) == ("cancelled", None)


def test_a_result_is_not_stored_if_its_reference_was_withdrawn_meanwhile(admin, worker, placed):
    known, later = admin.decide(placed(), rank=1), admin.add_photo().json()
    job = worker.claim()
    admin.decide(known, rank=2)
    worker.report(job, "result", staged.result() | {"references": [job["references"][0]["id"]]})
    assert admin.look(later)["status"] == "queued"
    assert worker.claim()["references"][0]["pose"] == POSES[1]


def test_neighbouring_shots_are_those_next_on_the_cameras_clock(reviewer, placed):
    seconds = {"e": 1, "d": 2, "c": 3, "b": 3, "a": 5, "late": 3000}
    photos = {
        name: placed(name=name, content=files.tagged(ord(name[0]), second=at))
        for name, at in seconds.items()
    }
    steps = [(each["step"], each["name"]) for each in reviewer.look(photos["b"])["neighbours"]]
    assert steps == [(-2, "d"), (-1, "c"), (1, "a")]


@pytest.fixture
def sample(reviewer, placed, monkeypatch):
    """Of five located photos, two are drawn. An uncertain one is no part of it."""
    monkeypatch.setattr(samples, "SAMPLE_SIZE", 2)
    for status in ["located"] * 5 + ["uncertain"]:
        placed(status)
    return reviewer.do("samples")


def test_a_clean_sample_lets_the_unchanged_rest_be_accepted_and_undone(
    reviewer, admin, worker, sample
):
    path = f"samples/{sample['id']}"
    for photo_id in sample["drawn"]:
        assert "not been checked" in reviewer.send(f"{path}/accept").json()["error"]["message"]
        reviewer.decide({"id": photo_id}, rank=1)
    changed = admin.photos(review="pending", status="located")[0]
    admin.do(f"photos/{changed['id']}/locate")
    worker.report(worker.claim(), "result", staged.result())
    assert reviewer.do(f"{path}/accept")["accepted"] == 2
    assert admin.ask("")["reviews"]["accepted"] == 4
    assert admin.ask("dashboard")["agreement"]["located"]["of"] == 2
    assert reviewer.do(f"{path}/undo")["accepted"] == 0
    assert admin.ask("")["reviews"]["accepted"] == 2


def test_one_wrong_pose_in_the_sample_stops_it(reviewer, sample):
    for photo_id, rank in zip(sample["drawn"], (1, 2), strict=True):
        reviewer.decide({"id": photo_id}, rank=rank)
    assert (
        "wrong pose" in reviewer.send(f"samples/{sample['id']}/accept").json()["error"]["message"]
    )


def test_a_sample_is_its_reviewers_own_and_no_rerun_makes_it_clean(reviewer, admin, worker, sample):
    admin.do("locate", ids=sample["drawn"])
    for _ in sample["drawn"]:
        worker.report(worker.claim(), "result", staged.result())
    for photo_id in sample["drawn"]:
        reviewer.decide({"id": photo_id}, rank=1)
    assert error_code(admin.send(f"samples/{sample['id']}/accept")) == 4103
    assert b"located again" in reviewer.send(f"samples/{sample['id']}/accept").content


def test_candidates_that_have_not_come_cannot_be_rejected(admin):
    admin.add_map()
    photo = admin.add_photo().json()
    body = {"revision": photo["revision"], "verdict": "rejected"}
    assert b"no result to reject" in admin.send(f"photos/{photo['id']}/decisions", **body).content


def test_the_dashboard_counts_what_happened(admin, reviewer, placed):
    twice = placed()
    reviewer.decide(twice, rank=1)
    admin.decide(twice, pose=POSES[0] | {"x": 452})
    reviewer.decide(placed(), "flagged", reason="weather", pose=ELSEWHERE)
    reviewer.decide(placed("uncertain"), "rejected")
    placed("failed", content=files.tagged(at=(300, 200)))
    shown = admin.ask("dashboard")
    assert shown["located"] == {"count": 2, "of": 4, "percent": 50}
    assert [shown["agreement"][each]["percent"] for each in ("located", "uncertain")] == [50, 0]
    assert shown["between_reviewers"] == {"count": 1, "of": 1, "percent": 100}
    assert [(each["name"], each["count"], each["of"]) for each in shown["reviewers"]] == [
        ("ana", 1, 1),
        ("cai", 0, 2),
    ]
    assert [sum(day[key] for day in shown["days"]) for key in ("results", "decisions")] == [4, 4]
    assert [(each["label"], each["count"]) for each in shown["failure_reasons"]] == [
        ("Night, weather or season", 1),
        ("No candidate was right", 1),
        ("Error 4002: The photo is blank.", 1),
    ]
    points = admin.ask("points", box="0,0,600,400", cell_px=10, failures="true")["points"]
    assert sorted((round(each["x"]), round(each["y"])) for each in points) == [(50, 60), (300, 200)]


@pytest.mark.thorough
def test_a_snap_from_an_absurd_height_is_refused_in_little_memory(admin, placed):
    camera = {"kind": "panorama", "height_m": 3000, "tilt_deg": 0, "bank_deg": -120}
    body = {"pose": {"x": 450, "y": 100, "theta": 1}, "camera": camera | {"field_of_view_deg": 227}}
    path = f"photos/{placed()['id']}/snap"
    tracemalloc.start()
    try:
        assert error_code(admin.send(path, **body)) == 4002
        assert tracemalloc.get_traced_memory()[1] < 500e6
    finally:
        tracemalloc.stop()
