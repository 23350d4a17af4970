"""deploy/worker, installed where only its own dependencies can be imported."""

import json
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tests.webapp import files
from tests.webapp.processes import ROOT, Installation


def needed_by(requirement, seen):
    wanted = Requirement(requirement)
    found = metadata.distribution(wanted.name)
    if (key := (found.name, *sorted(wanted.extras))) not in seen:
        seen[key] = found
        for each in map(Requirement, found.requires or ()):
            if not each.marker or any(
                each.marker.evaluate({"extra": e}) for e in ("", *wanted.extras)
            ):
                needed_by(str(each).partition(";")[0], seen)
    return seen


def install(folder):
    """Links in what the package requires, so that nothing comes from PyPI."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", packages, ROOT / "deploy" / "worker"], check=True)
    (own,) = metadata.distributions(path=[str(packages)])
    seen = {}
    for requirement in own.requires:
        needed_by(requirement.partition(";")[0], seen)
    for found in seen.values():
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(found.locate_file(top))
    return own, (folder / "bin" / "python", "-m", "crossfix")


def test_it_serves_real_calls_with_neither_django_nor_torch(demo, locator, tmp_path):
    own, command = install(tmp_path / "venv")
    main = {str(Requirement(each)) for each in metadata.requires("crossfix")}
    assert {str(Requirement(each)) for each in own.requires} <= main
    assert not [
        each for name in ("django", "torch") for each in tmp_path.glob(f"venv/lib/*/*/{name}")
    ]

    with Installation(tmp_path / "server", tables=True) as server:
        server.run("user", "create", "ana", "--no-password")
        token, secret = (
            server.run("token", kind, "ana").stdout.strip() for kind in ("create", "worker")
        )
        server.start("serve", "--no-worker")
        env = {"CROSSFIX_SERVER": server.url, "CROSSFIX_WORKER_TOKEN": secret}
        env["CROSSFIX_CACHE"] = str(tmp_path / "cache")
        with Installation(tmp_path / "worker", command, tmp_path, env) as worker:
            assert "a worker's installation" in worker.run("serve", status=2).stderr
            assert (
                "cuda cannot be used" in worker.run("worker", "--provider", "cuda", status=2).stderr
            )
            assert "gave facebook/dinov2-small" in worker.run("doctor").stdout
            worker.spawn("worker")
            client, photo = server.client(token), demo.photos("drone")[1]

            def localize(content):
                body = {"ground_image": files.base64_of(content), "wait_ms": 60_000}
                body["satellite_image"] = files.base64_of(demo.map.read_bytes())
                reply = client.post("/api/v1/localize", json=body)
                while reply.status_code == 202:
                    reply = client.get(reply.json()["poll_url"], params={"wait_ms": 60_000})
                return reply.json()

            answer, direct = localize(photo.read_bytes()), locator.locate(photo).to_json()
            assert "error" not in answer
            assert (answer["status"], answer["candidates"]) == ("located", direct["candidates"])
            assert not {'"lat"', '"lon"'} & set(json.dumps(answer).replace(":", " ").split())
            assert localize(files.picture(files.quartered() * 0))["error"]["code"] == 4002
            (shown,) = client.get("/api/v1/server/workers").json()["workers"]
            assert (shown["provider"], shown["model"]) == ("cpu", direct["model"])
