"""The OpenAPI document. `conformance.py` holds the other tests' replies to it."""

from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from rest_framework.test import APIClient

from tests.webapp import files
from tests.webapp.calls import error_code
from tests.webapp.test_access import ROUTES
from webapp.schema.replies import BY_NAME


def test_it_is_valid_and_has_every_call(db):
    document = APIClient().get("/api/v1/openapi.json").json()
    validate_schema(document)
    assert not GENERATOR_STATS
    operations = [each for path in document["paths"].values() for each in path.values()]
    assert sorted(each["operationId"] for each in operations) == sorted(BY_NAME)
    assert len(document["paths"]) == sum(name.startswith("api-") for name in ROUTES)


def test_a_wrong_path_gets_the_error_shape(admin):
    assert error_code(admin.post("/api/v1/localize/")) == 4104


def test_lists_come_in_pages_and_photos_by_what_has_changed(admin, placed):
    for name in "abc":
        admin.do("batches", name=name)
    page = admin.ask("batches", offset=1, limit=1)
    assert ([each["name"] for each in page["batches"]], page["total"]) == (["b"], 3)
    first, _ = placed(name="a.jpg"), placed(name="b.jpg", content=files.tagged(model="Cam"))
    revision = admin.ask("")["revision"]
    admin.decide(first, rank=1)
    assert admin.names(changed_after=revision) == ["a.jpg"]
    assert admin.ask("devices")["devices"] == ["64×48", "Cam  64×48"]


def test_the_api_does_what_the_accounts_pages_do(admin, outsider):
    outsider.user.set_password("gravel-heron-42")
    outsider.user.save()
    outsider.force_login(outsider.user)
    proof = {"password": "gravel-heron-42"}
    outsider.patch("/api/v1/account", proof | {"email": "eve@example.org"}, "json")
    outsider.post("/api/v1/account/password", proof | {"new_password": "otter-quartz-7"}, "json")
    account = outsider.get("/api/v1/account").json()
    assert (account["email"], account["server_admin"]) == ("eve@example.org", False)
    assert outsider.login(username="eve", password="otter-quartz-7")
    refusals = [outsider.patch("/api/v1/account", proof | {"email": ""}, "json") for _ in range(6)]
    assert ["Too many" in each.json()["error"]["message"] for each in refusals[4:]] == [False, True]
    link = {"link": admin.do("invitations", name="Eve", role="viewer")["link"]}
    assert outsider.post("/api/v1/account/join", link, "json").status_code == 200
    assert outsider.ask("")["name"] == "Quarry"
    assert error_code(outsider.post("/api/v1/account/join", link, "json")) == 4104
