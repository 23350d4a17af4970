import pytest

from tests.webapp.calls import Member, WorkerClient
from webapp.accounts.models import User
from webapp.projects.services import create_project, set_member


@pytest.fixture(autouse=True)
def _own_state(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "projects"
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def project(transactional_db):
    """Real transactions, because files are removed only on commit."""
    return create_project("Quarry", User.objects.create_user("ana"))


@pytest.fixture
def admin(project):
    return Member(User.objects.get(username="ana"), project)


@pytest.fixture
def operator(project):
    user = User.objects.create_user("ben")
    set_member(project, user, "operator")
    return Member(user, project)


@pytest.fixture
def outsider(project):
    """The admin of another project."""
    user = User.objects.create_user("eve")
    create_project("Elsewhere", user)
    return Member(user, project)


@pytest.fixture
def worker(project):
    return WorkerClient("first")


@pytest.fixture
def stored_files(settings):
    return lambda: sorted(path.name for path in settings.MEDIA_ROOT.rglob("*") if path.is_file())
