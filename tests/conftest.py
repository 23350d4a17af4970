import json
from types import SimpleNamespace

import pytest

from inference import Locator
from localization.folders import cache_dir
from localization.simulator.sites import write_site


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Map indexes are made afresh on each run. Only the downloaded model is kept."""
    models, cache = cache_dir() / "models", tmp_path_factory.mktemp("cache")
    models.mkdir(parents=True, exist_ok=True)
    (cache / "models").symlink_to(models)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CROSSFIX_CACHE", str(cache))
        yield


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The default simulated site. Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("demo") / "site"
    write_site(folder)
    return SimpleNamespace(
        folder=folder,
        map=folder / "map.tif",
        poses=json.loads((folder / "site.json").read_text())["poses"],
        photos=lambda kind="": sorted((folder / "photos").glob(f"*{kind}.jpg")),
    )


@pytest.fixture(scope="session")
def locator(demo):
    with Locator(demo.map) as opened:
        yield opened
