"""Walks every route. A new one is taken to need a member until it is listed here."""

import pytest
from django.urls import get_resolver, reverse
from rest_framework.test import APIClient

from tests.webapp import files, staged
from tests.webapp.calls import Member, error_code
from webapp.jobs.models import Job
from webapp.maps.models import Map, MapUpload
from webapp.photos.models import Photo
from webapp.projects.models import Project

METHODS = ["get", "head", "post", "put", "patch", "delete"]
PUBLIC = {"sign-in", "setup"}
ANY_ACCOUNT = {"projects", "api-projects", "password", "sign-out"}
ADMIN_ONLY = [
    ("post", "project-delete"),
    ("post", "map-remove"),
    ("post", "member-add"),
    ("post", "member-remove"),
    ("delete", "api-project"),
    ("delete", "api-map"),
]


def routes(patterns=None, outer=()):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        parameters = (*outer, *entry.pattern.converters)
        if hasattr(entry, "url_patterns"):
            yield from routes(entry.url_patterns, parameters)
        else:
            yield entry.name, parameters


ROUTES = dict(routes())
WORKER = {name for name in ROUTES if name.startswith("worker-")}
MEMBER = set(ROUTES) - PUBLIC - ANY_ACCOUNT - WORKER


@pytest.fixture
def url_of(admin, operator, project, worker):
    """URLs of things that exist, so that a 404 can only be a refusal."""
    overhead, photo = admin.add_map().json(), admin.add_photo().json()
    worker.report(worker.claim(), "result", staged.result())
    upload = MapUpload.objects.create(project=project, name="m", suffix=".raster", size=9)
    upload.folder.mkdir(parents=True)
    upload.path.touch()
    known = {
        "project_id": project.pk,
        "photo_id": photo["id"],
        "upload_id": upload.pk,
        "user_id": operator.user.pk,
        "job_id": Job.objects.get().pk,
        "size": "preview",
        "rank": 1,
        **dict.fromkeys(["level", "column", "row"], 0),
    }

    def url(name, **changes):
        values = known | {"sha256": (overhead if name == "api-tile" else photo)["sha256"]} | changes
        return reverse(name, kwargs={key: values[key] for key in ROUTES[name]})

    return url


def answers(client, url):
    """The statuses of the methods that the route has."""
    return {getattr(client, method)(url).status_code for method in METHODS} - {405}


def test_every_route_has_a_name_of_its_own():
    assert None not in ROUTES
    assert len(ROUTES) == len(list(routes()))


def test_a_visitor_is_sent_to_sign_in_everywhere(url_of):
    for name in set(ROUTES) - PUBLIC:
        url = url_of(name)
        for method in METHODS:
            response = getattr(APIClient(), method)(url)
            if url.startswith("/api/"):
                assert response.status_code == 401, (method, url)
            else:
                assert response.url.startswith("/sign-in?"), (method, url)


def test_an_outsider_finds_nothing_of_the_project(url_of, outsider):
    for name in MEMBER:
        assert answers(outsider, url_of(name)) == {404}, name
    assert b"Quarry" not in outsider.get("/").content
    assert [p["name"] for p in outsider.get("/api/v1/projects").json()["projects"]] == ["Elsewhere"]


def test_an_outsider_cannot_reach_things_through_their_own_project(url_of, outsider):
    own = Project.objects.get(name="Elsewhere").pk
    for name in MEMBER:
        if len(ROUTES[name]) > 1:
            assert answers(outsider, url_of(name, project_id=own)) == {404}, name


def test_a_member_reads_every_route(url_of, operator):
    for name in MEMBER:
        assert operator.get(url_of(name)).status_code in (200, 405), name


def test_people_cannot_act_as_workers_nor_workers_as_people(url_of, admin, worker):
    for name in WORKER:
        assert answers(admin, url_of(name)) == {401}, name
    for name in MEMBER | ANY_ACCOUNT:
        assert answers(worker, url_of(name)) <= {401, 302}, name


def test_an_operator_cannot_do_an_admins_work(url_of, operator, project):
    for method, name in ADMIN_ONLY:
        assert getattr(operator, method)(url_of(name)).status_code == 403, name
    assert Map.objects.exists()
    assert project.memberships.count() == 2


def test_a_write_needs_the_csrf_token(admin, project):
    forged = Member(admin.user, project, enforce_csrf_checks=True)
    assert error_code(forged.add_photo(files.photo())) == 4103
    assert forged.post(f"{admin.pages}/delete").status_code == 403
    assert not Photo.objects.exists()


def test_an_unknown_host_name_is_refused_with_the_way_out(admin):
    response = admin.get("/", headers={"Host": "elsewhere.example"})
    assert response.status_code == 400
    assert b"CROSSFIX_URL" in response.content
