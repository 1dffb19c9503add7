import pytest

from tests.browser import PHONE, chromium, tab


# Not for the session: while Playwright runs, its thread can start no other event loop.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with tab(browser) as opened:
        yield opened


@pytest.fixture
def phone(browser):
    with tab(browser, **PHONE) as opened:
        yield opened
