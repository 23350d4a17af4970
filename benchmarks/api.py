"""What the API and the queue add to a single call, with the server's own worker and with Celery.

python -m benchmarks.api [SITE] [--clients N]
"""

import base64
import io
import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
import httpx
import numpy as np
from PIL import Image

from benchmarks.serving import serving
from inference import Locator
from localization.simulator.options import SiteOptions
from localization.simulator.sites import write_site
from localization.sites import Site, read_site

_ROUNDS = 40


@click.command()
@click.argument("folder", metavar="[SITE]", type=Path, required=False)
@click.option("--clients", default=50, show_default=True)
def main(folder: Path | None, clients: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None:
            write_site(folder := Path(scratch, "site"), SiteOptions(photos=6))
        site = read_site(folder)
        with Locator(site.map_path, site.metres_per_pixel) as locator:
            photo = min(site.photo_paths[:6], key=lambda path: _warm_ms(locator, path))
            click.echo(f"{photo.name}, {photo.stat().st_size // 1000} kB; medians in ms")
            click.echo(f"{'':32}{'direct':>8}{'call':>8}{'ratio':>8}{'added':>8}{'p95':>8}")
            for mode in ("own worker", "Celery"):
                with serving(site, mode == "Celery") as (client, _):
                    _measure(mode, client, locator, site, photo, clients)


def _measure(
    mode: str, client: httpx.Client, locator: Locator, site: Site, photo: Path, clients: int
) -> None:
    def call(body: bytes) -> httpx.Response:
        headers = {"Content-Type": "application/json"}
        return client.post("/api/v1/localize", content=body, headers=headers)

    own = {"ground_image": _base64(photo.read_bytes()), "wait_ms": 60_000}
    frame = locator.map.frame
    whole = locator.map.read_window(0, 0, frame.width, frame.height, frame.width, frame.height)
    Image.fromarray(whole.rgb).save(jpeg := io.BytesIO(), "JPEG", quality=85)
    maps: dict[str, dict[str, Any]] = {"stored map": {"map": 1}}
    for content, scale in [
        (jpeg.getvalue(), frame.metres_per_pixel[0]),
        (site.map_path.read_bytes(), site.metres_per_pixel),
    ]:
        sent = {"satellite_image": _base64(content), "metres_per_pixel": scale}
        maps[f"{len(content) // 1000} kB map sent"] = sent
    bodies = {name: json.dumps(own | fields).encode() for name, fields in maps.items()}
    cases = [(name, body, 0.0) for name, body in bodies.items()]
    # By then a Celery worker has gone back to waiting at Redis.
    cases.append(("after a pause", bodies["stored map"], 3.5))
    for name, body, pause_s in cases:
        while call(body).status_code == 202:
            pass
        rows = []
        for _ in range(_ROUNDS // 4 if pause_s else _ROUNDS):
            time.sleep(pause_s)
            started = time.perf_counter()
            reply = call(body).raise_for_status()
            call_ms = 1000 * (time.perf_counter() - started)
            # Against the engine's time within this very call, which varies more than is added.
            rows.append((_ms(locator, photo), call_ms, call_ms - reply.json()["locate_ms"]))
        direct_ms, call_ms, added_ms = np.median(rows, axis=0)
        click.echo(
            f"{f'{mode}, {name}':32}{direct_ms:8.0f}{call_ms:8.0f}{call_ms / direct_ms:8.2f}"
            f"{added_ms:8.1f}{np.percentile(rows, 95, axis=0)[2]:8.1f}"
        )
    if not clients:
        return
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        replies = pool.map(call, [bodies["stored map"]] * 3 * clients)
        statuses = Counter(reply.status_code for reply in replies)
    each_ms = 1000 * (time.perf_counter() - started) / statuses.total()
    click.echo(f"  {clients} clients at once: {dict(statuses)}, one answer in {each_ms:.0f} ms")


def _ms(locator: Locator, photo: Path) -> float:
    started = time.perf_counter()
    locator.locate(photo)
    return 1000 * (time.perf_counter() - started)


def _warm_ms(locator: Locator, photo: Path) -> float:
    locator.locate(photo)
    return _ms(locator, photo)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


if __name__ == "__main__":
    main()
