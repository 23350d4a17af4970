"""`crossfix serve` as real processes, some of which get killed."""

import json
import os
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from signal import SIGINT, SIGKILL, SIGTERM
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.sync.client import connect

from tests.making import noise
from tests.webapp import files, staged
from tests.webapp.processes import (
    PASSWORD,
    PATIENCE_S,
    Installation,
    finished_photos,
    has_ended,
    until,
)
from webapp import limits

API = "/api/v1/projects/1"


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    installation = Installation(folder, staged.COMMAND)
    installation.add_user()
    photos = {"a.jpg": files.photo(1), "b.jpg": files.photo(2)}
    installation.run("import", files.site(folder / "site", photos))
    return installation.data


@pytest.fixture
def crossfix(imported, tmp_path):
    with Installation(tmp_path, staged.COMMAND) as installation:
        shutil.copytree(imported, installation.data)
        yield installation


def start_and_hold(crossfix):
    """Returns the worker, once its heartbeats show it in the middle of a job."""
    (crossfix.data / "hold").touch()
    crossfix.start()
    client = crossfix.sign_in()
    until(lambda: "Holding" in client.get(API).text)
    return crossfix.worker()


def outcomes(crossfix):
    photos = finished_photos(crossfix.sign_in())
    return {name: (photo["status"], photo["attempts"]) for name, photo in photos.items()}


def test_killing_the_worker_in_mid_job_loses_nothing(crossfix):
    worker = start_and_hold(crossfix)
    (working_copy,) = crossfix.data.glob("scratch/*/photo")
    worker.kill()
    (crossfix.data / "hold").unlink()
    assert outcomes(crossfix) == {"a.jpg": ("located", 2), "b.jpg": ("located", 1)}
    assert not working_copy.exists()


@pytest.mark.parametrize(
    ("ending", "attempts"),
    [(SIGKILL, 2), (SIGTERM, 1), pytest.param(SIGINT, 1, marks=pytest.mark.thorough)],
)
def test_the_worker_ends_with_the_server_and_the_next_start_goes_on(crossfix, ending, attempts):
    worker = start_and_hold(crossfix)
    crossfix.server.send_signal(ending)
    assert crossfix.server.wait() == (-SIGKILL if ending == SIGKILL else 0)
    assert "Traceback" not in crossfix.output
    until(lambda: has_ended(worker))
    (crossfix.data / "hold").unlink()
    crossfix.start()
    assert outcomes(crossfix) == {"a.jpg": ("located", attempts), "b.jpg": ("located", 1)}


def test_a_photo_that_always_kills_the_worker_fails_alone_after_three_attempts(crossfix):
    crossfix.start()
    client = crossfix.sign_in()
    for name, width in [("fatal.jpg", staged.FATAL), ("next.jpg", staged.LOCATED)]:
        client.post(f"{API}/photos", files={"file": (name, files.photo(3, width))})
    photos = finished_photos(client)
    assert (photos["fatal.jpg"]["status"], photos["fatal.jpg"]["attempts"]) == ("failed", 3)
    assert "memory" in photos["fatal.jpg"]["result"]["error"]["message"]
    assert photos["next.jpg"]["status"] == "located"


