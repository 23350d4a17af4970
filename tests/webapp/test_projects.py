import pytest
from django.core.management import call_command

from tests.webapp.calls import error_code
from webapp.projects.models import Project


def test_the_migrations_match_the_models(db, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out


def test_a_projects_name_stays_text(admin):
    page = admin.post("/", {"name": "<script>x</script>"}, follow=True)
    for response in (page, admin.get("/")):
        assert b"<script>x" not in response.content
        assert b"&lt;script&gt;x" in response.content
        assert "default-src 'self'" in response["Content-Security-Policy"]


@pytest.mark.parametrize("body", [{}, {"name": " "}, {"name": "x" * 121}, {"name": "a\0"}, []])
def test_a_project_needs_a_usable_name(admin, body):
    assert error_code(admin.post("/api/v1/projects", body, "json")) == 4100
    assert Project.objects.count() == 1


def test_a_synthetic_project_says_so_on_every_page(admin):
    pages = ["/", f"{admin.pages}/", f"{admin.pages}/settings"]
    assert not any(b"Synthetic" in admin.get(page).content for page in pages)
    Project.objects.update(synthetic=True)
    assert all(b"Synthetic" in admin.get(page).content for page in pages)


def test_a_new_camera_height_goes_to_the_worker_but_a_new_name_reruns_nothing(admin, worker):
    admin.add_map()
    admin.add_photo()
    first = worker.claim()
    admin.post(f"{admin.pages}/settings", {"name": "Pit"})
    assert worker.report(first, "heartbeat", {}).status_code == 204
    admin.post(f"{admin.pages}/settings", {"name": "Pit", "camera_height_m": "2.6"})
    assert worker.report(first, "heartbeat", {}).status_code == 409
    assert worker.claim()["options"] == first["options"] | {"camera_height_m": 2.6}


@pytest.mark.parametrize("height", ["0", "-2", "nan", "inf", "tall", "20000"])
def test_an_impossible_camera_height_is_refused(admin, height):
    page = admin.post(f"{admin.pages}/settings", {"name": "Pit", "camera_height_m": height})
    assert b"errorlist" in page.content
    assert Project.objects.get().options["camera_height_m"] is None


def test_a_member_is_added_and_removed(admin, outsider):
    admin.post(f"{admin.pages}/members", {"username": "EVE", "role": "operator"})
    assert outsider.get(admin.api).status_code == 200
    admin.post(f"{admin.pages}/members/{outsider.user.pk}/remove")
    assert outsider.get(admin.api).status_code == 404


def test_an_unknown_member_is_named(admin):
    page = admin.post(f"{admin.pages}/members", {"username": "zed", "role": "admin"}, follow=True)
    assert b"no account named zed" in page.content


def test_the_last_admin_cannot_leave_or_step_down(admin, project):
    admin.post(f"{admin.pages}/members/{admin.user.pk}/remove")
    admin.post(f"{admin.pages}/members", {"username": "ana", "role": "operator"})
    assert project.memberships.get().role == "admin"


def test_deleting_a_project_erases_its_files(admin, stored_files):
    admin.add_map()
    admin.add_photo()
    assert stored_files()
    assert admin.delete(admin.api).status_code == 204
    assert stored_files() == []
