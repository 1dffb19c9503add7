"""A dialog says what will happen, acts only on what it showed, and sends nothing by accident or twice."""

import pytest
from playwright.sync_api import expect

from tests.browser import add_step, begin, button, check_accessibility, confirm, press, region, visit
from tests.service import eventually
from tests.steps import agent_steps, step

HOLD = step("hold")


def runs(node, flow):
    return node.api.get(f"{node.path}/runs", flow=flow)["runs"]


def show(page, site, node):
    visit(page, site.service, f"nodes/{node.uuid}")


def service_failed(site):
    node = site.api.create_node().make_active()
    node.go("service", "service hold", service_steps=[HOLD])
    node.go("abort", "service failed")
    return node


@pytest.fixture(scope="module")
def deployed(site):
    """A simulated server with an instance. A test leaves it active."""
    server, node = site.enrol(fields={"name": "live-database", "raid_interface": "agent"}, conditions=set())
    return server, node.make_active()


# A second operator acts while the dialog is open


def test_the_way_back_from_a_failed_service_does_not_abort_somebody_elses_rebuild(page, site):
    node = service_failed(site)
    show(page, site, node)
    expect(button(page, "Abort")).to_have_count(0)
    dialog = begin(page, "Return to instance")
    expect(dialog).to_contain_text("may be in use")
    node.go("unservice", "active")
    node.go("rebuild", "deploy hold", deploy_steps=[step("hold", priority=150)])
    press(dialog, "Return to instance")
    expect(dialog.get_by_role("row", name="provision_state service failed deploy hold")).to_be_visible()
    expect(button(dialog, "Return to instance")).to_be_disabled()
    assert node["provision_state"] == "deploy hold"


def test_service_and_unhold_ask_again_about_a_hold_that_they_did_not_show(page, site):
    node = site.api.create_node().make_active()
    show(page, site, node)
    dialog = begin(page, "Service")
    add_step(dialog, "power.power_on")
    press(dialog, "Review")
    expect(button(dialog, "Run steps")).to_be_enabled()
    node.go("service", "service hold", service_steps=[HOLD, step("pause", seconds=0), HOLD, step("reboot", "power")])
    press(dialog, "Run steps")
    expect(dialog).to_contain_text("nothing was done")
    expect(dialog).to_contain_text("replace those still to come: deploy.pause, deploy.hold, power.reboot")
    press(dialog, "Cancel")

    dialog = begin(page, "Unhold")
    expect(dialog.locator(".plan b")).to_have_text(["deploy.pause", "deploy.hold", "power.reboot"])
    node.send("unhold")
    eventually(lambda: runs(node, "service")[0]["steps"][2]["status"] == "waiting")
    press(dialog, "Unhold")
    expect(dialog.locator(".plan b")).to_have_text(["power.reboot"])
    assert node["provision_state"] == "service hold"
    confirm(dialog, "Unhold")
    node.reaches("active")
    assert [each["step"] for each in runs(node, "service")[0]["steps"]] == ["hold", "pause", "hold", "reboot"]


def test_maintenance_and_power_ask_again_and_then_act(page, site):
    node = site.api.create_node().make_available()
    show(page, site, node)
    dialog = begin(page, "Power")
    dialog.get_by_label("Power off").check()
    expect(button(dialog, "Change power")).to_be_enabled()
    expect(dialog).not_to_contain_text("may be in use")
    node.go("active", "active")
    press(dialog, "Change power")
    expect(dialog).to_contain_text("may be in use")
    assert (node["power_state"], runs(node, "power")) == ("power on", [])
    confirm(dialog, "Change power")
    node.until(lambda found: found["power_state"] == "power off" and not found["target_power_state"])

    dialog = begin(page, "Maintenance")
    dialog.get_by_label("Reason").fill("mine")
    expect(button(dialog, "Start maintenance")).to_be_enabled()
    site.api.put(f"{node.path}/maintenance", {"reason": "their disk swap"})
    press(dialog, "Start maintenance")
    expect(dialog.get_by_role("row", name="maintenance_reason none their disk swap")).to_be_visible()
    assert node["maintenance_reason"] == "their disk swap"
    check_accessibility(page)
    confirm(dialog, "Start maintenance")
    confirm(begin(page, "End maintenance"), "End maintenance")
    expect(region(page, "Timeline").get_by_text("aintenance")).to_contain_text(["ended", "mine", "their disk swap"])


