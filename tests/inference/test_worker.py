import errno
import hashlib
import json
import threading
from types import SimpleNamespace

import httpx
import pytest

from inference.worker import attempts
from inference.worker.engines import OwnEngine
from inference.worker.shelf import MAPS_KEPT, OPEN_AT_ONCE, SENT_MAPS_KEPT
from inference.worker.working import CLAIM_URL, Worker
from localization.errors import InternalError, ModelUnavailable, ProviderUnavailable
from localization.frames import MapFrame
from localization.options import LocateOptions

RESULT = {"status": "uncertain", "candidates": []}


class Server:
    """Hands out the jobs that it is given, and notes every call."""

    def __init__(self):
        self.jobs, self.files, self.calls, self.faults = [], {}, [], {}
        self.progress_seen = threading.Event()

    def add_job(self, overhead=b"map", options=None):
        self.jobs.append(
            {
                "id": len(self.jobs),
                "kind": "locate",
                "attempt_token": "token",
                "heartbeat_s": 0.01,
                "lease_s": 60,
                "attempts_left": 2,
                "options": options or {},
                "photo": self._offer(b"photo"),
                "references": [],
                "map": self._offer(overhead) | {"metres_per_pixel": 0.5},
                "report": {kind: f"/{kind}" for kind in ("heartbeat", "result", "release")},
            }
        )

    def _offer(self, content):
        url = f"/{content.decode()}"
        self.files[url] = content
        return {"url": url, "sha256": hashlib.sha256(content).hexdigest(), "position": None}

    def bodies(self, url):
        return [body for called, body in self.calls if called == url]

    def __call__(self, request):
        url, body = request.url.path, json.loads(request.content or "null")
        self.calls.append((url, body))
        if self.faults.get(url):
            fault = self.faults[url].pop(0)
            if isinstance(fault, Exception):
                raise fault
            return httpx.Response(fault)
        if url == CLAIM_URL:
            return httpx.Response(200, json=self.jobs.pop(0)) if self.jobs else httpx.Response(204)
        if request.headers["Crossfix-Attempt"] != "token":
            return httpx.Response(409)
        if url == "/heartbeat" and body["progress"] == {"label": "Index", "done": 1, "total": 9}:
            self.progress_seen.set()
        return httpx.Response(200, content=self.files.get(url, b""))


class Engine(OwnEngine):
    def __init__(self):
        self.events, self.files = [], []
        self.map = SimpleNamespace(frame=MapFrame(9, 9, given_metres_per_pixel=0.5))
        self.on_open = self.on_locate = lambda: None

    def open(self, map_path, metres_per_pixel, progress, model, road_map, index_folder, peers):
        self.road_map = road_map and road_map.read_bytes()
        if index_folder:
            index_folder.mkdir()
        self.progress = progress
        self.on_open()
        self.events.append(("open", map_path.read_bytes(), metres_per_pixel))
        return self

    def locate(self, photo_path, options, position, scan):
        self.position = position
        self.files.append([path.suffix + path.read_text() for path in (photo_path, scan) if path])
        self.on_locate()
        self.events.append(("locate", photo_path.read_bytes(), options))
        return SimpleNamespace(to_report=lambda: RESULT)

    def locate_all(self, photo_paths, options, positions, scans):
        return [
            self.locate(path, options, positions[path], scans.get(path)) for path in photo_paths
        ]

    def use_references(self, references):
        self.references = references

    def close(self):
        self.events.append(("close",))


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def engine():
    return Engine()


@pytest.fixture
def worker(server, engine, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSFIX_CACHE", str(tmp_path))
    monkeypatch.setattr(attempts, "PAUSE_S", 0)
    with httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(server)) as client:
        yield Worker(client, engine)


def drain(worker):
    while worker.work_once():
        pass


def raising(error):
    def act():
        raise error

    return act


def test_a_job_reaches_the_engine_and_its_result_the_server(worker, server, engine):
    server.add_job(options={"camera_height_m": 2.6, "area_px": [0, 0, 9, 9]})
    server.jobs[0]["photo"]["position"] = {"xy_px": [3, 4]}
    drain(worker)
    assert engine.position.xy_px == (3, 4)
    options = LocateOptions(camera_height_m=2.6, area_px=(0, 0, 9, 9))
    assert engine.events == [("open", b"map", 0.5), ("locate", b"photo", options)]
    assert server.bodies("/result") == [RESULT]


def test_a_walks_photos_are_located_together(worker, server, engine):
    server.add_job()
    members = [{"id": 7, **server._offer(b"first")}, {"id": 3, **server._offer(b"second")}]
    server.jobs[0] |= {"kind": "walk", "members": members}
    drain(worker)
    assert [event[1] for event in engine.events[1:]] == [b"first", b"second"]
    assert server.bodies("/result") == [
        {"members": [{"id": 7, "result": RESULT}, {"id": 3, "result": RESULT}]}
    ]


def test_a_reference_is_in_metres_and_is_fetched_only_if_it_is_opened(worker, server, engine):
    def read_first():
        with engine.references[0].open() as path:
            engine.events.append((path.read_bytes(), *engine.references[0].truth.xy_m))

    server.add_job()
    known = {"id": "1", "name": "a", "pose": {"x": 4, "y": 6, "theta": 1}, "options": {}}
    server.jobs[0]["references"] = [
        known | {"fitted": None} | server._offer(content) for content in (b"first", b"second")
    ]
    engine.on_locate = read_first
    drain(worker)
    assert (engine.events[1], server.bodies("/second")) == ((b"first", 2, 3), [])


