"""PostgreSQL and Redis on loopback, set up as compose.yaml sets them up, for as long as needed."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
_PATIENCE_S = 60
_SETTINGS = ("compose.env", "worker.env", "admin.env")


class NotInstalled(Exception):
    pass


def program(name: str) -> str:
    # Debian keeps PostgreSQL's server off the PATH.
    others = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if found := shutil.which(name) or (others and str(others[-1])):
        return found
    raise NotInstalled(f"{name} is not installed. Debian has postgresql, redis-server and caddy.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Service:
    """A process that can be stopped and started again on the same port."""

    def __init__(
        self, command: list[str], is_up: Callable[[], bool], log: Path, **how: Any
    ) -> None:
        self._command, self._is_up, self._log, self._how = command, is_up, log, how
        self.start()

    def start(self) -> None:
        with self._log.open("a") as log:
            # Its own session, so that Ctrl+C reaches it only after those that depend on it.
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, start_new_session=True, **self._how
            )
        deadline = time.monotonic() + _PATIENCE_S
        while not self._is_up():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self._process.kill()
                raise RuntimeError(f"{self._command[0]} did not start:\n{self._log.read_text()}")
            time.sleep(0.05)

    def stop(self, how: int = signal.SIGINT) -> None:
        self._process.send_signal(how)
        self._process.wait(_PATIENCE_S)


class Services:
    def __init__(self, folder: Path, durable: bool) -> None:
        self.secrets, self._folder, self._durable = folder / "secrets", folder, durable
        init = ["bash", str(HERE / "init.sh"), "127.0.0.1", str(self.secrets)]
        subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
        lines = [(self.secrets / name).read_text() for name in _SETTINGS]
        self._env = dict(line.split("=", 1) for line in "".join(lines).splitlines())
        self.postgres_port, self.redis_port = free_port(), free_port()

    def database_url(self, name: str = "postgres") -> str:
        place = f"127.0.0.1:{self.postgres_port}/{name}"
        return f"postgres://crossfix:{self._env['POSTGRES_PASSWORD']}@{place}"

    def new_database(self, name: str, like: str = "template1") -> str:
        create = [program("createdb"), "--maintenance-db", self.database_url(), "-T", like, name]
        subprocess.run(create, check=True)
        return self.database_url(name)

    def broker_env(self, user: str) -> dict[str, str]:
        """For the user `server`, `worker` or `admin`."""
        url = self._env["CELERY_BROKER_URL"].replace(":6380", f":{self.redis_port}")
        if user != "worker":
            password = self._env[f"REDIS_{user.upper()}_PASSWORD"]
            url = f"rediss://{user}:{password}@{url.partition('@')[2]}"
        return {"CELERY_BROKER_URL": url, "CROSSFIX_CA_FILE": str(self.secrets / "ca.crt")}

    def start_postgres(self) -> Service:
        data, password = self._folder / "postgres" / "data", self._folder / "postgres" / "password"
        data.parent.mkdir(mode=0o700)
        password.write_text(self._env["POSTGRES_PASSWORD"])
        how: dict[str, Any] = {"cwd": data.parent}
        # PostgreSQL will not run as root.
        if os.geteuid() == 0:
            how |= {"user": "nobody", "group": 65534, "extra_groups": []}
            for path in (data.parent, password):
                shutil.chown(path, "nobody")
        init = [program("initdb"), str(data), "--username=crossfix", f"--pwfile={password}"]
        init += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run(init, check=True, stdout=subprocess.DEVNULL, **how)
        place = ["-h", "127.0.0.1", "-p", str(self.postgres_port)]
        command = [program("postgres"), "-D", str(data), *place, "-k", ""]
        ask = [program("pg_isready"), "--quiet", *place]
        return Service(
            command + ([] if self._durable else ["-F"]),
            lambda: subprocess.run(ask, check=False).returncode == 0,
            self._folder / "postgres.log",
            **how,
        )

    def start_redis(self) -> Service:
        command = [program("redis-server"), str(HERE / "redis.conf"), "--bind", "127.0.0.1"]
        command += ["--tls-port", str(self.redis_port)]
        log = self._folder / "redis.log"
        return Service(command, lambda: is_listening(self.redis_port), log, cwd=self.secrets)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(durable: bool = True) -> Iterator[tuple[Services, Service, Service]]:
    """Yields the settings, PostgreSQL and Redis. Nothing of them outlasts the block."""
    with tempfile.TemporaryDirectory(prefix="crossfix-services-") as folder:
        Path(folder).chmod(0o711)
        services = Services(Path(folder), durable)
        postgres = services.start_postgres()
        try:
            redis = services.start_redis()
            try:
                yield services, postgres, redis
            finally:
                redis.stop()
        finally:
            postgres.stop()
