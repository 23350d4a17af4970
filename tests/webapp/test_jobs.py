import hashlib
from contextlib import closing
from datetime import timedelta

import psycopg2
import pytest
from django.db import connection
from django.utils import timezone

from tests.webapp import files, staged
from tests.webapp.calls import Member, WorkerClient, error_code, streamed
from webapp import locks
from webapp.jobs.models import Candidate, Job
from webapp.projects.services import create_project
from webapp.workers import leases
from webapp.workers.models import Worker, WorkerToken


@pytest.fixture(autouse=True)
def _one_queued_photo(admin):
    admin.add_map()
    admin.add_photo()


def let_leases_lapse():
    Job.objects.update(lease_expires_at=timezone.now() - timedelta(seconds=1))


@pytest.mark.parametrize("status", ["located", "uncertain", "failed"])
def test_a_result_comes_back_as_reported_under_the_photos_name(admin, worker, status):
    assert worker.report(worker.claim(), "result", staged.result(status)).status_code == 204
    (photo,) = admin.photos()
    assert photo["status"] == status
    assert photo["result"] == staged.result(status) | {"photo": "a.jpg", "notes": []}
    assert admin.get(admin.api).json()["counts"][status] == 1


def test_a_worker_downloads_what_the_hashes_promise(worker):
    job = worker.claim()
    for kind in ("photo", "map"):
        assert hashlib.sha256(streamed(worker.fetch(job, kind))).hexdigest() == job[kind]["sha256"]


def test_a_held_job_goes_to_nobody_else(worker):
    job, other = worker.claim(), WorkerClient("second")
    assert other.claim() is None
    assert other.report(job, "result", staged.result()).status_code == 409


def test_a_heartbeat_renews_the_lease_and_shows_progress(admin, worker):
    job, progress = worker.claim(), {"label": "Indexing", "done": 1, "total": 4}
    let_leases_lapse()
    worker.report(job, "heartbeat", {"progress": progress})
    assert WorkerClient("second").claim() is None
    running = admin.get(admin.api).json()["activity"]["running"]
    assert running == [{"photo": "a.jpg", "attempt": 1, "progress": progress}]


@pytest.mark.parametrize("same_worker", [True, False])
def test_a_stale_attempt_is_rejected(admin, worker, same_worker):
    stale = worker.claim()
    let_leases_lapse()
    successor = worker if same_worker else WorkerClient("second")
    fresh = successor.claim()
    assert (fresh["id"], fresh["attempt"]) == (stale["id"], 2)
    assert error_code(worker.report(stale, "result", staged.result("located"))) == 4109
    assert worker.report(stale, "heartbeat", {}).status_code == 409
    assert worker.fetch(stale, "photo").status_code == 409
    successor.report(fresh, "result", staged.result("uncertain"))
    assert admin.photos()[0]["status"] == "uncertain"


def test_a_result_sent_twice_is_stored_once(worker):
    job = worker.claim()
    statuses = [worker.report(job, "result", staged.result()).status_code for _ in range(2)]
    assert statuses == [204, 409]
    assert Candidate.objects.count() == 3


def test_a_job_fails_after_three_attempts_and_can_be_run_again(admin, worker):
    for attempt in (1, 2, 3):
        job = worker.claim()
        assert job["attempt"] == attempt
        worker.report(job, "release", {"reason": "the disk hiccuped"})
    assert worker.claim() is None
    (photo,) = admin.photos()
    assert photo["status"] == "failed"
    assert "the disk hiccuped" in photo["result"]["error"]["message"]
    admin.post(f"{photo['url']}/locate")
    assert worker.claim()["attempt"] == 1


@pytest.mark.parametrize(
    "body",
    [
        {"status": "located", "candidates": []},
        {"status": "failed"},
        {"status": "sure"},
        {"status": "located", "candidates": [staged.candidate("NaN", 1)]},
        {"status": "located", "candidates": [staged.candidate(1, 1, theta=7)]},
        {"status": "located", "candidates": [staged.candidate(1, 1) | {"confidence_pose": 2}]},
        ["located"],
    ],
)
def test_a_result_outside_the_contract_is_not_stored(admin, worker, body):
    assert error_code(worker.report(worker.claim(), "result", body)) == 4100
    assert admin.photos()[0]["result"] is None


def test_a_revoked_token_claims_nothing_and_its_job_goes_to_another(worker):
    worker.claim()
    WorkerToken.objects.all().delete()
    assert worker.claim()["error"]["code"] == 4101
    assert WorkerClient("second").claim()["attempt"] == 2


def test_two_processes_on_one_token_leave_each_others_jobs_alone(worker):
    job, twin = worker.claim(), WorkerClient("twin", worker.secret)
    assert twin.claim() is None
    assert twin.report(job, "heartbeat", {}).status_code == 409
    assert worker.report(job, "result", staged.result()).status_code == 204


def test_a_project_can_keep_its_jobs_for_one_kind_of_worker(admin, worker):
    admin.do("", "patch", queue="cuda")
    admin.add_photo(files.photo(1), "b.jpg")
    assert worker.claim() is None
    assert admin.ask("")["activity"]["workers_online"] == 0
    assert WorkerClient("gpu", queue="cuda").claim()["photo"]["name"] == "a.jpg"
    admin.do("", "patch", queue=None)
    assert worker.claim()["photo"]["name"] == "b.jpg"


def test_a_silent_worker_counts_as_offline(admin, worker):
    worker.claim()
    assert admin.get(admin.api).json()["activity"]["workers_online"] == 1
    Worker.objects.update(last_seen_at=timezone.now() - timedelta(minutes=1))
    assert admin.get(admin.api).json()["activity"]["workers_online"] == 0


def test_a_lease_that_lapsed_while_the_server_was_away_can_still_be_renewed(worker, monkeypatch):
    job = worker.claim()
    let_leases_lapse()
    monkeypatch.setattr(leases, "_grace_ends", 0)
    leases.grant_grace()
    assert WorkerClient("second").claim() is None
    assert worker.report(job, "heartbeat", {}).status_code == 204


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has one writer at a time.")
def test_a_long_change_to_one_project_holds_up_no_other(admin, project, worker):
    other = Member(admin.user, create_project("Other", admin.user))
    other.add_map()
    other.add_photo(name="other.jpg")
    with closing(psycopg2.connect(**connection.get_connection_params())) as changing:
        number = locks._number_of(f"project {project.pk}")
        changing.cursor().execute("SELECT pg_advisory_xact_lock(%s)", [number])
        job = worker.claim()
        assert job["photo"]["name"] == "other.jpg"
        worker.report(job, "result", staged.result())
    assert worker.claim()["photo"]["name"] == "a.jpg"
