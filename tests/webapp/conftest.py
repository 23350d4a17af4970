from itertools import count

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.core.cache import cache
from django.db.backends.postgresql.operations import DatabaseOperations as Postgres
from django.db.models.signals import post_migrate

from tests.webapp import files, staged
from tests.webapp.calls import Member, WorkerClient
from webapp.accounts.models import User
from webapp.projects.members import set_member
from webapp.projects.services import create_project

# Crossfix has roles of its own. Refilling Django's tables of these would take half of each test.
post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
post_migrate.disconnect(create_contenttypes)
# On tables this small, PostgreSQL's TRUNCATE takes a hundred times as long.
Postgres.sql_flush = lambda _, style, tables, **__: [f"DELETE FROM {table}" for table in tables]


@pytest.fixture(autouse=True)
def _own_state(settings, tmp_path):
    cache.clear()
    settings.MEDIA_ROOT = tmp_path / "projects"
    settings.STORAGE_URL = None
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def project(transactional_db):
    """Real transactions, because files are removed only on commit."""
    return create_project("Quarry", User.objects.create_user("ana", is_staff=True))


@pytest.fixture
def join(project):
    def add(name, role):
        user = User.objects.create_user(name)
        set_member(project, user, role)
        return Member(user, project)

    return add


@pytest.fixture
def admin(project):
    return Member(User.objects.get(username="ana"), project)


@pytest.fixture
def operator(join):
    return join("ben", "operator")


@pytest.fixture
def reviewer(join):
    return join("cai", "reviewer")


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
def placed(admin, worker):
    """Adds a photo, and has the worker report on it. The project gets a map if it has none."""
    seeds = count(1000)

    def add(status="located", name=None, content=None, result=None, **first):
        if admin.ask("")["map"] is None:
            admin.add_map()
        seed, result = next(seeds), result or staged.result(status)
        photo = admin.add_photo(content or files.photo(seed), name or f"{seed}.jpg").json()
        if first:
            result["candidates"][0] |= first
        assert worker.report(worker.claim(), "result", result).status_code == 204
        return admin.look(photo)

    return add


@pytest.fixture
def stored_files(settings):
    return lambda: sorted(path.name for path in settings.MEDIA_ROOT.rglob("*") if path.is_file())
