"""A backup taken under load restores whole, on the other database."""

import hashlib
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest

from tests.faults.clusters import API, add_site
from tests.webapp import files, staged
from tests.webapp.buckets import bucket_server
from tests.webapp.calls import zip_contents
from tests.webapp.processes import Installation, until

# FUZZ=N presses N times as hard.
PAUSE_S = 3 / max(1, int(os.environ.get("FUZZ", 0)))


class Load:
    """People who upload and decide, and one who erases for good."""

    def __init__(self, client):
        self.client, self.decided, self.stopping = client, [], threading.Event()
        self._seeds = count()

    def add(self):
        file = {"file": ("a.jpg", files.photo(next(self._seeds)))}
        return self.client.post(f"{API}/photos", files=file).raise_for_status().json()["url"]

    def review(self):
        while not self.stopping.wait(0 if len(self.decided) < 6 else PAUSE_S):
            url = self.add()
            until(lambda url=url: self.client.get(url).json()["result"])
            body = {"revision": self.client.get(url).json()["revision"], "verdict": "accepted"}
            reply = self.client.post(f"{url}/decisions", json=body | {"rank": 2, "note": "é ✓"})
            self.decided.append(reply.raise_for_status().json())

    def erase(self):
        while not self.stopping.wait(PAUSE_S):
            self.client.delete(self.add()).raise_for_status()
            (deletion,) = self.client.get("/api/v1/deletions").json()["deletions"]
            self.client.delete(f"/api/v1/deletions/{deletion['id']}").raise_for_status()


@pytest.mark.parametrize("source", ["sqlite", "postgres and a bucket"])
def test_a_backup_under_load_restores_every_file_and_decision(services, tmp_path, source):
    postgres = {"DATABASE_URL": services.with_tables()}
    with ExitStack() as stack:
        env, other_env = {}, postgres
        if source != "sqlite":
            new_bucket = stack.enter_context(bucket_server())
            env, other_env = postgres | {"CROSSFIX_STORAGE_URL": new_bucket()}, {}
        old = stack.enter_context(Installation(tmp_path / "old", staged.COMMAND, env=env))
        token = add_site(old, tmp_path)
        old.start()
        load = Load(stack.enter_context(old.client(token)))
        with ThreadPoolExecutor(3) as pool:
            people = [pool.submit(each) for each in (load.review, load.review, load.erase)]
            try:
                until(lambda: len(load.decided) >= 6 or any(each.done() for each in people))
                load.client.post(f"{API}/training-sets", json={"name": "Set"}).raise_for_status()
                before = list(load.decided)
                if source != "sqlite":
                    # As on a machine whose cache has let them go.
                    for path in old.data.glob("projects/1/training/*/site.json"):
                        path.unlink()
                old.run("backup", tmp_path / "backup")
            finally:
                load.stopping.set()
        assert [each.result() for each in people] == [None] * 3
        assert len(load.decided) > len(before)
        frozen = zip_contents(load.client.get(f"{API}/training-sets/1").content)
        old.stop()

        new = stack.enter_context(Installation(tmp_path / "new", staged.COMMAND, env=other_env))
        new.run("restore", tmp_path / "backup")
        new.start()
        client = stack.enter_context(new.client(token))
        for photo in before:
            restored = client.get(photo["url"]).json()
            for key in ("history", "result", "pose", "review", "revision", "sha256"):
                assert restored[key] == photo[key]
        for photo in client.get(f"{API}/photos", params={"limit": 500}).json()["photos"]:
            content = client.get(photo["original_url"]).content
            assert hashlib.sha256(content).hexdigest() == photo["sha256"]
            assert client.get(photo["thumbnail_url"]).status_code == 200
        assert zip_contents(client.get(f"{API}/training-sets/1").content) == frozen
        # It goes on: ids do not clash, and what was queued or running is located.
        client.post(f"{API}/photos", files={"file": ("new.jpg", files.photo(10**6))})
        until(lambda: not any(map(client.get(API).json()["counts"].get, ("queued", "running"))))
        assert new.sign_in().get("/").status_code == 200


def test_a_backup_is_checked_and_never_overwrites(tmp_path):
    old, new = (Installation(tmp_path / name, staged.COMMAND) for name in ("old", "new"))
    old.run("import", files.site(tmp_path / "site", {"a.jpg": files.photo(1)}))
    backup = tmp_path / "backup"
    next(old.data.rglob("preview.jpg")).unlink()
    assert "preview.jpg is missing" in old.run("backup", backup, status=1).stderr
    assert backup.stat().st_mode & 0o077 == 0
    assert "not an empty folder" in old.run("backup", backup, status=2).stderr
    assert "already has" in old.run("restore", backup, status=2).stderr
    next(backup.rglob("original")).write_bytes(files.photo(2))
    assert "damaged. Nothing was changed" in new.run("restore", backup, status=2).stderr
    assert list((new.data / "projects").iterdir()) == []
    assert json.loads((backup / "backup.json").read_text())["format"] == 1
