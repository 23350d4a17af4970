"""Workers as the server's admins see them, whom Celery wakes, and what monitoring is told."""

from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families
from rest_framework.test import APIClient

from tests.webapp import files
from tests.webapp.calls import WorkerClient, error_code
from webapp.accounts.services import create_token, create_user
from webapp.workers.dispatching import Dispatcher, idle_workers, wake_ups_wanted
from webapp.workers.models import Worker

SERVER = "/api/v1/server"


def bearing(secret):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {secret}")
    return client


@pytest.fixture
def queue_up(admin):
    admin.add_map()
    return lambda count: [admin.add_photo(files.photo(seed)) for seed in range(count)]


def test_an_admin_makes_a_token_sees_its_worker_and_revokes_it(admin, queue_up):
    queue_up(2)
    token = admin.post(f"{SERVER}/worker-tokens", {"name": "Yard"}, "json").json()
    jetson = WorkerClient("jetson", token["token"])
    jetson.hello(queue="tensorrt", provider="tensorrt", precision="fp16", model="<m>", photo_s=0.08)
    jetson.claim()
    fleet = admin.get(f"{SERVER}/workers").json()
    (shown,) = fleet["workers"]
    assert (shown["name"], shown["state"], shown["provider"]) == ("Yard", "busy", "tensorrt")
    assert fleet["queued"] == {"calls": 0, "jobs": 1}
    page = admin.get("/server").content.decode()
    assert all(text in page for text in ("tensorrt, fp16", "&lt;m&gt;", "0.08 s"))
    admin.delete(f"{SERVER}/worker-tokens/{token['id']}")
    assert jetson.claim()["error"]["code"] == 4101
    assert "waiting for a worker" in admin.get("/server").content.decode()
    assert WorkerClient("next").claim()["attempt"] == 1


def test_a_token_cannot_make_a_worker_token(admin):
    thief = bearing(create_token(admin.user, "CI")[1])
    assert error_code(thief.post(f"{SERVER}/worker-tokens", {"name": "a"}, "json")) == 4103


def test_only_the_first_account_is_a_server_admin(db):
    assert [create_user(name, None).is_staff for name in ("ana", "ben")] == [True, False]


@pytest.mark.parametrize(
    ("photos", "pinned", "wanted"),
    [
        (0, None, {}),
        (1, None, {"tensorrt": 1}),
        (3, None, {"tensorrt": 1, "cuda": 1, "cpu": 1}),
        (9, None, {"tensorrt": 1, "cuda": 1, "cpu": 2}),
        (3, "cpu", {"cpu": 2}),
    ],
)
def test_the_fastest_idle_workers_are_woken_and_no_more(admin, queue_up, photos, pinned, wanted):
    for number, queue in enumerate(["cpu", "cpu", "cuda", "tensorrt", "cuda"]):
        WorkerClient(f"w{number}", queue=queue)
    Worker.objects.filter(instance="w4").update(last_seen_at=timezone.now() - timedelta(minutes=1))
    admin.do("", "patch", queue=pinned)
    queue_up(photos)
    assert wake_ups_wanted(idle_workers()) == wanted


def test_a_busy_worker_is_not_woken(queue_up, worker):
    queue_up(2)
    worker.claim()
    assert wake_ups_wanted(idle_workers()) == {}


def test_probes_need_no_name_and_readiness_follows_the_disk(db, settings):
    def ask(path):
        return APIClient().get(path, headers={"Host": "pod.invalid"})

    assert ask("/healthz").status_code == 200
    reply = ask("/readyz")
    assert (reply.status_code, reply.json()["checks"]) == (
        503,
        {"database": True, "storage": False},
    )
    settings.MEDIA_ROOT.mkdir()
    assert ask("/readyz").status_code == 200


def test_metrics_need_a_token_and_show_the_queue(admin, operator, queue_up, monkeypatch):
    queue_up(2)
    monkeypatch.setenv("CROSSFIX_METRICS_TOKEN", "scrape")
    secrets = ["wrong", *(create_token(each.user, "CI")[1] for each in (operator, admin))]
    assert [bearing(each).get("/metrics").status_code for each in secrets] == [401, 401, 200]
    assert APIClient().get("/metrics").status_code == 401
    families = text_string_to_metric_families(bearing("scrape").get("/metrics").content.decode())
    values = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    assert values["crossfix_queued", "any", "jobs"] == 2
    assert values["crossfix_oldest_queued_seconds",] > 0
    assert values["crossfix_requests_total", "201", "POST", "api-photos"] >= 2


def test_a_worker_stays_for_the_next_call_only_if_no_faster_one_is_idle(worker):
    def stays_s():
        return worker.post("/api/v1/worker/claim", {"stay_ms": 3000}, "json").wait_s

    assert stays_s() == 3
    WorkerClient("gpu", queue="cuda")
    assert stays_s() == 0


def test_work_goes_to_a_slower_worker_if_the_fastest_does_not_wake(queue_up, monkeypatch):
    for queue in ("cpu", "tensorrt"):
        WorkerClient(queue, queue=queue)
    queue_up(1)
    dispatcher, lying = Dispatcher(), Counter()
    redis = SimpleNamespace(queue_declare=lambda name: SimpleNamespace(message_count=lying[name]))
    monkeypatch.setattr(dispatcher, "_connected", lambda: redis)
    monkeypatch.setattr(dispatcher, "_send", lying.update)
    rounds = [(dispatcher._round(), +lying)[1] for _ in range(6)]
    assert (rounds[1], rounds[-1]) == ({"tensorrt": 1}, {"tensorrt": 1, "cpu": 1})
