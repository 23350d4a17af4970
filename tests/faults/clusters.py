"""A server on PostgreSQL and Redis, and Celery workers that share nothing with it."""

import secrets
import signal
from contextlib import ExitStack

import httpx
import psycopg2

from deploy import local
from tests.webapp import files, staged
from tests.webapp.processes import Installation, until

API = "/api/v1/projects/1"
LEASE_S = 6


def patiently(call):
    """As a careful client calls a server that may be restarting."""

    def attempt():
        try:
            reply = call()
        except httpx.TransportError:
            return None
        return None if reply.status_code == 503 else reply.raise_for_status()

    return until(attempt)


def add_site(installation, folder):
    """An account, and project 1 with a map. Returns the account's token."""
    installation.add_user()
    installation.run("import", files.site(folder / "site", {}))
    return installation.run("token", "create", "ana").stdout.strip()


class Cluster(ExitStack):
    def __init__(self, services, folder):
        super().__init__()
        self.services, self._folder, self._port = services, folder, local.free_port()
        self.database_url = services.with_tables()
        env = {"DATABASE_URL": self.database_url, "CROSSFIX_LEASE_S": str(LEASE_S)}
        env |= services.broker_env("server")
        self.server = self.enter_context(Installation(folder / "server", staged.COMMAND, env=env))
        self.token = add_site(self.server, folder)
        self.worker_token = self.server.run("token", "worker", "fleet").stdout.strip()

    def start_server(self):
        self.server.start(port=self._port)
        self.client = self.enter_context(self.server.client(self.token))

    def worker(self, command=staged.COMMAND, **env):
        """Not yet started. It holds its job for as long as its folder has a file `hold`."""
        folder = self._folder / f"worker-{secrets.token_hex(4)}"
        env = self.services.broker_env("worker") | {
            "CROSSFIX_SERVER": f"http://127.0.0.1:{self._port}",
            "CROSSFIX_WORKER_TOKEN": self.worker_token,
            "CROSSFIX_CACHE": str(folder / "cache"),
            "STAGED_HOLDS": str(folder),
            **env,
        }
        worker = self.enter_context(Installation(folder, command, env=env))
        self.callback(lambda: worker.server and worker.server.send_signal(signal.SIGKILL))
        worker.hold = folder / "hold"
        return worker

    def start_worker(self, **options):
        worker = self.worker(**options)
        worker.spawn("worker")
        return worker

    def workers(self):
        return patiently(lambda: self.client.get("/api/v1/server/workers")).json()["workers"]

    def rows(self, query):
        connection = psycopg2.connect(self.database_url)
        with connection.cursor() as cursor:
            cursor.execute(query)
            found = cursor.fetchall()
        connection.close()
        return found
