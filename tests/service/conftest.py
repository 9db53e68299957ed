import pytest
from browser import chromium
from kernelpad import Client
from pages import assert_quiet, running_site


@pytest.fixture
def client(service):
    return Client(service.url, service.token)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="module")
def new_tab():
    with chromium() as new_tab:
        yield new_tab


@pytest.fixture
def tab(new_tab, site):
    with new_tab(site.service.url) as tab:
        yield tab
        assert_quiet(tab, site.service)
