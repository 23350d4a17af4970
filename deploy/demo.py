"""The demo on PostgreSQL, Redis and two Celery workers. Nothing is kept when it ends.

python -m deploy.demo [--port N]
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

from deploy import local

CROSSFIX = (sys.executable, "-m", "crossfix")


@click.command()
@click.option("--port", default=8000, show_default=True)
def main(port: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    port = port or local.free_port()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        try:
            services = stack.enter_context(local.running())[0]
        except local.NotInstalled as error:
            raise click.ClickException(str(error)) from error
        own = {
            "CROSSFIX_DATA": stack.enter_context(tempfile.TemporaryDirectory()),
            "DATABASE_URL": services.new_database("crossfix"),
        }
        env = os.environ | own | services.broker_env("server")
        token = subprocess.check_output([*CROSSFIX, "token", "worker", "demo"], env=env, text=True)
        server = stack.enter_context(_started(["demo", "--port", str(port)], env))
        calling = {"CROSSFIX_SERVER": f"http://127.0.0.1:{port}", "CROSSFIX_WORKER_TOKEN": token}
        for _ in range(2):
            env = os.environ | calling | services.broker_env("worker")
            stack.enter_context(_started(["worker"], env))
        sys.exit(server.wait())


@contextmanager
def _started(arguments: list[str], env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen([*CROSSFIX, *arguments], env=env, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()


if __name__ == "__main__":
    main()
