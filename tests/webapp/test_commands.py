import errno
import json
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner

from crossfix.cli import main
from tests.webapp import files
from tests.webapp.processes import PASSWORD, ROOT
from webapp import storage
from webapp.accounts.models import User
from webapp.photos.models import Photo
from webapp.projects.models import Project


@pytest.fixture
def run(transactional_db, tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSFIX_DATA", str(tmp_path))
    return lambda *args, stdin=None: CliRunner().invoke(
        main, list(map(str, args)), input=stdin, catch_exceptions=False
    )


def test_the_commands_load_without_django():
    code = "import sys, crossfix.web; print('django' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b"False"


def test_an_import_accounts_for_every_photo(run, tmp_path):
    photos = {
        "east/a.jpg": files.photo(1),
        "west/a.jpg": files.photo(2),
        "west/copy.jpg": files.photo(1),
        "cut.jpg": files.photo(3)[:900],
    }
    site = files.site(tmp_path / "Pit", photos)
    (site / "site.json").write_text(json.dumps({"synthetic": True, "camera_height_m": 2.6}))
    done = run("import", site)
    assert done.exit_code == 1
    assert "2 accepted, 1 duplicate, 0 skipped, 1 failed" in done.stdout
    assert done.stderr.splitlines()[-1].startswith("cut.jpg: failed. The photo is damaged")
    project = Project.objects.get()
    assert (project.name, project.synthetic) == ("Pit", True)
    assert project.options["camera_height_m"] == 2.6
    queued = project.photos.filter(status="queued").values_list("name", flat=True)
    assert sorted(queued) == ["east/a.jpg", "west/a.jpg"]


def test_an_import_with_a_bad_map_leaves_no_project(run, tmp_path, stored_files):
    site = files.site(tmp_path / "site", {"a.jpg": files.photo()})
    (site / "map.tif").write_bytes(files.picture(files.quartered()))
    assert "scale is unknown" in run("import", site).stderr
    assert not Project.everything.exists()
    assert stored_files() == []
    assert run("import", site, "--metres-per-pixel", 0.5).exit_code == 0


def test_an_import_does_not_guess_among_several_accounts(run, tmp_path):
    for name in ("ana", "ben"):
        run("user", "create", name, stdin=f"{PASSWORD}\n{PASSWORD}\n")
    site = files.site(tmp_path / "site", {})
    assert "--user" in run("import", site).stderr
    run("import", site, "--user", "ben")
    assert Project.objects.get().memberships.get().user.username == "ben"


def test_a_lost_password_is_replaced_from_the_command_line(run):
    run("user", "create", "ana", "--password-stdin", stdin=PASSWORD)
    assert "too short" in run("user", "password", "ana", "--password-stdin", stdin="x").stderr
    run("user", "password", "ana", "--password-stdin", stdin="another-long-one\r\n")
    assert User.objects.get().check_password("another-long-one")


def test_a_token_from_the_command_line_opens_the_api(run, client):
    run("user", "create", "ana", "--password-stdin", stdin=PASSWORD)
    headers = {"Authorization": f"Bearer {run('token', 'create', 'ana').stdout.strip()}"}
    assert client.get("/api/v1/projects", headers=headers).json() == {"projects": [], "total": 0}


def test_an_import_that_was_cut_off_goes_on_in_its_own_project(run, tmp_path, monkeypatch):
    site = files.site(
        tmp_path / "site",
        {f"{seed}.jpg": files.photo(seed) for seed in range(3)} | {"clip.mov": b"x"},
    )
    with zipfile.ZipFile(site / "photos" / "more.zip", "w") as archive:
        archive.writestr("4.jpg", files.photo(4))
    real = storage.flush

    def fill_up(path):
        if Photo.objects.count() == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "flush", fill_up)
        assert "The disk is full" in run("import", site).stderr
    assert len(list(Project.objects.get().folder.glob("photos/*"))) == 2
    assert "4 accepted, 0 duplicate, 1 skipped, 0 failed" in run("import", site).stdout
    assert Project.objects.get().maps.count() == 1
    run("import", site)
    assert Project.objects.count() == 2


def test_a_script_with_no_password_to_give_gets_an_account_for_tokens(run):
    assert "works with tokens" in run("user", "create", "robot", stdin="").stdout
    assert len(run("token", "create", "robot").stdout.strip()) == 48