# What will happen


def test_deleting_raid_on_a_deployed_server_takes_its_typed_name(page, site, deployed):
    server, node = deployed
    node.patch(protected=True)
    show(page, site, node)
    dialog, mark = begin(page, "Service"), len(server.events)
    add_step(dialog, "raid.delete_configuration")
    press(dialog, "Review")
    expect(dialog.get_by_role("alert")).to_contain_text("protected")
    expect(button(dialog, "Run steps")).to_be_disabled()
    press(dialog, "Cancel")

    node.patch(protected=False)
    dialog = begin(page, "Service")
    press(dialog, "Review")
    for words in ("destroys data on the disks", "stops the instance", "may be in use"):
        expect(dialog).to_contain_text(words)
    typed = dialog.get_by_label("To confirm")
    typed.fill("live")
    expect(button(dialog, "Run steps")).to_be_disabled()
    typed.fill("live-database")
    typed.press("Enter")
    check_accessibility(page)
    assert server.events[mark:] == []
    confirm(dialog, "Run steps")
    node.reaches("active")
    assert agent_steps(server, mark) == ["delete_configuration"]


def test_the_warnings_follow_the_steps_and_their_arguments(page, site, deployed):
    show(page, site, deployed[1])
    dialog = begin(page, "Service")
    add_step(dialog, "deploy.wait", seconds="5")
    press(dialog, "Review")
    expect(button(dialog, "Run steps")).to_be_enabled()
    expect(dialog).not_to_contain_text("stops the instance")
    for name, text in {"seconds": "", "file": "/ready", "timeout": "60"}.items():
        dialog.get_by_label(name, exact=True).fill(text)
    # What was reviewed is no longer what would be sent.
    expect(button(dialog, "Run steps")).to_have_count(0)
    press(dialog, "Review")
    expect(dialog).to_contain_text("This stops the instance")
    expect(dialog).not_to_contain_text("destroys data")
    add_step(dialog, "deploy.write_image")
    press(dialog, "Review")
    expect(dialog.get_by_label("To confirm")).to_be_visible()


def test_running_work_and_an_instance_are_named_in_any_state(page, site):
    rescued = site.api.create_node().make_active()
    rescued.go("rescue", "rescue", rescue_password="let-me-in")
    rescued.patch(protected=True, protected_reason="the payroll")
    show(page, site, rescued)
    dialog = begin(page, "Power")
    dialog.get_by_label("Reset").check()
    expect(dialog.locator(".warning")).to_contain_text(["stops the instance", "may be in use", "the payroll"])

    deploying = site.api.create_node().make_available()
    deploying.go("active", "wait call-back", deploy_steps=[step("pause", priority=150, seconds=600)])
    show(page, site, deploying)
    expect(region(page, "Explanation").locator("dl")).to_contain_text("Goes onin")
    expect(region(page, "Explanation")).not_to_contain_text("Times out")
    expect(begin(page, "Maintenance")).to_contain_text("in the step deploy.pause. Maintenance does not stop it")
    deploying.go("abort", "deploy failed")


# Nothing by accident, or twice


def test_enter_sends_nothing_and_typed_steps_outlive_escape_and_back(page, site):
    node = site.api.create_node().make_active()
    visit(page, site.service, "conductors")
    page.goto(f"{site.service.url}/ui/#/nodes/{node.uuid}")
    dialog = begin(page, "Service")
    add_step(dialog, "deploy.pause", seconds="0")
    press(dialog, "Review")
    expect(button(dialog, "Run steps")).to_be_enabled()
    page.keyboard.press("Enter")
    dialog.get_by_label("seconds").press("Enter")
    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)
    add_step(begin(page, "Service"), "power.power_on")
    page.go_back()
    expect(dialog).to_have_count(0)
    page.go_forward()
    expect(begin(page, "Service").locator(".chosen b")).to_have_text(["deploy.pause", "power.power_on"])
    expect(dialog.get_by_label("seconds")).to_have_value("0")
    assert runs(node, "service") == []
    press(dialog, "Review")
    confirm(dialog, "Run steps")
    node.reaches("active")
    assert len(runs(node, "service")) == 1
    expect(begin(page, "Service").locator(".adder")).to_be_visible()
    expect(dialog.locator(".chosen li")).to_have_count(0)


