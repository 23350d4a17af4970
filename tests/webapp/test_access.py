"""Walks every route as everybody. A route or a method that has no rule here fails."""

import pytest
from django.db import transaction
from django.urls import get_resolver, reverse
from rest_framework.test import APIClient

from tests.webapp import files
from tests.webapp.calls import Member, WorkerClient, error_code
from webapp.accounts.services import create_token
from webapp.jobs.models import Job
from webapp.photos.models import Photo
from webapp.projects.models import Deletion, Project, Role
from webapp.registry.models import TrainedModel
from webapp.uploads.services import begin
from webapp.webhooks.models import AllowedOrigin

METHODS = ["get", "head", "post", "put", "patch", "delete"]
ALL = set(Role.values)
OPERATORS, REVIEWERS, ADMINS = {"operator", "admin"}, {"reviewer", "admin"}, {"admin"}
PUBLIC = {"sign-in", "setup", "forgot", "reset", "join", "schema", "docs", "no-such-call"}
ANY_ACCOUNT = {"projects", "account", "password", "sign-out"}
ANY_ACCOUNT |= {"api-projects", "api-tokens", "api-deletions"}
ANY_ACCOUNT |= {"api-account", "api-password", "api-join", "api-localize"}
SERVER_ADMINS = {"server", "api-workers", "api-worker-tokens", "api-worker-token"}
SERVER_ADMINS |= {"api-origins", "api-origin"}
# Outside any project's URLs. To all but the admin who owns them, they do not exist.
OWNED = {"api-token": "delete", "api-deletion": "delete", "api-deletion-restore": "post"}
OWNED |= {"api-call": "get"}
WORKER = {
    f"worker-{name}"
    for name in ["claim", "photo", "reference", "map", "tile", "heartbeat", "result", "release"]
} | {"worker-hello", "worker-model", "worker-model-file", "worker-scan", "worker-road-map"}
RULES = {
    "project": {"get": ALL},
    "project-review": {"get": ALL},
    "project-data": {"get": ALL},
    "project-receipt": {"get": ALL},
    "project-settings": {"get": OPERATORS},
    "project-placing": {"get": OPERATORS},
    "project-dashboard": {"get": ADMINS},
    "project-people": {"get": ADMINS},
    "project-audit": {"get": ADMINS},
    "api-project": {"get": ALL, "patch": OPERATORS, "delete": ADMINS},
    "api-basemap": {"put": ADMINS},
    "api-cameras": {"post": OPERATORS},
    "api-camera-remove": {"post": OPERATORS},
    "api-devices": {"get": ALL},
    "api-webhooks": {"get": ADMINS, "post": ADMINS},
    "api-webhook": {"delete": ADMINS},
    "api-webhook-ping": {"post": ADMINS},
    "api-webhook-retry": {"post": ADMINS},
    "api-deliveries": {"get": ADMINS},
    "api-members": {"get": ALL, "post": ADMINS},
    "api-member": {"delete": ADMINS},
    "api-invitations": {"get": ADMINS, "post": ADMINS},
    "api-invitation": {"delete": ADMINS},
    "api-audit": {"get": ADMINS},
    "api-dashboard": {"get": ADMINS},
    "api-uploads": {"post": OPERATORS},
    "api-upload": {"put": OPERATORS, "delete": OPERATORS},
    "api-upload-unpack": {"post": OPERATORS},
    "api-maps": {"get": ALL, "post": OPERATORS},
    "api-map-placing": {"post": OPERATORS},
    "api-priors": {"post": OPERATORS},
    "api-known-poses": {"post": REVIEWERS},
    "api-map-version": {"get": ALL, "patch": OPERATORS, "delete": ADMINS},
    "api-map-use": {"post": ADMINS},
    "api-map-file": {"get": ALL},
    "api-map-system": {"get": ALL},
    "api-tile": {"get": ALL},
    "api-map-layer": {"patch": OPERATORS, "delete": ADMINS},
    "api-layer-file": {"get": ALL},
    "api-layer-tile": {"get": ALL},
    "api-assets": {"get": ALL, "post": OPERATORS},
    "api-asset-layer": {"delete": OPERATORS},
    "api-batches": {"get": ALL, "post": OPERATORS},
    "api-batch": {"get": ALL, "patch": OPERATORS, "delete": ADMINS},
    "api-offers": {"post": OPERATORS},
    "api-photos": {"get": ALL, "post": OPERATORS},
    "api-photo": {"get": ALL, "delete": OPERATORS},
    "api-photo-locate": {"post": OPERATORS},
    "api-photo-original": {"get": ALL},
    "api-photo-scan": {"get": ALL, "delete": OPERATORS},
    "api-photo-copy": {"get": ALL},
    "api-photo-evidence": {"get": ALL},
    "api-photo-decide": {"post": REVIEWERS},
    "api-photo-undo": {"post": REVIEWERS},
    "api-photo-snap": {"post": REVIEWERS},
    "api-photo-marks": {"post": REVIEWERS},
    "api-locate": {"post": OPERATORS},
    "api-cancel": {"post": OPERATORS},
    "api-options": {"post": OPERATORS},
    "api-delete": {"post": OPERATORS},
    "api-assign": {"post": REVIEWERS},
    "api-points": {"get": ALL},
    "api-spot": {"get": ALL},
    "api-export": {"get": ALL},
    "api-queue": {"post": REVIEWERS},
    "api-holds": {"post": REVIEWERS},
    "api-samples": {"post": REVIEWERS},
    "api-sample": {"get": REVIEWERS},
    "api-sample-accept": {"post": REVIEWERS},
    "api-sample-undo": {"post": REVIEWERS},
    "api-marks": {"get": ALL},
    "api-mark": {"delete": REVIEWERS},
    "api-training-sets": {"get": ALL, "post": ADMINS},
    "api-training-set": {"get": ADMINS, "delete": ADMINS},
    "project-models": {"get": ADMINS},
    "api-models": {"get": ADMINS, "post": ADMINS},
    "api-model": {"get": ADMINS, "delete": ADMINS},
    "api-model-file": {"get": ADMINS},
    "api-model-compare": {"post": ADMINS},
    "api-model-promote": {"post": ADMINS},
    "api-model-rollback": {"post": ADMINS},
    "api-model-cancel": {"post": ADMINS},
    "api-flagged": {"get": ALL},
}
CAMERA = {"kind": "perspective", "height_m": 2, "tilt_deg": 90, "bank_deg": 0}
CAMERA |= {"field_of_view_deg": 70}
POSE = {"x": 450, "y": 100, "theta": 1}
VIEW = "&".join(f"{name}={value}" for name, value in (POSE | CAMERA).items())
# What gets a call past its shape, so that it reaches the thing that its URL names.
QUERIES = {
    "api-upload": ["offset=0"],
    "api-map-system": ["code=3857"],
    "api-photo-evidence": [VIEW],
    "api-points": ["box=0,0,600,400&cell_px=10"],
    "api-spot": ["x=1&y=1"],
    "api-export": [f"format={each}" for each in ("csv", "geojson", "kml", "gpkg", "photos")],
}
BODIES = {
    "api-batch": {"name": "a"},
    "api-offers": {"files": []},
    "api-map-layer": {"credit": None},
    "api-map-placing": {"metres_per_pixel": 1},
    "api-photo-decide": {"revision": 0, "verdict": "rejected"},
    "api-photo-undo": {"revision": 0},
    "api-photo-snap": {"pose": POSE, "camera": CAMERA},
    "api-photo-marks": {"u": 0, "v": 0},
}
VARIANTS = {
    "api-photo-copy": [{"size": each} for each in ("thumbnail", "preview", "full")],
    "api-photo-evidence": [
        {"kind": each} for each in ("map", "around", "photo", "expected", "matches")
    ],
}


