import pytest
from hypothesis import settings

from tests.support import data_folder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    return data_folder()


@pytest.fixture(scope="session")
def browser():
    from tests.browser import chromium

    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A Chromium tab. A script error on the page fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    tab = context.new_page()
    errors = []
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    context.close()
    assert not errors
