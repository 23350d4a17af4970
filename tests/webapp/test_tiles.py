"""Workers on other machines share the indexing of a map."""

from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from inference.worker.attempts import Attempt
from inference.worker.sharing import ServerPeers
from localization.levels import Levels
from localization.maps import open_map
from localization.stores import Store, TileCache, maps_folder
from tests.webapp import files
from tests.webapp.calls import WorkerClient
from webapp.maps.models import Map

TILES = [(column, 2) for column in range(4)]


@pytest.fixture
def workers(admin, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSFIX_CACHE", str(tmp_path / "server"))
    admin.add_map()
    for seed in range(2):
        admin.add_photo(files.photo(seed))
    return [joined(name, tmp_path / name) for name in "ab"]


def joined(name, folder):
    client, peers = WorkerClient(name), ServerPeers()

    def relay(request):
        token = {"Crossfix-Attempt": request.headers["Crossfix-Attempt"]}
        path = request.url.raw_path.decode()
        kind = request.headers.get("Content-Type", "application/octet-stream")
        reply = client.generic(request.method, path, request.content, kind, headers=token)
        return httpx.Response(reply.status_code, content=reply.content)

    relayed = httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(relay))
    peers.attempt = Attempt(relayed, client.claim())
    return SimpleNamespace(store=Store(folder=folder, peers=peers), attempt=peers.attempt)


def fill(store, during=lambda tile: None):
    def make(tile):
        during(tile)
        made.append(tile[0])
        return {"value": np.array(tile)}

    with open_map(Map.objects.get().path) as overhead:
        made, cache = [], TileCache(store, Levels(overhead), "trunk-0.5-1", make, "Indexing")
    cache.fill(TILES)
    assert [tuple(cache.load(tile)["value"]) for tile in TILES] == TILES
    return made


def test_each_makes_a_part_and_the_servers_own_worker_has_it_all(workers):
    first, second = workers
    theirs = []
    ours = fill(first.store, lambda tile: tile[0] == 1 and theirs.extend(fill(second.store)))
    assert (ours, theirs) == ([0, 1], [2, 3, 1])
    assert fill(Store()) == []


def test_what_the_servers_own_worker_has_made_is_fetched(workers):
    assert fill(Store()) == [0, 1, 2, 3]
    assert fill(workers[0].store) == []


def test_a_worker_that_has_lost_its_job_neither_gives_nor_gets(workers):
    workers[0].attempt.report("release", {"reason": "stopped"})
    assert fill(workers[0].store) == [0, 1, 2, 3]
    assert not maps_folder().exists()


@pytest.mark.parametrize(
    ("layer", "content"), [("../other", None), ("..", None), ("a\n/b", None), ("a", b"PK cut")]
)
def test_a_bad_name_or_a_broken_tile_is_refused(workers, layer, content):
    assert workers[0].attempt.send_tile(layer, (0, 0), content).status_code == 400
    assert not maps_folder().exists()