def routes(patterns=None, outer=()):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        parameters = (*outer, *entry.pattern.converters)
        if hasattr(entry, "url_patterns"):
            yield from routes(entry.url_patterns, parameters)
        else:
            yield entry.name, parameters


ROUTES = dict(routes())


@pytest.fixture
def urls_of(admin, project, placed, join, monkeypatch):
    """URLs of things that exist, so that a 404 can only be a refusal."""
    admin.add_map()
    admin.add_map(files.extract(), "town.osm")
    photo, spare = placed(name="a.jpg"), placed()
    admin.decide(photo, rank=1)
    admin.delete(placed()["url"])
    admin.add_photo(files.scan(), "a.bin")
    monkeypatch.setitem(BODIES, "api-upload-unpack", {"batch": spare["batch"]})
    known = {
        "project_id": project.pk,
        "photo_id": photo["id"],
        "sha256": photo["sha256"],
        "batch_id": spare["batch"],
        "map_id": photo["map"],
        "user_id": join("spare", "viewer").user.pk,
        "layer": "road_map",
        "table": "jobs",
        "pk": Job.objects.first().pk,
        "origin_id": AllowedOrigin.objects.create(origin="http://127.0.0.1:9").pk,
        "webhook_id": admin.do("webhooks", url="http://127.0.0.1:9/")["id"],
        "key": admin.localize(map=photo["map"]).json()["id"],
        "mark_id": admin.do(f"photos/{photo['id']}/marks", u=0.5, v=0.9)["id"],
        "sample_id": admin.do("samples")["id"],
        "set_id": admin.do("training-sets", name="First")["id"],
        "model_id": TrainedModel.objects.create(
            project=project, name="A", user=admin.user, asked_by=admin.user, sha256="a"
        ).pk,
        "layer_id": admin.add_assets(files.assets()).json()["id"],
        "invitation_id": admin.do("invitations", name="Dee", role="viewer")["id"],
        "token_id": create_token(admin.user, "CI")[0].pk,
        "deletion_id": Deletion.objects.get().pk,
        "upload_id": begin(project, admin.user, "map.tif", 9, "").pk,
        **dict.fromkeys(["level", "column", "row"], 0),
    }

    def urls(name, **changes):
        for variant in VARIANTS.get(name, [{}]):
            values = known | variant | changes
            url = reverse(name, kwargs={key: values[key] for key in ROUTES[name]})
            yield from (f"{url}?{query}" for query in QUERIES.get(name, [""]))

    return urls


