"""The files in deploy/, linted, and run as far as that can be done without Docker or a GPU."""

import json
import re
import ssl
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import redis
from websockets.sync.client import connect

from deploy import local
from tests.webapp import files
from tests.webapp.processes import PATIENCE_S, ROOT, Installation, until

DEPLOY = ROOT / "deploy"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_files_pass_their_linters(needs, tmp_path):
    for dockerfile in DEPLOY.glob("*.Dockerfile"):
        assert output_of(ROOT / "node_modules/.bin/dockerfile-utils", "lint", dockerfile) == ""
    check = [Path(sys.executable).with_name("check-jsonschema"), "--builtin-schema"]
    output_of(*check, "vendor.compose-spec", DEPLOY / "compose.yaml")
    output_of(needs("shellcheck"), DEPLOY / "init.sh", ROOT / ".ci/run")
    for unit in DEPLOY.glob("systemd/*"):
        here = unit.read_text().replace("/opt/crossfix/bin", str(Path(sys.executable).parent))
        (tmp_path / unit.name).write_text(here)
        assert unit.name not in output_of(needs("systemd-analyze"), "verify", tmp_path / unit.name)


def test_the_compose_file_gets_every_value_and_file_from_init(services):
    text = (DEPLOY / "compose.yaml").read_text()
    given = re.findall(r"^(\w+)=", (services.secrets / "compose.env").read_text(), re.M)
    assert set(re.findall(r"\$\{(\w+)", text)) == set(given)
    assert all(
        (services.secrets / name).exists() for name in re.findall(r"file: secrets/(\S+)", text)
    )


def test_production_settings_pass_djangos_checks(services, tmp_path):
    env = {"CROSSFIX_URL": "https://crossfix.example", "DATABASE_URL": services.database_url()}
    crossfix = Installation(tmp_path, (sys.executable, "manage.py"), env=env)
    said = crossfix.run("check", "--deploy", "--fail-level", "WARNING").stdout
    assert "no issues (0 silenced)" in said


def test_callers_and_workers_get_through_the_tls_proxy(cluster, needs, tmp_path):
    secrets, port = cluster.services.secrets, local.free_port()
    address = f"https://127.0.0.1:{port}"
    cluster.server.env |= {"CROSSFIX_URL": address, "CROSSFIX_LOG_FORMAT": "json"}
    cluster.start_server()
    # Only so that it needs no privileged port, and stays on loopback.
    own = (
        f"admin off\n\thttp_port {local.free_port()}\n\thttps_port {port}\n\tdefault_bind 127.0.0.1"
    )
    (tmp_path / "Caddyfile").write_text(
        (DEPLOY / "Caddyfile").read_text().replace("admin off", own)
    )
    env = {
        "CROSSFIX_HOST": "127.0.0.1",
        "CROSSFIX_TLS": f"{secrets}/server.crt {secrets}/server.key",
    }
    env |= {"CROSSFIX_UPSTREAM": cluster.server.url, "HOME": str(tmp_path)}
    proxy = local.Service(
        [needs("caddy"), "run"],
        lambda: local.is_listening(port),
        tmp_path / "caddy.log",
        env=env,
        cwd=tmp_path,
    )
    cluster.callback(proxy.stop, 9)
    trust = ssl.create_default_context(cafile=secrets / "ca.crt")
    headers = {"Authorization": f"Bearer {cluster.token}"}
    with httpx.Client(base_url=address, headers=headers, verify=trust, trust_env=False) as client:
        body = {"ground_image": files.base64_of(files.photo()), "map": 1}
        waiting = client.post("/api/v1/localize", json=body)
        assert "max-age" in waiting.headers["Strict-Transport-Security"]
        with connect(waiting.json()["websocket_url"], ssl=trust, proxy=None) as socket:
            worker = cluster.start_worker(CROSSFIX_SERVER=address)
            assert json.loads(socket.recv(PATIENCE_S))["status"] == "located"
        assert client.get("/readyz").json() == {
            "ready": True,
            "checks": dict.fromkeys(["database", "storage", "broker"], True),
        }
    assert cluster.client.get("/", headers={"X-Forwarded-Proto": "http"}).status_code == 301
    lines = [json.loads(line) for line in cluster.server.output.splitlines() if line[0] == "{"]
    (logged,) = (line for line in lines if line.get("route") == "api-localize")
    assert (logged["status"], logged["request_id"]) == (202, waiting.headers["X-Request-Id"])

    # A worker that is stopped says so; one that is revoked stops.
    assert (worker.stop(), cluster.workers()) == (0, [])
    worker = cluster.start_worker()
    until(cluster.workers)
    cluster.client.delete("/api/v1/server/worker-tokens/1").raise_for_status()
    assert worker.server.wait(PATIENCE_S) == 2
    assert "does not know this worker's token" in worker.output


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda env: env.pop("CROSSFIX_CA_FILE"), "certificate verify failed"),
        (lambda env: edit(env, "@127.0.0.1", "@localhost"), "mismatch"),
        (lambda env: edit(env, "worker:", "worker:x"), "invalid username-password"),
    ],
)
def test_a_worker_takes_no_redis_that_it_cannot_trust(services, tmp_path, change, says):
    env = services.broker_env("worker")
    password = re.search(r"worker:(\w+)", env["CELERY_BROKER_URL"])[1]
    change(env)
    arguments = ["worker", "--server", f"http://127.0.0.1:{local.free_port()}", "--token", "a"]
    refusal = Installation(tmp_path, env=env).run(*arguments, status=2).stderr
    assert says in refusal
    assert password not in refusal


def edit(env, old, new):
    env["CELERY_BROKER_URL"] = env["CELERY_BROKER_URL"].replace(old, new)


def test_a_workers_redis_user_can_touch_only_its_queues(services):
    url, authority = services.broker_env("worker").values()
    with redis.Redis.from_url(url, ssl_ca_certs=authority) as client:
        assert client.llen("crossfix:cuda") == 0
        for refused in (client.flushall, client.config_get, lambda: client.llen("other")):
            with pytest.raises(redis.exceptions.NoPermissionError):
                refused()
