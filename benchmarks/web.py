"""Times the web app on a project of 100,000 photos beside one of 1,000, over HTTP and in Chromium.

python -m benchmarks.web [--photos N] [--data FOLDER]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import httpx
import numpy as np
from playwright.sync_api import Page, sync_playwright

from localization.simulator.options import SiteOptions
from localization.simulator.sites import write_site
from webapp import state

_SMALL, _ROUNDS = 1000, 20
_PASSWORD = "only-for-timing"
_WHOLE = "box=0,0,960,960&cell_px=32"
# Method and path, with the fields that `_prepare` gives.
_CALLS = {
    "project and its counts": "GET ",
    "list": "GET /photos",
    "list, last page": "GET /photos?offset={last}",
    "list, by status": "GET /photos?status=uncertain",
    "list, by status and batch": "GET /photos?status=located&review=pending&batch={batch}",
    "list, by part of a name": "GET /photos?name=_77",
    "list, by device": "GET /photos?device={device}",
    "queue": "POST /queue",
    "queue, by batch": "POST /queue?status=located&batch={batch}",
    "map, whole": f"GET /points?{_WHOLE}",
    "map, whole, by status": f"GET /points?{_WHOLE}&status=located",
    "map, whole, by batch": f"GET /points?{_WHOLE}&batch={{batch}}",
    "map, a tenth across": "GET /points?box=400,400,496,496&cell_px=4",
    "map, defects": "GET /marks",
    "photos of a spot": "GET /spot?x=480&y=480",
}
# From the key's own time stamp to the frame after the one in which the next photo is drawn.
_TIME_KEY = """() => { window.shown = new Promise((done) => {
    const name = () => document.getElementById("photo-name").textContent;
    const before = name();
    addEventListener("keydown", ({ timeStamp }) => {
        const look = () => requestAnimationFrame(() => {
            const drawn = document.getElementById("viewer").ariaBusy === "false";
            if (drawn && name() !== before) setTimeout(() => done(performance.now() - timeStamp));
            else look();
        });
        setTimeout(look);
    }, { once: true, capture: true });
}); }"""
_TIME_FRAMES = """() => { window.frames_ms = []; let last = performance.now();
    const tick = (now) => { frames_ms.push(now - last); last = now; requestAnimationFrame(tick); };
    requestAnimationFrame(tick); }"""


@click.command()
@click.option("--photos", default=100_000, show_default=True)
@click.option("--data", type=Path, help="A folder in which to keep the projects between runs.")
def main(photos: int, data: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CROSSFIX_DATA"] = str(data or scratch)
        projects = _prepare(Path(scratch), (_SMALL, photos))
        queries = [_count_queries(project) for project in projects]
        with _serving() as url:
            times = [_time_calls(url, project) | _time_pages(url, project) for project in projects]
    click.echo(f"{'p95 in ms':28}{_SMALL:>9,}{photos:>9,}    ratio  queries")
    for name, small in times[0].items():
        counts = " ".join(str(each.get(name, "")) for each in queries)
        click.echo(
            f"{name:28}{small:9.0f}{times[1][name]:9.0f}{times[1][name] / small:9.1f}  {counts}"
        )


def _prepare(scratch: Path, sizes: tuple[int, ...]) -> list[dict[str, Any]]:
    state.start_django()
    state.migrate()
    from benchmarks.crowd import crowded_project
    from webapp.accounts.models import User
    from webapp.accounts.services import create_token, create_user
    from webapp.housekeeping import tidy
    from webapp.projects.models import Project

    owner = User.objects.first() or create_user("timer", _PASSWORD)
    found = []
    for size in sizes:
        project = Project.objects.filter(name=f"{size} photos").first()
        if project is None:
            if not (scratch / "site").exists():
                write_site(scratch / "site", SiteOptions(photos=6))
            project = crowded_project(scratch / "site", owner, size)
        last = project.photos.latest("id")
        fields = {"last": size - 100, "batch": last.batch_id, "device": last.device}
        found.append(fields | {"id": project.pk, "token": create_token(owner, "Timing")[1]})
    tidy()
    return found


def _requests(project: dict[str, Any]) -> Iterator[tuple[str, str, str, dict[str, Any] | None]]:
    for name, call in _CALLS.items():
        method, path = call.format(**project).split(" ", 1)
        url = httpx.URL(f"/api/v1/projects/{project['id']}{path}")
        if method == "GET":
            yield name, method, str(url), None
        else:
            yield name, method, url.path, {"count": 3, **url.params}


def _count_queries(project: dict[str, Any]) -> dict[str, int]:
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    client, counts = Client(headers={"Host": "localhost"}), {}
    client.login(username="timer", password=_PASSWORD)
    for name, _, url, body in _requests(project):
        with CaptureQueriesContext(connection) as queries:
            client.get(url) if body is None else client.post(url, body, "application/json")
        counts[name] = len(queries)
    return counts


@contextmanager
def _serving() -> Iterator[str]:
    command = [sys.executable, "-m", "crossfix", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            lines = iter(server.stdout or ())
            yield next(
                found[1] for line in lines if (found := re.match(r"Serving at (\S+)/", line))
            )
        finally:
            server.terminate()


def _time_calls(url: str, project: dict[str, Any]) -> dict[str, float]:
    headers, times = {"Authorization": f"Bearer {project['token']}"}, {}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client:
        for name, method, path, body in _requests(project):
            replies = (client.request(method, path, json=body) for _ in range(_ROUNDS + 1))
            spans = [reply.raise_for_status().elapsed.total_seconds() for reply in replies]
            times[name] = 1000 * float(np.percentile(spans[1:], 95))
    return times


def _time_pages(url: str, project: dict[str, Any]) -> dict[str, float]:
    with sync_playwright() as playwright:
        program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{url}/projects/{project['id']}/")
        page.get_by_label("Username").fill("timer")
        page.get_by_label("Password").fill(_PASSWORD)
        page.keyboard.press("Enter")
        frames_ms = _pan(page)
        page.get_by_role("link", name="Review").click()
        keys_ms = [_next_photo(page) for _ in range(_ROUNDS + 1)][1:]
    return {
        "a frame of a pan": float(np.percentile(frames_ms, 95)),
        "from key to next photo": float(np.percentile(keys_ms, 95)),
    }


def _pan(page: Page) -> list[float]:
    page.get_by_role("button", name="+").click()
    time.sleep(2)
    page.evaluate(_TIME_FRAMES)
    for turn in range(6):
        page.mouse.move(850, 450)
        page.mouse.down()
        page.mouse.move(850 + (-1) ** turn * 250, 450 + (-1) ** (turn // 2) * 150, steps=30)
        page.mouse.up()
        time.sleep(0.4)
    return list(page.evaluate("frames_ms"))


def _next_photo(page: Page) -> float:
    # A quick reviewer's look at a photo.
    page.locator("#viewer[aria-busy=false]").wait_for()
    time.sleep(1.5)
    page.evaluate(_TIME_KEY)
    page.keyboard.press("Enter")
    return float(page.evaluate("shown"))


if __name__ == "__main__":
    main()