def answer(client, method, name, url):
    """Whatever the call changes is undone."""
    body = () if method in ("get", "head") else (BODIES.get(name, {}), "json")
    with transaction.atomic():
        response = getattr(client, method)(url, *body)
        transaction.set_rollback(True)
    return response


def statuses(client, name, urls):
    found = {answer(client, method, name, url).status_code for url in urls for method in METHODS}
    return found - {405}


def test_every_route_has_one_name_and_one_rule():
    ruled = [*PUBLIC, *ANY_ACCOUNT, *OWNED, *WORKER, *RULES, *SERVER_ADMINS]
    assert sorted(name for name, _ in routes()) == sorted(ruled)


@pytest.mark.parametrize("role", Role.values)
def test_each_role_can_do_what_its_rules_say_and_no_more(urls_of, join, project, role):
    member = join("dee", role)
    upload = begin(project, member.user, "map.tif", 9, "")
    for name, rules in RULES.items():
        for url in urls_of(name, upload_id=upload.pk):
            for method in METHODS:
                response = answer(member, method, name, url)
                status, roles = response.status_code, rules.get(method.replace("head", "get"))
                refused = status == 403 and b"needs the role" in response.content
                if roles is None:
                    assert status == 405, (method, url)
                elif role not in roles:
                    assert refused or (status, method) == (403, "head"), (method, url)
                elif method in ("get", "head"):
                    assert status == 200, (method, url)
                else:
                    assert not refused, (method, url)
                    assert status not in (401, 404, 405, 500), (method, url)


def test_a_visitor_is_sent_to_sign_in_everywhere(urls_of):
    for name in set(ROUTES) - PUBLIC:
        for url in urls_of(name):
            for method in METHODS:
                response = getattr(APIClient(), method)(url)
                if url.startswith("/api/"):
                    assert response.status_code == 401, (method, url)
                else:
                    assert response.url.startswith("/sign-in?"), (method, url)


def test_an_outsider_finds_nothing_of_the_project_even_through_their_own(urls_of, outsider):
    own = Project.objects.get(name="Elsewhere")
    Member(outsider.user, own).add_map()
    for name in [*RULES, *OWNED]:
        assert statuses(outsider, name, urls_of(name)) == {404}, name
        if name in RULES and len(ROUTES[name]) > 1:
            assert statuses(outsider, name, urls_of(name, project_id=own.pk)) == {404}, name
    for page in ("/", "/account", "/api/v1/projects", "/api/v1/deletions", "/api/v1/tokens"):
        assert not {b"Quarry", b"CI", b"subject"} & set(outsider.get(page).content.split(b'"'))
    assert b"Quarry" not in outsider.get("/").content


def test_only_its_owner_finds_a_token_or_a_deletion(urls_of, admin, join):
    others = [join(role, role) for role in ALL - ADMINS]
    for name, method in OWNED.items():
        (url,) = urls_of(name)
        assert {answer(other, method, name, url).status_code for other in others} == {404}
        assert answer(admin, method, name, url).status_code in (202, 204)


def test_only_a_server_admin_reaches_the_server(urls_of, admin, join):
    project_admin = join("dee", "admin")
    for name in SERVER_ADMINS:
        assert statuses(project_admin, name, urls_of(name)) == {403}, name
        assert 403 not in statuses(admin, name, urls_of(name)), name


def test_a_deleted_project_is_gone_for_its_own_members(urls_of, admin):
    admin.delete(admin.api)
    for name in RULES:
        assert statuses(admin, name, urls_of(name)) == {404}, name


def test_people_cannot_act_as_workers_nor_workers_as_people(urls_of, admin):
    bearer, worker = APIClient(), WorkerClient("other")
    bearer.credentials(HTTP_AUTHORIZATION=f"Bearer {create_token(admin.user, 'CI')[1]}")
    for name in WORKER:
        assert (
            statuses(admin, name, urls_of(name)) == statuses(bearer, name, urls_of(name)) == {401}
        )
    for name in [*RULES, *OWNED, *ANY_ACCOUNT, *SERVER_ADMINS]:
        assert statuses(worker, name, urls_of(name)) <= {401, 302}, name


def test_a_write_needs_the_csrf_token(admin, project):
    forged = Member(admin.user, project, enforce_csrf_checks=True)
    assert error_code(forged.add_photo(files.photo())) == 4103
    assert forged.post("/account").status_code == 403
    assert not Photo.objects.exists()


def test_an_unknown_host_name_is_refused_with_the_way_out(admin):
    response = admin.get("/", headers={"Host": "elsewhere.example"})
    assert response.status_code == 400
    assert b"CROSSFIX_URL" in response.content
