import pytest

from localization.errors import CrossfixError
from tests.webapp.processes import PASSWORD
from webapp.accounts import services
from webapp.accounts.models import User
from webapp.projects.services import create_project

pytestmark = pytest.mark.django_db


def form(name, password=PASSWORD):
    return {"username": name, "password1": password, "password2": password}


def test_a_new_site_has_no_account_and_does_not_show_its_setup_link(client):
    page = client.get("/sign-in").content.decode()
    assert not User.objects.exists()
    assert "no accounts yet" in page
    assert services.setup_token() not in page


def test_the_setup_link_makes_one_account_and_then_no_more(client):
    link = f"/setup/{services.setup_token()}"
    assert client.post("/setup/guess", form("eve")).status_code == 404
    assert client.post(link, form("ana")).url == "/"
    assert client.post(link, form("eve")).url == "/sign-in"
    assert [user.username for user in User.objects.all()] == ["ana"]


def test_the_first_account_gets_the_sites_imported_before_it():
    project = create_project("Early", None)
    first = services.create_user("ana", PASSWORD)
    services.create_user("ben", PASSWORD)
    assert [(m.user, m.role) for m in project.memberships.all()] == [(first, "admin")]


@pytest.mark.parametrize(
    ("name", "password"), [("ben", "password"), ("ben", ""), ("ANA", PASSWORD), ("a b", PASSWORD)]
)
def test_a_weak_password_or_a_bad_name_makes_no_account(name, password):
    services.create_user("ana", PASSWORD)
    with pytest.raises(CrossfixError):
        services.create_user(name, password)
    assert User.objects.count() == 1


def test_the_demo_has_a_new_password_on_each_run():
    _, old = services.renew_demo_account()
    user, new = services.renew_demo_account()
    assert user.check_password(new)
    assert not user.check_password(old)


def test_the_demo_leaves_a_persons_account_alone():
    services.create_user("Demo", PASSWORD)
    with pytest.raises(CrossfixError, match="already has"):
        services.renew_demo_account()
    assert User.objects.get().check_password(PASSWORD)


def test_a_person_changes_their_password(client):
    client.force_login(services.create_user("ana", PASSWORD))
    new = dict.fromkeys(["new_password1", "new_password2"], "another-long-one")
    assert client.post("/password", {"old_password": PASSWORD, **new}).url == "/"
    assert User.objects.get().check_password("another-long-one")
