"""Headless Chromium, from PATH, that can reach nothing but loopback; and the parts of the dashboard."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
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
_PATIENCE_MS = 60_000
PHONE = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}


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
    """A page with storage of its own. An uncaught error or a breach of the page's security policy fails the test.

    That holds for further pages of its context too.
    """
    faults = []
    with browser.new_context(**{"viewport": {"width": 1360, "height": 850}} | options) as context:
        context.set_default_timeout(_PATIENCE_MS)
        context.on("weberror", lambda fault: faults.append(fault.error.stack))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield context.new_page()
    assert not faults, faults


def visit(page, service, place=""):
    """Open a screen of the dashboard, and wait until it has read all that it shows."""
    page.goto("about:blank")
    page.goto(f"{service.url}/ui/#/{place}")
    expect_live(page)


def expect_live(page):
    expect(page.locator("#link")).to_have_text("Live")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def press(scope, name):
    button(scope, name).click()


def begin(page, action):
    """The dialog that a button opens."""
    press(page, action)
    return page.get_by_role("dialog")


def confirm(dialog, verb):
    press(dialog, verb)
    expect(dialog).to_have_count(0)


def add_step(dialog, title, **arguments):
    dialog.locator(".adder select").select_option(label=title)
    press(dialog, "Add")
    for name, text in arguments.items():
        dialog.locator(".chosen li").last.get_by_label(name, exact=True).fill(text)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def names(page):
    """The links of the fleet's rows."""
    return page.locator(".rows a")


def check_accessibility(page):
    """axe-core must find nothing serious or critical, in light and in dark."""
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        # Only the colours differ, so the other rules run once.
        rules = {"runOnly": ["color-contrast"]} if scheme == "dark" else {}
        found = Axe().run(page, options={"resultTypes": ["violations"], **rules}).response["violations"]
        serious = [rule for rule in found if rule["impact"] in ("serious", "critical")]
        assert not [
            (scheme, rule["id"], node["html"], node["failureSummary"]) for rule in serious for node in rule["nodes"]
        ]
