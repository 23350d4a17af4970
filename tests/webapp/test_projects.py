import pytest

from tests.webapp import files
from tests.webapp.calls import error_code
from webapp.projects.models import Project

PAGES = ["", "review", "data", "dashboard", "people", "audit", "settings"]


def test_users_text_stays_text_on_every_page(admin, placed):
    text = "<script>x</script>"
    photo = placed(name=f"{text}.jpg")
    admin.decide(photo, "flagged", reason="other", note=text, rank=1)
    admin.do("", "patch", name=text)
    admin.do("cameras", name=text)
    admin.do("invitations", name=text, role="viewer")
    admin.do("training-sets", name=text)
    batch = admin.do("batches", name=text)
    admin.do(f"batches/{batch['id']}/offers", files=[{"name": text, "size": 1}])
    admin.delete(photo["url"])
    for url in ["/", *(f"{admin.pages}/{page}" for page in [*PAGES, f"batches/{batch['id']}"])]:
        response = admin.get(url)
        assert b"<script>x" not in response.content
        assert b"&lt;script&gt;x" in response.content
        assert "default-src 'self';" in response["Content-Security-Policy"]
        assert "unsafe" not in response["Content-Security-Policy"]


@pytest.mark.parametrize("body", [{}, {"name": " "}, {"name": "x" * 121}, {"name": "a\0"}, []])
def test_a_project_needs_a_usable_name(admin, body):
    assert error_code(admin.post("/api/v1/projects", body, "json")) == 4100
    assert Project.objects.count() == 1


def test_a_synthetic_project_says_so_on_every_page(admin):
    pages = ["/", *(f"{admin.pages}/{page}" for page in PAGES)]
    assert not any(b"Synthetic" in admin.get(page).content for page in pages)
    Project.objects.update(synthetic=True)
    assert all(b"Synthetic" in admin.get(page).content for page in pages)


def test_a_new_camera_height_goes_to_the_worker_but_a_new_name_reruns_nothing(admin, worker):
    admin.add_map()
    admin.add_photo()
    first = worker.claim()
    assert admin.do("", "patch", name="Pit", camera=None) == {"queued": 0}
    assert worker.report(first, "heartbeat", {}).status_code == 204
    assert admin.do("", "patch", camera_height_m="2.6") == {"queued": 1}
    assert worker.report(first, "heartbeat", {}).status_code == 409
    assert worker.claim()["options"] == first["options"] | {"camera_height_m": 2.6}


@pytest.mark.parametrize("height", ["0", "-2", "nan", "inf", "tall", "20000"])
def test_an_impossible_camera_height_is_refused(admin, height):
    assert admin.send("", "patch", name="Pit", camera_height_m=height).status_code == 400
    project = Project.objects.get()
    assert (project.name, project.options["camera_height_m"]) == ("Quarry", None)


def test_a_profile_reaches_only_its_own_photos_until_it_is_removed(admin, worker, placed):
    placed()
    placed(content=files.tagged(model="Hawk"), name="hawk.jpg")
    profile = {"name": "spot", "exif_model": "hawk", "field_of_view_deg": 100}
    assert admin.do("cameras", **profile, distortion="-0,2, 0.05") == {"queued": 1}
    job = worker.claim()
    assert job["photo"]["name"] == "hawk.jpg"
    assert job["options"]["profiles"][0]["distortion"] == [-0.2, 0.05]
    assert admin.do("", "patch", camera="spot") == {"queued": 2}
    admin.do("cameras/remove", name="spot")
    options = worker.claim()["options"]
    assert (options["camera"], options["profiles"]) == (None, [])


def test_a_basemap_opens_the_policy_to_its_own_hosts_images_alone(admin):
    for url in ("https://a.example; script-src *;/{z}/{x}/{y}", "https://*/{z}/{x}/{y}", "a/{z}"):
        assert admin.send("basemap", "put", url=url).status_code == 400
    assert "img-src" not in admin.get(f"{admin.pages}/")["Content-Security-Policy"]
    admin.do("basemap", "put", url="https://a.example/{z}/{x}/{y}.png?key=secret")
    policy = admin.get(f"{admin.pages}/")["Content-Security-Policy"]
    assert policy.endswith("; img-src 'self' https://a.example")
    assert "secret" not in str(admin.ask("audit"))


def test_a_basemap_that_is_no_text_is_refused(admin):
    assert error_code(admin.send("basemap", "put", url={})) == 4100