def test_a_request_that_has_gone_cannot_be_cancelled_and_a_lost_reply_offers_no_retry(page, site):
    node = site.api.create_node().make_active()
    show(page, site, node)
    held = []
    page.route("**/states/power", lambda route: held.append(route))
    dialog = begin(page, "Power")
    dialog.get_by_label("Reset").check()
    button(dialog, "Change power").dblclick()
    expect(button(dialog, "Cancel")).to_be_disabled()
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(dialog).to_be_visible()

    eventually(lambda: page.evaluate("true") and held)
    [route] = held
    assert route.fetch().status == 202
    node.until(lambda found: not found["target_power_state"] and not found["reservation"])
    # As a proxy, or the browser itself, may send it again.
    assert route.fetch().status == 412
    route.abort()
    expect(dialog.get_by_role("alert")).to_contain_text("not known whether this was done")
    expect(dialog.get_by_role("button")).to_have_text(["Close"])
    press(dialog, "Close")
    begin(page, "Power").get_by_label("Reset").check()
    expect(dialog).to_contain_text('"rebooting" has been accepted already')
    assert len(runs(node, "power")) == 1


def test_a_request_that_hangs_times_out(page, site):
    node = site.api.create_node()
    page.clock.install()
    show(page, site, node)
    held = []
    page.route("**/maintenance", lambda route: held.append(route))
    dialog = begin(page, "Maintenance")
    press(dialog, "Start maintenance")
    eventually(lambda: page.evaluate("true") and held)
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/maintenance")):
        page.clock.fast_forward("02:00")
    expect(dialog.get_by_role("alert")).to_contain_text("not known whether this was done")
    # The browser has given it up, so it does not go out when the way is free.
    held[0].continue_()
    show(page, site, node)
    assert not node["maintenance"]


# What is true


def test_a_power_loss_during_a_step_and_the_way_back(page, site, deployed):
    server, node = deployed
    mark, gate = len(server.events), server.gate("burnin_cpu")
    node.send("service", service_steps=[step("burnin_cpu"), step("burnin_memory")])
    eventually(lambda: agent_steps(server, mark) == ["burnin_cpu"])
    server.power_off()
    gate.set()
    show(page, site, node)
    explanation, steps = region(page, "Explanation"), region(page, "Runs").locator("details[open] li")
    expect(explanation).to_contain_text("may have lost its power")
    expect(steps).to_contain_text(["burnin_cpu in progress", "burnin_memory to come"])

    dialog = begin(page, "Abort")
    expect(dialog).to_contain_text("will not run: deploy.burnin_memory")
    expect(dialog).to_contain_text("The instance is down")
    confirm(dialog, "Abort")
    failure = node.reaches("service failed")["last_error"]
    expect(steps).to_contain_text(["burnin_cpu aborted", "burnin_memory never ran"])
    expect(explanation).to_contain_text("Its instance is down")

    assert node.power("power off")["last_error"] is None
    expect(page.locator(".title .dot")).to_have_text("off")
    expect(explanation.locator("dl")).to_contain_text(failure)
    check_accessibility(page)
    confirm(begin(page, "Return to instance"), "Return to instance")
    expect(page.locator(".title .badge")).to_have_text("active")
    expect(explanation).not_to_contain_text("down")
    eventually(lambda: server.running == "disk")


def test_facts_have_an_age_and_an_unknown_link_is_not_down(page, site):
    nics = [
        {"name": f"eth{index}", "mac_address": None, "has_carrier": up} for index, up in enumerate((True, False, None))
    ]
    server, node = site.enrol()
    server.options.inventory = {
        "interfaces": [nics[0] | {"mac_address": server.mac, "ipv4_address": server.address}, *nics[1:]]
    }
    node.go("manage", "manageable")
    node.go("inspect", "manageable")
    show(page, site, node)
    expect(region(page, "Inventory").locator('[data-heading="Link"]')).to_have_text(["up", "down", "unknown"])
    expect(region(page, "Ports")).to_contain_text(server.mac)
    age = region(page, "Facts").get_by_role("row", name="Make").locator("time")
    before = age.get_attribute("datetime")
    confirm(begin(page, "Read from the BMC now"), "Read")
    expect(age).not_to_have_attribute("datetime", before)
