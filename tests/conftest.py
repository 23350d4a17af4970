import hashlib
import json
import os
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

from inference import Locator
from inference.runtimes import OnnxRuntime
from localization.converting import map_files, open_source, write_map
from localization.folders import cache_dir
from localization.simulator.sites import write_site

# The server trains at the lowest priority, and would starve beside other tests.
os.nice(19)
# FUZZ=N tries N times as many cases, and other ones on each run.
FUZZ = int(os.environ.get("FUZZ", 0))
settings.register_profile(
    "seeded", max_examples=60 * max(1, FUZZ), derandomize=not FUZZ, deadline=None, database=None
)
settings.load_profile("seeded")

# Tests that share a slow fixture run in one process, in this order. The longest groups start first.
GROUPS = {
    "model": (
        *("inference/test_locator", "inference/test_ground", "inference/test_trunk"),
        *("inference/test_providers", "inference/test_large", "browser/test_main_flow"),
        *("crossfix", "real"),
    ),
    "training": ("browser/test_loop", "inference/test_training"),
    "services": ("faults",),
    "pages": ("browser",),
    "packages": ("packaging",),
    "places": ("inference/test_agplace",),
    "edge": ("inference/test_edge",),
    "servers": ("webapp/test_server",),
}
_STARTS = [(start, name) for name, starts in GROUPS.items() for start in starts]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def place(item):
        path = item.nodeid.removeprefix("tests/").partition(".py")[0]
        found = ((at, name) for at, (start, name) in enumerate(_STARTS) if path.startswith(start))
        return next(found, (len(_STARTS), path))

    items.sort(key=place)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(place(item)[1]))


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Fills a folder of that name, unless another process of this run has."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def made(name, fill):
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                fill(scratch := tmp_path_factory.mktemp(name))
                scratch.rename(root / name)
        return root / name

    return made


@pytest.fixture(scope="session", autouse=True)
def _own_cache(once):
    """Map indexes are made afresh on each run. Only the downloaded model is kept."""
    (models := cache_dir() / "models").mkdir(parents=True, exist_ok=True)
    cache = once("cache", lambda folder: (folder / "models").symlink_to(models))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSFIX_CACHE", str(cache))
        yield


@pytest.fixture(scope="session", autouse=True)
def _each_picture_once():
    """Many tests run the network on the same photos, and on maps that differ in one corner."""
    real, seen = OnnxRuntime.run, {}

    def run(runtime, batch):
        if runtime.provider != "cpu":
            return real(runtime, batch)
        key = runtime.graph, batch.shape, hashlib.sha256(batch).digest()
        if key not in seen:
            seen[key] = real(runtime, batch)
        return [each.copy() for each in seen[key]]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OnnxRuntime, "run", run)
        yield


@pytest.fixture(scope="session")
def demo(once):
    """The default simulated site. Tests must leave it as it is."""

    def fill(root):
        write_site(root / "site")
        # As the web app would import it, so that its worker and the tests share one index.
        with open_source(map_files([root / "site" / "map.tif"]), None) as source:
            write_map(source, root / "map.tif")
        (root / "map.tif").replace(root / "site" / "map.tif")

    folder = once("demo", fill) / "site"
    return SimpleNamespace(
        folder=folder,
        map=folder / "map.tif",
        poses=json.loads((folder / "site.json").read_text())["poses"],
        photos=lambda kind="": sorted((folder / "photos").glob(f"*{kind}.jpg")),
    )


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from tests.inference import tiny

    folder = tmp_path_factory.mktemp("tiny")
    write_site(site := folder / "site", tiny.SITE)
    model, cache = tiny.write_model(folder / "model"), folder / "encoded"
    trained = tiny.train(site, model, cache, folder / "trained")
    return SimpleNamespace(site=site, model=model, cache=cache, trained=trained)


@pytest.fixture(scope="session")
def locator(demo):
    with Locator(demo.map) as opened:
        yield opened
