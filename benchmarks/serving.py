"""A server of its own on loopback, with one project that has a site's map."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from deploy import local
from localization.sites import Site

CROSSFIX = (sys.executable, "-m", "crossfix")


@contextmanager
def serving(site: Site, with_celery: bool) -> Iterator[tuple[httpx.Client, Path]]:
    """Yields a client that has a token, and the map as it was imported."""
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = os.environ | {"CROSSFIX_DATA": str(data / "data")}
        if with_celery:
            services = stack.enter_context(local.running())[0]
            env |= {"DATABASE_URL": services.database_url()} | services.broker_env("server")

        def run(*arguments: str) -> str:
            return subprocess.check_output([*CROSSFIX, *arguments], env=env, text=True).strip()

        def start(*arguments: str, **more: str) -> subprocess.Popen[str]:
            process = subprocess.Popen(
                [*CROSSFIX, *arguments],
                env=env | more,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context((data / f"{arguments[0]}.log").open("w")),
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        (data / "site" / "photos").mkdir(parents=True)
        (data / "site" / site.map_path.name).symlink_to(site.map_path.resolve())
        run("user", "create", "timer", "--no-password")
        run("import", str(data / "site"))
        lines = start("serve", "--port", "0").stdout or ()
        url = next(found[1] for line in lines if (found := re.match(r"Serving at (\S+)/", line)))
        if with_celery:
            token = run("token", "worker", "timer")
            start("worker", "--server", url, "--token", token, **services.broker_env("worker"))
        headers = {"Authorization": f"Bearer {run('token', 'create', 'timer')}"}
        with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120) as client:
            yield client, next((data / "data").rglob("map.tif"))
