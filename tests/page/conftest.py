"""One Chromium for the whole suite; each test gets a cellshare that serves the page."""

import pytest

from harness.loopback import HOST, free_port
from tests.page.browser import Page, start_chromium


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    driver = start_chromium(tmp_path_factory.mktemp("chromium"))
    yield driver
    driver.quit()


@pytest.fixture
def address():
    return f"{HOST}:{free_port()}"


@pytest.fixture
def tab(driver, address):
    """A script error or a breach of the content security policy fails any test."""
    page = Page(driver, f"http://{address}")
    yield page
    driver.get("about:blank")
    assert page.errors() == []


@pytest.fixture
def serve(serve, address):
    return lambda *flags, **options: serve("--ui-listen", address, *flags, **options)


@pytest.fixture
def page(serve, tab):
    serve()
    return tab
