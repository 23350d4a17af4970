"""schemathesis against a running server. FUZZ=N tries N times as many cases, on both databases."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.clusters import API, add_site
from tests.webapp import files, staged
from tests.webapp.processes import Installation, finished_photos
from tests.webapp.receivers import receiving
from webapp.schema.replies import BY_NAME

FUZZ = int(os.environ.get("FUZZ", 0))
# These would take away what the other calls act on. allow_origin waits until add_webhook has
# run, so that nothing is ever sent to a made-up address.
ORDER = [
    {name for name in BY_NAME if name.startswith(("delete", "remove", "discard", "erase"))},
    {"delete_project", "set_member", "allow_origin", "revoke_token"},
]
ORDER[0] -= ORDER[1]
CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"


@pytest.mark.parametrize("database", ["postgres", "sqlite"][: 1 + bool(FUZZ)])
def test_no_call_gets_a_5xx_or_an_undocumented_reply(services, tmp_path, database):
    env = {"DATABASE_URL": services.with_tables()} if database == "postgres" else {}
    with Installation(tmp_path, staged.COMMAND, env=env) as crossfix, receiving() as receiver:
        token = add_site(crossfix, tmp_path)
        crossfix.start()
        client = crossfix.client(token)
        for seed in range(3):
            client.post(f"{API}/photos", files={"file": (f"{seed}.jpg", files.photo(seed))})
        finished_photos(client)
        client.post(f"{API}/uploads", json={"name": "a.zip", "size": 9})
        client.post("/api/v1/server/webhook-origins", json={"origin": receiver.url})
        client.post(f"{API}/webhooks", json={"url": receiver.url})
        photo = client.get(f"{API}/photos/1").json()
        decision = {"revision": photo["revision"], "verdict": "accepted", "rank": 1}
        client.post(f"{API}/photos/1/decisions", json=decision).raise_for_status()
        client.post(f"{API}/training-sets", json={"name": "Set"}).raise_for_status()
        things = ("project", "photo", "map", "batch", "upload", "sample", "webhook", "set")
        known = {f"{name}_id": 1 for name in things} | {"kind": "expected", "size": "full"}
        known["sha256"] = photo["sha256"]
        settings = "".join(f'"path.{name}" = {value!r}\n' for name, value in known.items())
        (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{settings}")
        for chosen in [set(BY_NAME).difference(*ORDER), *ORDER]:
            command = [Path(sys.executable).with_name("schemathesis"), "run"]
            command += [f"{crossfix.url}/api/v1/openapi.json", "--checks", CHECKS, "--no-color"]
            command += ["--header", f"Authorization: Bearer {token}", "--no-shrink"]
            command += ["--phases", "coverage,fuzzing" if FUZZ else "fuzzing"]
            command += ["--max-examples", str(5 * max(1, FUZZ)), "--suppress-health-check", "all"]
            command += ["--include-operation-id-regex", f"^({'|'.join(chosen)})$"]
            command += [] if FUZZ else ["--seed", "1"]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-12_000:] + done.stderr
            assert f"Tested: {len(chosen)}" in done.stdout
            print(done.stdout[-400:])
        assert "Traceback" not in crossfix.output
