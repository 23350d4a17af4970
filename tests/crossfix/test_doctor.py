import json

from tests.webapp import files
from tests.webapp.processes import Installation


def findings(crossfix, status):
    lines = map(json.loads, crossfix.run("doctor", "--json", status=status).stdout.splitlines())
    return {each["check"]: (each["ok"], each["detail"]) for each in lines}


def test_it_passes_a_new_installation_and_names_each_fault_of_a_broken_one(tmp_path):
    crossfix = Installation(tmp_path)
    assert "on cpu in fp32" in findings(crossfix, 0)["model"][1]
    crossfix.run("import", files.site(tmp_path / "site", {"a.jpg": files.photo()}))
    next(crossfix.data.rglob("original")).unlink()
    crossfix.env["CROSSFIX_PROVIDER"] = "cuda"
    failed = {name: said for name, (ok, said) in findings(crossfix, 1).items() if not ok}
    assert set(failed) == {"files", "workers", "model"}
    assert "/original" in failed["files"]
    crossfix.env["DATABASE_URL"] = "mysql://db/crossfix"
    assert "DATABASE_URL" in findings(crossfix, 1)["settings"][1]