def test_a_map_stays_open_between_jobs_and_is_fetched_once(worker, server, engine):
    for overhead in (b"map", b"map", b"other", b"map"):
        server.add_job(overhead)
    drain(worker)
    steps = [event[0] for event in engine.events if event[0] != "locate"]
    assert steps == ["open", "open"]
    assert len(server.bodies("/map")) == 1


def test_maps_that_come_with_calls_go_with_their_indexes_and_evict_no_project(
    worker, server, engine, tmp_path
):
    server.add_job()
    for number in range(SENT_MAPS_KEPT + 2):
        server.add_job(b"sent%d" % number)
        server.jobs[-1]["map"]["passing"] = True
    drain(worker)
    assert len(list(tmp_path.glob("worker/sent/*/index"))) == SENT_MAPS_KEPT
    assert len(list(tmp_path.glob("worker/*.tif"))) == 1
    steps = [event[0] for event in engine.events]
    assert steps.count("open") - steps.count("close") == OPEN_AT_ONCE


def test_only_a_few_maps_are_kept_and_privately(worker, server, tmp_path):
    for number in range(MAPS_KEPT + 2):
        server.add_job(b"map%d" % number)
    drain(worker)
    assert len(list((tmp_path / "worker").iterdir())) == MAPS_KEPT
    assert (tmp_path / "worker").stat().st_mode & 0o077 == 0


def test_heartbeats_go_on_through_a_fault_while_the_map_is_indexed(worker, server, engine):
    def index():
        engine.progress("Index", 1, 9)
        assert server.progress_seen.wait(60)

    engine.on_open = index
    server.faults["/heartbeat"] = [httpx.ConnectError("down"), 500]
    server.add_job()
    drain(worker)
    assert server.bodies("/result") == [RESULT]


def test_an_error_with_a_hint_is_the_jobs_result(worker, server, engine):
    error = ModelUnavailable("No model.", "Fetch it.")
    engine.on_open = raising(error)
    server.add_job()
    drain(worker)
    assert [(r["status"], r["error"]) for r in server.bodies("/result")] == [
        ("failed", error.to_json())
    ]


def test_any_other_error_gives_the_job_back(worker, server, engine):
    engine.on_locate = raising(MemoryError("9 GiB"))
    server.add_job()
    drain(worker)
    assert server.bodies("/result") == []
    assert server.bodies("/release") == [{"reason": "the worker met MemoryError (9 GiB)"}]


def test_a_damaged_download_is_neither_used_nor_kept(worker, server, engine, tmp_path):
    server.add_job()
    server.files["/map"] = b"ma"
    drain(worker)
    assert engine.events == []
    assert "checksum" in server.bodies("/release")[0]["reason"]
    assert list((tmp_path / "worker").iterdir()) == []


def test_a_lost_job_is_dropped_and_the_next_is_done(worker, server):
    server.add_job()
    server.add_job()
    server.faults["/photo"] = [409]
    drain(worker)
    assert (server.bodies("/release"), server.bodies("/result")) == ([], [RESULT])


def test_a_job_rides_out_a_restart_of_the_server(worker, server):
    server.add_job()
    server.faults = {url: [httpx.ConnectError("down"), 502, 503] for url in ("/photo", "/result")}
    drain(worker)
    assert (server.bodies("/release"), server.bodies("/result")) == ([], [RESULT] * 4)


@pytest.mark.parametrize(
    ("error", "code", "tried"),
    [
        (ProviderUnavailable("It spoils the features.", "Use fp16."), 5006, 1),
        (OSError(errno.ENOSPC, "No space left on device"), 5004, 1),
        (InternalError("CUDA met an illegal address.", "See the log."), 5000, 3),
    ],
)
def test_a_sick_machine_stops_and_fails_no_photo(worker, server, engine, error, code, tried):
    engine.leaves_to_others = True
    engine.on_locate = raising(error)
    for _ in range(5):
        server.add_job()
    worker.run()
    assert (server.bodies("/result"), len(server.bodies("/release"))) == ([], tried)
    assert (worker.fault.code, len(server.jobs)) == (code, 5 - tried)


def test_one_bad_photo_stops_no_worker_and_ends_with_its_own_error(worker, server, engine):
    engine.leaves_to_others = True
    engine.on_locate = raising(InternalError("It broke.", "See the log."))
    for left in (2, 1, 0):
        server.add_job()
        server.jobs[-1] |= {"id": 7, "attempts_left": left}
    drain(worker)
    assert [each["error"]["message"] for each in server.bodies("/result")] == ["It broke."]
    assert worker.fault is None


def test_the_worker_outlasts_a_server_fault_but_not_its_token(worker, server):
    server.faults[CLAIM_URL] = [httpx.ConnectError("down"), 503, 401]
    worker.run()
    assert len(server.bodies(CLAIM_URL)) == 3


def test_scans_keep_their_suffix_and_a_road_map_is_fetched_once(server, engine, worker):
    for alone in (False, True, False):
        server.add_job()
        job = server.jobs[-1]
        job["map"]["road_map"] = server._offer(b"roads")
        job["photo"]["scan"] = server._offer(b"-scan") | {"suffix": "/../x.pcd", "alone": alone}
    members = [server._offer(b"first") | {"id": 1}, job["photo"] | {"id": 2}]
    job |= {"kind": "walk", "members": members}
    drain(worker)
    pair = ["photo", ".pcd-scan"]
    assert engine.files == [pair, pair[1:], ["first"], pair]
    assert (engine.road_map, len(server.bodies("/roads"))) == (b"roads", 1)
