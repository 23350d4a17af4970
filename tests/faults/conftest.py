import os
from itertools import count

import pytest

from deploy import local
from tests.faults.clusters import Cluster
from tests.webapp.processes import Installation


@pytest.fixture(scope="session")
def needs():
    def find(name):
        try:
            return local.program(name)
        except local.NotInstalled as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))

    return find


@pytest.fixture(scope="session")
def services(needs, tmp_path_factory):
    for name in ("postgres", "redis-server", "openssl"):
        needs(name)
    numbers = count()
    with local.running(durable=False) as (settings, postgres, redis):
        settings.postgres, settings.redis = postgres, redis
        env = {"DATABASE_URL": settings.new_database("empty")}
        Installation(tmp_path_factory.mktemp("empty"), env=env).run(
            "token", "create", "a", status=2
        )
        settings.with_tables = lambda: settings.new_database(f"site_{next(numbers)}", "empty")
        yield settings


@pytest.fixture
def cluster(services, tmp_path):
    with Cluster(services, tmp_path) as running:
        yield running
