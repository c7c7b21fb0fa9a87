import pytest
from django.conf import settings
from hypothesis import settings as hypothesis_settings
from rest_framework.test import APIClient

from hub.embedded.postgresql import start_postgresql
from hub.embedded.services import start_broker
from hub.embedded.supervisor import Supervisor
from registry.owners.services import create_token, create_user
from rlhub.engine.sandbox import Limits, open_sandbox
from tests.support.model_server import ModelServer

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """pytest-django's hook before it makes the test database: start the real stores."""
    with Supervisor(settings.DATA) as supervisor:
        start_postgresql(settings.DATA, supervisor)
        start_broker(settings.DATA, supervisor)
        yield


@pytest.fixture(autouse=True)
def private_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def _caller(name):
    user = create_user(name=name)
    client = APIClient(HTTP_AUTHORIZATION=f"Bearer {create_token(user=user, label='test')}")
    client.user = user
    return client


@pytest.fixture
def acme(db):
    return _caller("acme")


@pytest.fixture
def rival(db):
    return _caller("rival")


@pytest.fixture
def anonymous(db):
    return APIClient()


@pytest.fixture(scope="session")
def sandbox():
    return open_sandbox(Limits())


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server
