"""The dashboard in a real browser, against the real service."""

import sqlite3
from contextlib import closing

import bcrypt
import pytest
import requests
from playwright.sync_api import expect

from ironic_lite import states
from ironic_lite.simulator import Step
from tests.api.test_notification_feed import guarded  # noqa: F401
from tests.browser import chromium, tab
from tests.service import Service, eventually
from tests.steps import agent_steps, step

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with tab(browser) as opened:
        yield opened


def visit(page, service, place=""):
    page.goto(f"{service.url}/ui/#/{place}")
    expect(page.locator("#link")).to_have_text("Live")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def begin(page, action, node):
    press(page, action)
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("heading")).to_contain_text(node["name"])
    return dialog


def region(page, name):
    return page.get_by_role("region", name=name)


def names(page):
    return page.locator(".rows a")


def test_the_files_are_served_under_a_strict_policy_and_not_to_booting_machines(site):
    page = requests.get(f"{site.service.url}/ui")
    assert (page.status_code, page.url) == (200, f"{site.service.url}/ui/")
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(page.headers["Content-Security-Policy"].split("; "))
    assert requests.get(f"{site.service.url}/ui/..%2Fapp.py").status_code == 404
    for path in ("/ui", "/ui/", "/v1/ui/", "/ui/main.js"):
        assert requests.get(site.service.provisioning_url + path, allow_redirects=False).status_code == 404


