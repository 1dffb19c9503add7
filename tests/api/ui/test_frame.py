"""The dashboard as a whole: its files, logins, staying current, and the screens about the service."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect

import ironic_lite
from ironic_lite.simulator import Step
from tests.api.test_serving import running
from tests.browser import begin, button, check_accessibility, confirm, expect_live, names, press, region, visit
from tests.glance import Glance
from tests.keystone import Keystone
from tests.logins import PASSWORD, Logins, by_token
from tests.programs import require
from tests.receiver import Receiver
from tests.service import Service, eventually, free_port

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
LONG_HOST = "conductor-01.frankfurt.dc2.example.com"


def test_the_scripts_agree_with_their_types(tmp_path):
    require("tsc")
    files = [path for path in (Path(ironic_lite.__file__).parent / "api/ui").iterdir() if path.suffix in (".js", ".ts")]
    strictness = ["--allowJs", "--checkJs", "--strict", "--noUnusedLocals", "--skipDefaultLibCheck"]
    options = ["--noEmit", "--target", "es2022", "--module", "es2022", "--typeRoots", tmp_path, *strictness]
    done = subprocess.run(["tsc", *options, *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_files_are_served_under_a_strict_policy_and_not_to_booting_machines(site):
    page = requests.get(f"{site.service.url}/ui")
    assert (page.status_code, page.url) == (200, f"{site.service.url}/ui/")
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(page.headers["Content-Security-Policy"].split("; "))
    assert requests.get(f"{site.service.url}/ui/..%2Fapp.py").status_code == 404
    for path in ("/ui", "/ui/", "/v1/ui/", "/ui/main.js"):
        assert requests.get(site.service.provisioning_url + path, allow_redirects=False).status_code == 404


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


def test_eight_visible_windows_stay_live_and_can_act(page, site):
    node = site.api.create_node(name="in-eight-windows")
    # Windows of one context share the browser's six connections.
    windows = [page, *(page.context.new_page() for _ in range(7))]
    for window in windows:
        visit(window, site.service, "nodes/in-eight-windows")
    assert not any(window.evaluate("document.hidden") for window in windows)
    begin(windows[-1], "Maintenance").get_by_label("Reason").fill("seen by all")
    confirm(windows[-1].get_by_role("dialog"), "Start maintenance")
    assert node["maintenance"]
    for window in windows:
        expect(region(window, "Explanation")).to_contain_text("seen by all")
        expect_live(window)


def test_a_screen_whose_reading_hangs_is_not_live(page, site):
    node = site.api.create_node()
    page.clock.install()
    visit(page, site.service, f"nodes/{node.uuid}")
    page.route("**/actions", lambda route: None)
    with page.expect_request("**/actions"):
        node.patch(description="not yet shown")
    page.clock.fast_forward("00:08")
    # The feed answers, and the screen is still behind.
    with page.expect_response("**/fleet/changes*"):
        pass
    expect(page.locator("#outage")).to_contain_text("What you see is from")
    expect(page.locator("#link")).to_have_text("Not live")
    page.unroute("**/actions")
    page.clock.fast_forward("00:30")
    expect(page.locator(".description")).to_have_text("not yet shown")
    expect_live(page)


# Logins, behind a proxy


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """A service with passwords and roles, which nginx serves below a path."""
    require("nginx")
    directory, port = tmp_path_factory.mktemp("proxied"), free_port()
    logins, url = Logins(directory), f"http://127.0.0.1:{port}/cloud/baremetal"
    logins.set("rëader", "reader")
    with Service(directory, DEFAULT=logins.options, api={"public_endpoint": url}) as service:
        service.api.session.auth = ("root", PASSWORD)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {directory};" for kind in kinds)
        (directory / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {directory}/pid; events {{}} http {{ access_log off; {temporary}"
            f"server {{ listen 127.0.0.1:{port}; location /cloud/baremetal/ {{ proxy_pass {service.url}/; }} }} }}"
        )
        with running(["nginx", "-e", "stderr", "-c", directory / "nginx.conf"], port, directory / "nginx.log"):
            yield SimpleNamespace(url=url, service=service, api=service.api)


def sign_in(page, user, password=PASSWORD):
    page.get_by_label("User name").fill(user)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def go_to(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()


def test_people_see_who_they_are_and_only_what_they_may_do(page, proxied):
    node = proxied.api.create_node(name="guarded")
    page.goto(f"{proxied.url}/ui#/nodes/guarded")
    sign_in(page, "rëader", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    check_accessibility(page)
    sign_in(page, "rëader")
    expect(page.get_by_role("heading", level=1)).to_have_text("guarded")
    expect(page.locator("#account a")).to_have_text("rëader reader")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    expect(page.get_by_role("link", name="Audit")).to_have_count(0)
    go_to(page, "Fleet")
    expect(page.locator(".tools button")).to_have_text(["Export CSV"])
    press(page, "Sign out")

    sign_in(page, "root")
    page.get_by_label("Select guarded").check()
    confirm(begin(page, "Maintenance"), "Start maintenance")
    assert node["maintenance"]
    go_to(page, "People")
    dialog = begin(page, "New token")
    dialog.get_by_label("Name").fill("for-ci")
    press(dialog, "Make the token")
    program = by_token(proxied.service, dialog.get_by_label("Token", exact=True).input_value())
    assert program.get("/whoami")["role"] == "reader"
    press(dialog, "Close")
    confirm(begin(page, "Delete for-ci"), "Delete the token")
    program.refused(401, "GET", "/whoami")

    with Receiver() as receiver:
        receiver.status = 500
        begin(page, "New webhook").get_by_label("URL").fill(receiver.url)
        press(dialog, "Make the webhook")
        assert dialog.get_by_label("Signing secret").input_value().startswith("whsec_")
        press(dialog, "Close")
        node.patch(description="an event")
        expect(region(page, "Webhooks")).to_contain_text("failing")
        check_accessibility(page)
        confirm(begin(page, f"Delete {receiver.url}"), "Delete the webhook")
    assert proxied.api.get("/webhooks")["webhooks"] == []

    go_to(page, "Audit")
    page.get_by_label("Node", exact=True).fill("guarded")
    press(page, "Apply")
    expect(page.locator("tbody summary")).to_contain_text(["PATCH", "/maintenance", "POST"])
    expect(page.get_by_role("row").filter(has_text="/maintenance")).to_contain_text("root")
    check_accessibility(page)


def test_in_an_outage_each_screen_keeps_its_data_and_says_its_age(page, proxied):
    service = proxied.service
    proxied.api.create_node(name="outage-before")
    other = page.context.new_page()
    for window in (page, other):
        window.goto(f"{proxied.url}/ui/#/?q=outage-")
    sign_in(page, "root")
    screens = {"Conductors": "1 of 1 conductor", "Image cache": "1 host: test", "Rollouts": "no rollouts"}
    expect(names(page)).to_have_text(["outage-before"])
    for section, text in screens.items():
        go_to(page, section)
        expect(page.locator("main")).to_contain_text(text)

    service.kill()
    try:
        for section, text in (screens | {"Fleet": "outage-before"}).items():
            go_to(page, section)
            expect(page.locator("#outage")).to_contain_text("What you see is from")
            expect(page.locator("#link")).to_have_text("Not live")
            expect(page.locator("main")).to_contain_text(text)
        sign_in(other, "root", "any password")
        expect(other.get_by_role("alert")).to_contain_text("could not be checked")
        expect(button(other, "Sign out")).to_have_count(0)
        page.route("**/fleet/changes*", lambda route: route.abort())
    finally:
        service.start()
    page.get_by_role("searchbox").fill("outage-")
    proxied.api.create_node(name="outage-missed")
    proxied.api.create_node(name="outage-seen")
    # As retention would, but at once.
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db", timeout=60)) as database, database:
        database.execute("DELETE FROM outbox WHERE id < (SELECT max(id) FROM outbox)")
    page.unroute("**/fleet/changes*")
    expect(names(page)).to_have_text(["outage-before", "outage-missed", "outage-seen"])
    expect_live(page)


def test_a_keystone_token_gets_what_policy_allows_until_it_ends(page, tmp_path):
    with Keystone(tmp_path / "keystone") as keystone:
        options = keystone.options()
        options["keystone_authtoken"]["token_cache_time"] = 1
        with Service(tmp_path, **options) as service:
            project = keystone.add("project", name="blue", domain_id="default")
            admin = keystone.login(service.url, "admin", "system")
            member = keystone.login(service.url, "member", project)
            admin.create_node(name="others")
            node = admin.create_node(name="leased", lessee=project).make_active()
            page.goto(f"{service.url}/ui/")
            for token in ("made-up", f" {member.session.headers['X-Auth-Token']} "):
                page.get_by_label("Keystone token").fill(token)
                press(page, "Sign in")
                expect(page.get_by_role("alert") if token == "made-up" else names(page)).to_have_count(1)
            expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
                ["Fleet", "Rollouts", "Baselines", "People"]
            )
            page.get_by_role("link", name="leased").click()
            expect(page.locator("main").get_by_role("button")).to_have_text(["Power"])
            expect(region(page, "Runs")).to_contain_text("baremetal:node:history:get")
            begin(page, "Power").get_by_label("Shut down").check()
            confirm(page.get_by_role("dialog"), "Change power")
            node.until(lambda found: found["power_state"] == "power off")

            keystone.call("DELETE", f"users/{member.get('/whoami')['user']}")
            expect(page.get_by_role("alert")).to_contain_text("Sign in again")


# The image cache


def test_the_cache_counts_against_all_hosts_and_fits_a_phone(phone, site, tmp_path):
    def cache(*images):
        service.api.post("/os-aggregates/here/images", {"cache": list(images)})

    def statuses():
        return [row["status"] for row in service.api.get("/os-aggregates/here/images")["images"]]

    # A second conductor, which is not asked for any image.
    with Service(tmp_path, DEFAULT={"host": LONG_HOST}):
        pass
    with Glance(tmp_path) as glance, Service(tmp_path, glance={"endpoint_override": glance.url}) as service:
        service.api.post("/os-aggregates", {"aggregate": {"name": "here"}})
        service.api.post("/os-aggregates/here/action", {"add_host": {"host": "test"}})
        from_glance = glance.add(b"from glance" * 1000)
        signed, bad, slow = (site.publish(f"cache-{name}", name.encode() * 9000) for name in ("signed", "bad", "slow"))
        cache(*({"id": f"{signed['image_source']}?key={key}", "checksum": signed["image_checksum"]} for key in "ab"))
        cache({"id": bad["image_source"], "checksum": "0" * 64})
        eventually(lambda: sorted(statuses()) == ["cached", "cached", "failed"])
        site.origin.flowing.clear()
        try:
            cache({"id": slow["image_source"], "checksum": slow["image_checksum"]})
            cache({"id": from_glance})
            visit(phone, service, "cache")
            expect(region(phone, from_glance)).to_contain_text("Cached on 1 of 2 hosts")
            expect(phone.get_by_role("region").first).to_contain_text("downloading")
        finally:
            site.origin.flowing.set()
        expect(region(phone, slow["image_source"])).to_contain_text("Cached on 1 of 2 hosts")
        expect(region(phone, from_glance).get_by_role("row", name=LONG_HOST)).to_contain_text("not asked for")
        expect(phone.get_by_role("region", name="cache-signed")).to_contain_text(["Cached on 1 of 2 hosts"] * 2)
        reason = region(phone, bad["image_source"]).locator(".bad")
        expect(reason).to_contain_text("mismatch")
        box = reason.bounding_box()
        assert box["x"] + box["width"] <= 390
        check_accessibility(phone)

        go_to(phone, "Conductors")
        assert phone.get_by_text(LONG_HOST).evaluate("(name) => name.getClientRects().length") <= 2
