"""Crossfix installed from a wheel and from git, then run outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.webapp.processes import ROOT, Installation, until

# The pinned build tools are already here, so nothing comes from PyPI.
PIP_OPTIONS = ["--quiet", "--no-deps", "--no-build-isolation"]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, with nothing built in it."""
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    folder = tmp_path_factory.mktemp("repository")
    listing = run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT, capture_output=True)
    for name in listing.stdout.decode().split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "--quiet")
    run(*git, "add", ".")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "Snapshot")
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built by way of the source archive, which is thereby shown to be complete."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository)
    return next(folder.glob("*.whl"))


def install(requirement, folder):
    """A new environment that borrows this one's libraries, but not its Crossfix."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "bin" / "python", "-m", "pip"]
    run(*pip, "install", "--ignore-installed", *PIP_OPTIONS, requirement, cwd=folder)
    return str(folder / "bin" / "crossfix")


def test_the_wheel_adds_only_its_four_packages(wheel):
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.split("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
        licences = archive.read("webapp/static/dist/licences.txt")
    assert tops == {"crossfix", "inference", "localization", "webapp"}
    assert b"== ol ==" in licences


@pytest.mark.thorough
def test_an_install_from_git_serves_its_pages(repository, tmp_path):
    program = install(f"git+{repository.as_uri()}", tmp_path / "venv")
    with Installation(tmp_path, [program], cwd=tmp_path, tables=True) as crossfix:
        crossfix.start()
        for path in ("/sign-in", "/static/review.js"):
            assert httpx.get(crossfix.url + path, trust_env=False).status_code == 200


def test_an_installed_wheel_runs_the_demo_and_locates_a_photo(wheel, demo, tmp_path):
    program = install(wheel, tmp_path / "venv")
    # A user's own folder of this name must not be taken for Crossfix's.
    (tmp_path / "inference").mkdir()
    (tmp_path / "inference" / "__init__.py").write_text("raise SystemExit('not Crossfix')")
    with Installation(tmp_path, [program], cwd=tmp_path) as crossfix:
        crossfix.start("demo")
        client = crossfix.sign_in("demo", crossfix.printed(r"Password +(\S+)"))
        page = client.get(crossfix.printed(r"Open +(\S+)")).text
        assert "Synthetic data" in page
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert "/static/workspace.js" in assets
        assert {client.get(asset).status_code for asset in assets} == {200}

        def outcomes():
            counts = client.get("/api/v1/projects/1").json()["counts"]
            return (counts["located"] or counts["failed"] or not counts["queued"]) and counts

        counts = until(outcomes)
        assert counts["located"]
        assert not counts["failed"]
        crossfix.stop()

        printed = crossfix.run("locate", demo.map, demo.photos("drone")[0], "--json").stdout
        assert len(json.loads(printed)["candidates"]) == 3
