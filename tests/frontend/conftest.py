import pytest

from tests.support.api import Caller
from tests.support.site import Site


@pytest.fixture
def site(acme, tmp_path, settings, model_server):
    settings.ALLOWED_ENDPOINTS = [model_server.address]
    return Site(acme, tmp_path, model_server.base_url)


@pytest.fixture
def browser_of():
    def browser_of(caller):
        browser = Caller()
        browser.force_login(caller.user)
        return browser

    return browser_of
