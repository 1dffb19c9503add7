"""Headless Chromium, from PATH, that can reach nothing but loopback."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.programs import require

_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
_PATIENCE_MS = 30_000


@contextmanager
def chromium():
    require("chromium")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def tab(browser, **options):
    """A page with storage of its own. An uncaught error or a breach of the page's security policy fails the test."""
    faults = []
    with browser.new_context(**{"viewport": {"width": 1360, "height": 850}} | options) as context:
        context.set_default_timeout(_PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults
