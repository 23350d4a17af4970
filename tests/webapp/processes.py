"""Runs Crossfix's commands and its server as a user would, on a data folder of their own."""

import os
import re
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import httpx
import psutil

from webapp.state import DATABASE_NAME

ROOT = Path(__file__).resolve().parents[2]
REAL = (sys.executable, "-m", "crossfix")
# A test must never reach the services of whoever runs it.
_NOT_INHERITED = {"DATABASE_URL", "CELERY_BROKER_URL", "CROSSFIX_STORAGE_URL", "CROSSFIX_SERVER"}
_NOT_INHERITED |= {"CROSSFIX_WORKER_TOKEN", "CROSSFIX_TOKEN", "DJANGO_SETTINGS_MODULE"}
PASSWORD = "gravel-heron-42"
# Only so that a hang ends; no test is about how long something takes.
PATIENCE_S = float(os.environ.get("PATIENCE_S", 300))


def until(condition):
    start = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - start
        assert waited_s < PATIENCE_S, "gave up waiting"
        # Asking takes a core from what is awaited.
        time.sleep(min(0.1 + waited_s / 10, 1))
    return value


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@cache
def empty_database():
    """Making the tables takes longer than most tests do."""
    with tempfile.TemporaryDirectory() as folder:
        Installation(Path(folder)).run("token", "create", "nobody", status=2)
        return Path(folder, "data", DATABASE_NAME).read_bytes()


class Installation:
    def __init__(self, folder, command=REAL, cwd=ROOT, env=None, tables=False):
        """A staged one, or one with `tables`, starts with a copy of an empty database."""
        self.data = folder / "data"
        self.server = None
        self._log = folder / "server.log"
        self._command = command
        folder.mkdir(exist_ok=True)
        own = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        self.env = env = own | {"CROSSFIX_DATA": str(self.data)} | (env or {})
        is_staged = command[-1].endswith("staged")
        self._has_tables = tables or is_staged
        if is_staged:
            env["CROSSFIX_CACHE"] = str(folder / "cache")
        self._where = {"env": env, "cwd": cwd, "umask": 0o022}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.server:
            self.stop()
            print(self.output)

    def _prepare(self):
        is_new = not self.data.exists() and "DATABASE_URL" not in self.env
        if is_new and self._has_tables and "CROSSFIX_SERVER" not in self.env:
            self.data.mkdir()
            (self.data / DATABASE_NAME).write_bytes(empty_database())

    def run(self, *args, stdin="", status=0):
        self._prepare()
        command = [*self._command, *map(str, args)]
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, timeout=PATIENCE_S, **self._where
        )
        assert done.returncode == status, done.stderr
        return done

    def add_user(self, name="ana"):
        self.run("user", "create", name, "--password-stdin", stdin=PASSWORD + "\n")

    def spawn(self, *args):
        self._prepare()
        with self._log.open("w") as log:
            command = [*self._command, *map(str, args)]
            self.server = subprocess.Popen(command, stdout=log, stderr=log, **self._where)

    def start(self, command="serve", *args, port=0):
        self.spawn(command, "--port", port, *args)
        self.printed(r"(Ctrl\+C)")
        self.url = self.printed(r"(http://127\.0\.0\.1:\d+)")

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE_S, trust_env=False)

    def stop(self):
        self.server.terminate()
        return self.server.wait(PATIENCE_S)

    @property
    def output(self):
        return self._log.read_text()

    def printed(self, pattern):
        def search():
            assert self.server.poll() is None, self.output
            return re.search(pattern, self.output)

        return until(search)[1]

    def worker(self):
        (process,) = until(psutil.Process(self.server.pid).children)
        return process

    def sign_in(self, username="ana", password=PASSWORD):
        return self.send_form("/sign-in", {"username": username, "password": password})

    def send_form(self, path, form):
        """Returns the client that the form has signed in."""
        client = httpx.Client(base_url=self.url, timeout=PATIENCE_S, trust_env=False)
        token = client.get(path).cookies["crossfix_csrf"]
        assert client.post(path, data=form | {"csrfmiddlewaretoken": token}).status_code == 302
        client.headers["X-CSRFToken"] = client.cookies["crossfix_csrf"]
        return client


def finished_photos(client, project_id=1):
    def finished():
        photos = client.get(f"/api/v1/projects/{project_id}/photos").json()["photos"]
        return all(photo["result"] for photo in photos) and photos

    return {photo["name"]: photo for photo in until(finished)}
