import os

import pytest

from deploy import local
from tests.faults.clusters import Cluster


@pytest.fixture(scope="session")
def needs():
    def find(name):
        try:
            return local.program(name)
        except local.NotInstalled as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))

    return find


@pytest.fixture(scope="session")
def services(needs):
    for name in ("postgres", "redis-server", "openssl"):
        needs(name)
    with local.running(durable=False) as (settings, postgres, redis):
        settings.postgres, settings.redis = postgres, redis
        yield settings


@pytest.fixture
def cluster(services, tmp_path):
    with Cluster(services, tmp_path) as running:
        yield running