def test_uploads_at_once_meet_no_lock_and_make_no_twins(crossfix):
    crossfix.start()
    client = crossfix.sign_in()

    def upload(number):
        file = (f"{number // 2}.jpg", files.photo(100 + number // 2))
        return client.post(f"{API}/photos", files={"file": file}).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(upload, range(40))) == [200] * 20 + [201] * 20
    assert len(finished_photos(client)) == 22
    assert len(list(crossfix.data.rglob("original"))) == 22


def test_the_data_is_private_even_in_a_folder_that_others_can_enter(tmp_path):
    with Installation(tmp_path, staged.COMMAND) as crossfix:
        crossfix.data.mkdir(mode=0o755)
        crossfix.add_user()
        crossfix.start()
        crossfix.sign_in()
        modes = {path.name: path.stat().st_mode & 0o077 for path in crossfix.data.iterdir()}
    assert {"secret_key", "crossfix.sqlite3", "crossfix.sqlite3-wal", "projects"} <= set(modes)
    assert set(modes.values()) == {0}


def test_a_running_server_refuses_a_twin_its_port_and_oversized_requests(crossfix, tmp_path):
    crossfix.start()
    port = urlsplit(crossfix.url).port
    assert "already serving" in crossfix.run("serve", "--port", 0, status=2).stderr
    other = Installation(tmp_path / "other", staged.COMMAND)
    assert "Choose another --port" in other.run("serve", "--port", port, status=2).stderr
    secrets = {(each.data / "secret_key").read_text() for each in (crossfix, other)}
    assert len(secrets) == 2
    # The body is never sent, so the answer cannot have waited for it.
    head = f"POST {API}/photos HTTP/1.1\r\nHost: localhost\r\n"
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {limits.REQUEST_BYTES + 1}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_public_address_is_served_with_secure_cookies(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSFIX_URL", "https://crossfix.example")
    with Installation(tmp_path, staged.COMMAND) as crossfix:
        crossfix.add_user()
        crossfix.start()
        # As a proxy on this machine passes requests on.
        headers = {"Host": "crossfix.example", "Origin": "https://crossfix.example"}
        with httpx.Client(base_url=crossfix.url, headers=headers, trust_env=False) as proxy:
            token = proxy.get("/sign-in").cookies["crossfix_csrf"]
            form = {"username": "ana", "password": PASSWORD, "csrfmiddlewaretoken": token}
            reply = proxy.post("/sign-in", data=form, headers={"Cookie": f"crossfix_csrf={token}"})
    assert reply.headers["Location"] == "/"
    assert [cookie.secure for cookie in reply.cookies.jar] == [True, True]


def test_a_kill_in_mid_import_leaves_no_half_map_and_the_import_can_be_repeated(crossfix):
    crossfix.start()
    client, content = crossfix.sign_in(), files.geotiff(rgb=noise(1600, 1600))
    upload = client.post(f"{API}/uploads", json={"name": "new.tif", "size": len(content)}).json()
    client.put(f"{upload['url']}?offset=0", content=content)
    (crossfix.data / "hold-maps").touch()
    with ThreadPoolExecutor() as pool:
        pool.submit(client.post, f"{API}/maps", json={"uploads": [upload["id"]]})
        (half,) = until(lambda: list(crossfix.data.glob("projects/1/maps/*/.partial-*")))
        # A page that is reloaded meanwhile meets no lock.
        assert client.post("/api/v1/projects", json={"name": "Other"}).status_code == 201
        crossfix.server.kill()
    crossfix.server.wait()
    (crossfix.data / "hold-maps").unlink()
    for path in half.parent.rglob("*"):
        os.utime(path, (0, 0))
    crossfix.start()
    client = crossfix.sign_in()
    until(lambda: not half.parent.exists())
    assert [each["width"] for each in client.get(f"{API}/maps").json()["maps"]] == [600]
    assert client.post(f"{API}/maps", json={"uploads": [upload["id"]]}).json()["version"] == 2


def test_a_single_call_waits_and_else_pushes_its_result_to_early_and_late_sockets(crossfix):
    crossfix.start()
    client = crossfix.sign_in()
    body = {"ground_image": files.base64_of(files.photo()), "map": 1}

    def call(**fields):
        return client.post("/api/v1/localize", json=body | fields)

    def heard(url):
        with connect(url, proxy=None) as socket:
            return json.loads(socket.recv(PATIENCE_S))

    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda _: call(wait_ms=60_000), range(50)))
    assert {(each.status_code, each.json()["status"]) for each in replies} == {(200, "located")}

    (crossfix.data / "hold").touch()
    waiting = call()
    url = waiting.json()["websocket_url"]
    assert (waiting.status_code, client.get(waiting.json()["poll_url"]).status_code) == (202, 202)
    with connect(url, proxy=None) as early:
        (crossfix.data / "hold").unlink()
        answer = json.loads(early.recv(PATIENCE_S))
    assert answer == heard(url) == client.get(waiting.json()["poll_url"]).json()
    assert answer["pose_3dof"] == {"x": 450, "y": 100, "theta": 1}
    assert heard(url.partition("?")[0])["error"]["code"] == 4104

    # A server that stops tells those who wait where to ask, and the next one has their answer.
    (crossfix.data / "hold").touch()
    (crossfix.data / "holding").unlink(missing_ok=True)
    with ThreadPoolExecutor() as pool:
        patient = pool.submit(call, wait_ms=60_000)
        until((crossfix.data / "holding").exists)
        crossfix.stop()
    assert not re.search("Traceback|Cannot reach", crossfix.output)
    (crossfix.data / "hold").unlink()
    crossfix.start(port=urlsplit(crossfix.url).port)
    assert heard(patient.result().json()["websocket_url"])["status"] == "located"