def test_the_fleet_is_searched_filtered_live_and_walked_by_keyboard(page, site):
    nodes = [site.api.create_node(name=f"walk-{number}") for number in range(1, 61)]
    site.api.create_node(name="not-searched-for")
    visit(page, site.service)
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("WALK-")
    expect(page.get_by_role("table")).to_have_attribute("aria-rowcount", "61")
    assert names(page).count() < 45
    nodes[0].make_available()
    site.api.delete(nodes[1].path)
    expect(page.get_by_role("table")).to_have_attribute("aria-rowcount", "60")
    press(page, "Available 1")
    expect(names(page)).to_have_text(["walk-1"])
    press(page, "enroll 58")
    page.get_by_role("searchbox").focus()
    for key in ("ArrowDown", "End", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("walk-59")


def test_a_node_is_shown_serviced_unheld_and_aborted(page, site):
    server, node = site.enrol(fields={"name": "shown"})
    node.go("manage", "manageable")
    node.go("inspect", "manageable")
    node.go("provide", "available")
    node.go("active", "active")
    visit(page, site.service, "nodes/shown")
    expect(region(page, "Inventory")).to_contain_text(server.serial)
    expect(region(page, "Ports")).to_contain_text(server.mac)
    expect(region(page, "Timeline")).to_contain_text("deploy.write_image is done")
    expect(page.locator(".title button")).to_have_text(["Service", "Power", "Maintenance"])

    dialog, mark = begin(page, "Service", node), len(server.events)
    for name in ("deploy.pause", "deploy.hold", "deploy.burnin_cpu"):
        dialog.get_by_role("combobox").select_option(label=name)
        press(dialog, "Add")
    expect(dialog).to_contain_text("boots the agent's ramdisk")
    dialog.get_by_label("seconds").fill("soon")
    press(dialog, "Run steps")
    expect(dialog.get_by_role("alert")).to_have_text(
        node.refuses(400, "service", service_steps=[step("pause", seconds="soon")])
    )
    dialog.get_by_label("seconds").fill("1")
    press(dialog, "Run steps")
    expect(region(page, "Explanation")).to_contain_text("waiting for an operator")
    expect(region(page, "Steps").locator("[aria-current]")).to_have_text("deploy.hold")
    expect(region(page, "Steps").locator(".to-come")).to_contain_text("deploy.burnin_cpu")

    press(begin(page, "Unhold", node), "Unhold")
    expect(page.locator(".title .badge")).to_have_text("active")
    assert agent_steps(server, mark) == ["burnin_cpu"]

    node.go("service", "service hold", service_steps=[step("hold")])
    press(begin(page, "Abort", node), "Abort")
    expect(page.locator(".title .badge")).to_have_text("service failed")
    expect(region(page, "Explanation")).to_contain_text(node["last_error"])


def test_power_and_maintenance_change_only_when_confirmed(page, site):
    server, node = site.enrol(fields={"name": "switched"})
    node.go("manage", "manageable")
    visit(page, site.service, "nodes/switched")
    press(begin(page, "Maintenance", node), "Cancel")
    press(begin(page, "Power", node), "Change power")
    expect(page.locator(".title .dot")).to_have_text("on")
    assert server.power and not node["maintenance"]
    dialog = begin(page, "Power", node)
    dialog.get_by_label("Power off").check()
    press(dialog, "Change power")
    eventually(lambda: not server.power)
    begin(page, "Maintenance", node).get_by_label("Reason").fill("a new fan")
    page.keyboard.press("Enter")
    expect(region(page, "Explanation")).to_contain_text("a new fan")
    press(begin(page, "End maintenance", node), "End maintenance")
    node.until(lambda found: not found["maintenance"])


def test_the_verbs_on_offer_are_those_of_the_state_machine(page, site):
    visit(page, site.service)
    verbs, known = ["service", "unhold", "abort"], list(states.MACHINE.states)
    offered = page.evaluate(
        """async ([known, verbs]) => {
            const { allows, groupOf } = await import("./states.js");
            return known.map((state) => [verbs.filter((verb) => allows[verb](state)), groupOf(state) === "busy"]);
        }""",
        [known, verbs],
    )
    assert offered == [
        [[verb for verb in verbs if verb in states.verbs_from(state)], state in states.BUSY - states.HELD]
        for state in known
    ]


def test_conductors_and_the_progress_of_a_download(page, site):
    visit(page, site.service, "conductors")
    expect(page.get_by_role("row", name="test alive")).to_contain_text("ipmi")
    page.get_by_role("link", name="Image cache").click()
    image = site.publish("watched.raw", b"watched" * 100_000)
    wanted = {"id": image["image_source"], "checksum": image["image_checksum"]}
    site.origin.flowing.clear()
    try:
        site.api.post("/os-aggregates/all/images", {"cache": [wanted]})
        expect(region(page, wanted["id"])).to_contain_text("downloading")
    finally:
        site.origin.flowing.set()
    expect(region(page, wanted["id"])).to_contain_text("Cached on 1 of 1 host")


def test_markup_stays_text(page, site):
    node = site.api.create_node(description=MARKUP, resource_class=MARKUP).make_active()
    node.patch(instance_name=MARKUP)
    _, broken = site.enrol(extra_steps=[Step(MARKUP, priority=200)], failing_steps={MARKUP})
    broken.go("manage", "manageable")
    assert MARKUP in broken.go("provide", "clean failed")["last_error"]
    aggregate = site.api.post("/os-aggregates", {"aggregate": {"name": "<img src=x>"}})["aggregate"]
    for place, text in {
        "?q=onerror": MARKUP,
        f"nodes/{node.uuid}": MARKUP,
        f"nodes/{broken.uuid}": broken["last_error"],
        "nodes/<img src=x>": "<img src=x>",
        "cache": "<img src=x>",
    }.items():
        visit(page, site.service, "conductors")
        expect(page.get_by_role("heading", level=1)).to_have_text("Conductors")
        visit(page, site.service, place)
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img, main b:text('bold')").count() == 0
    site.api.delete(f"/os-aggregates/{aggregate['id']}")


def test_another_site_can_neither_act_nor_frame(browser, site):
    node = site.api.create_node()
    url = site.origin.add("other.html", b"<body>", headers={"Content-Type": "text/html"})
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(url)
        with page.expect_response(f"{site.service.url}/v1/chassis") as sent:
            page.evaluate(
                """(api) => {
                    const form = Object.assign(document.createElement("form"), { method: "post", action: api });
                    document.body.appendChild(form).submit();
                }""",
                f"{site.service.url}/v1/chassis",
            )
        assert sent.value.status == 403
        page = context.new_page()
        page.goto(url)
        attempt = "(url) => fetch(url, { method: 'PUT', body: '{}' }).then(() => 'sent', () => 'refused')"
        assert page.evaluate(attempt, f"{site.service.url}/v1{node.path}/maintenance") == "refused"
        assert not node["maintenance"]
        with page.expect_console_message(lambda line: "frame-ancestors" in line.text):
            page.set_content(f'<iframe src="{site.service.url}/ui/"></iframe>')


def test_basic_authentication_and_a_gap_in_the_feed(page, tmp_path):
    users = tmp_path / "users"
    users.write_text(f"ada:{bcrypt.hashpw('pässword'.encode(), bcrypt.gensalt(4)).decode()}\n")
    with Service(tmp_path, DEFAULT={"auth_strategy": "http_basic", "http_basic_auth_user_file": users}) as service:
        service.api.session.auth = ("ada", "pässword".encode())
        service.api.create_node(name="before")
        page.goto(f"{service.url}/ui/")
        for password, outcome in (("password", "is wrong"), ("pässword", "before")):
            page.get_by_label("User name").fill("ada")
            page.get_by_label("Password").fill(password)
            press(page, "Sign in")
            expect(page.locator("main")).to_contain_text(outcome)

        page.route("**/v1/notifications*", lambda route: route.abort())
        service.kill()
        expect(page.locator("#outage")).to_contain_text("out of date")
        service.start()
        service.api.create_node(name="missed")
        service.api.create_node(name="seen")
        newest = service.api.get("/notifications")["notifications"][-1]["sequence"]
        # As retention would, but at once. On SQLite a row's id is its sequence number.
        with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database, database:
            database.execute("DELETE FROM outbox WHERE id < ?", [newest])
        with page.expect_response(lambda response: response.status == 410):
            page.unroute("**/v1/notifications*")
        expect(names(page)).to_have_text(["before", "missed", "seen"])
        expect(page.locator("#outage")).to_be_hidden()

        press(page, "Sign out")
        expect(page.get_by_label("Password")).to_be_visible()


def test_a_pasted_token_gets_what_policy_allows(page, guarded):  # noqa: F811
    guarded.api.session.headers["X-Auth-Token"] = "admin@system"
    guarded.api.create_node(name="others")
    node = guarded.api.create_node(name="leased", lessee="blue")
    page.goto(f"{guarded.url}/ui/")
    page.get_by_label("Keystone token").fill(" reader@blue ")
    press(page, "Sign in")
    expect(names(page)).to_have_text(["leased"])
    names(page).click()
    expect(region(page, "Timeline")).to_contain_text("baremetal:node:history:get")
    dialog = begin(page, "Maintenance", node)
    press(dialog, "Start maintenance")
    expect(dialog.get_by_role("alert")).to_contain_text("baremetal:node:set_maintenance")
