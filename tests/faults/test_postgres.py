"""What PostgreSQL does differently: the Django tests again, and writers that really overlap."""

import json
import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.sync.client import connect

from tests.faults.clusters import API
from tests.webapp import files, staged
from tests.webapp.processes import PATIENCE_S, ROOT, Installation, until

# Those that start servers bring their own database. Roles and road maps depend on none.
APART = {"server", "commands", "access", "road_maps"}
# These lock rows or write SQL of their own.
CORE = {
    "jobs",
    "localize",
    "fleet",
    "bulk",
    "photos",
    "registry",
    "walks",
    "webhooks",
    "migrations",
}
EVERY = {path.stem.removeprefix("test_") for path in ROOT.glob("tests/webapp/test_*.py")}


@pytest.mark.parametrize(
    "names", [CORE, pytest.param(EVERY - APART - CORE, marks=pytest.mark.thorough)]
)
def test_the_django_tests_pass_on_postgresql(services, names):
    paths = [f"tests/webapp/test_{name}.py" for name in sorted(names)]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", *paths]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env["DATABASE_URL"] = services.database_url()
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-8000:]
    assert "jobs" not in names or "That release had only SQLite" in done.stdout


def test_writers_at_once_on_two_servers_meet_no_deadlock_and_make_no_twins(cluster, tmp_path):
    cluster.start_server()
    for _ in range(2):
        cluster.start_worker()
    env = cluster.server.env | {"CROSSFIX_DATA": str(tmp_path / "second" / "data")}
    second = cluster.enter_context(Installation(tmp_path / "second", staged.COMMAND, env=env))
    # A shared disk stands in for the bucket.
    second.data.mkdir()
    for name in ("projects", "secret_key"):
        (second.data / name).symlink_to(cluster.server.data / name)
    second.start()
    clients = [cluster.client, cluster.enter_context(second.client(cluster.token))]

    def act(seed):
        chance, client = random.Random(seed), clients[seed % 2]
        batch = client.post(f"{API}/batches", json={"name": f"Day {seed // 8}"}).json()
        file = {"file": ("a.jpg", files.photo(seed // 2))}
        photo = client.post(f"{API}/photos", files=file, data={"batch": batch["id"]})
        path, body = chance.choice(
            [
                ("locate", {}),
                ("cancel", {"status": "queued"}),
                ("assign", {"to": [1]}),
                ("queue", {"count": 3}),
                ("options", {"camera": "drone", "batch": batch["id"]}),
            ]
        )
        return photo.status_code, client.post(f"{API}/{path}", json=body).status_code

    with ThreadPoolExecutor(16) as pool:
        uploads, others = zip(*pool.map(act, range(64)), strict=True)
    assert (Counter(uploads), set(others) - {200, 202}) == ({200: 32, 201: 32}, set())
    assert cluster.client.get(f"{API}/batches").json()["total"] == 8 + 1
    cluster.client.post(f"{API}/locate", json={"status": "cancelled"})
    until(lambda: cluster.client.get(API).json()["counts"]["located"] == 32)
    assert "deadlock" not in cluster.server.output + second.output

    # The workers report to the first server, and the second one tells the caller.
    body = {"ground_image": files.base64_of(files.photo()), "map": 1, "wait_ms": 0}
    waiting = clients[1].post("/api/v1/localize", json=body).json()
    with connect(waiting["websocket_url"], proxy=None) as socket:
        assert json.loads(socket.recv(PATIENCE_S))["status"] == "located"


def test_another_programs_database_is_left_alone(services, needs, tmp_path):
    url = services.new_database("shop")
    subprocess.run([needs("psql"), url, "-qc", "CREATE TABLE orders (id int)"], check=True)
    crossfix = Installation(tmp_path, env={"DATABASE_URL": url})
    assert "another program's tables" in crossfix.run("token", "create", "a", status=2).stderr
    crossfix.env["DATABASE_URL"] = url.replace("crossfix:", "crossfix:wrong")
    refusal = crossfix.run("token", "create", "a", status=2).stderr
    assert "password authentication failed" in refusal
    assert "wrong" not in refusal
