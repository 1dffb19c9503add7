import dataclasses

import pytest

from ironic_lite.simulator import Step
from tests.service import eventually
from tests.site import holds_image
from tests.steps import agent_steps, step, steps_done

FLASH = Step("flash", ["service"], abortable=False, argsinfo={"version": {"required": True}})


def deployed(site, **options):
    """An active node, and how many events its server has had."""
    server, node = site.enrol(**options)
    node.make_active()
    eventually(lambda: server.running == "disk")
    return server, node, len(server.events)


def is_working(server):
    return eventually(lambda: server.running == "disk") and holds_image(server.disk)


def test_an_agent_step_boots_the_ramdisk_and_then_the_disk_again(site):
    server, node, mark = deployed(site)
    gate = server.gate("burnin_cpu")
    node.send("service", service_steps=[step("burnin_cpu"), step("burnin_memory")])
    busy = node.until(lambda found: found["service_step"] and found["provision_state"] == "service wait")
    assert (busy["service_step"]["step"], busy["target_provision_state"]) == ("burnin_cpu", "active")
    assert busy["driver_internal_info"]["service_step_index"] == 0
    assert [entry["step"] for entry in busy["driver_internal_info"]["service_steps"]] == ["burnin_cpu", "burnin_memory"]
    gate.set()
    done = node.reaches("active")
    assert (done["service_step"], done["instance_info"]) == ({}, site.image)
    assert "service_steps" not in done["driver_internal_info"]
    assert agent_steps(server, mark) == ["burnin_cpu", "burnin_memory"]
    assert is_working(server)


def test_the_workload_is_asked_to_shut_down_before_the_ramdisk_boots(site):
    server, node, mark = deployed(site, ignores_soft_off=True)
    node.send("service", service_steps=[step("burnin_cpu")])
    node.until(lambda found: not found["reservation"])
    assert (server.running, server.events[mark:]) == ("disk", ["soft off"])
    server.power_off()
    node.reaches("active")
    assert is_working(server)


def test_out_of_band_steps_touch_neither_power_nor_disk(site):
    fields = {"driver": "fake-hardware", "deploy_interface": "direct", "boot_interface": "ipxe"}
    server, node, mark = deployed(
        site, fields=fields | {"power_interface": "ipminative", "management_interface": "ipminative"}
    )
    settings = [{"name": "AdminPassword", "value": "new-bios-secret"}]
    steps = [step("log_passthrough", "vendor"), step("apply_configuration", "bios", settings=settings), step("hold")]
    assert "new-bios-secret" not in str(node.go("service", "service hold", service_steps=steps, disable_ramdisk=True))
    node.go("unhold", "active")
    assert server.events[mark:] == []
    assert steps_done(node)[-3:] == ["log_passthrough", "apply_configuration", "hold"]
    assert "new-bios-secret" not in site.service.log


def test_the_server_is_left_as_it_was_found_or_as_a_power_step_says(site):
    server, node, _ = deployed(site)
    assert node.go("service", "active", service_steps=[step("power_off", "power")])["power_state"] == "power off"
    assert node.go("service", "active", service_steps=[step("burnin_cpu")])["power_state"] == "power off"
    assert not server.power
    node.go("service", "active", service_steps=[step("burnin_cpu"), step("reboot", "power")])
    assert is_working(server)


def test_the_service_ramdisk_is_preferred(site):
    server, node, _ = deployed(site)
    own = {f"service_{part}": site.origin.add(f"service-{part}", part.encode()) for part in ("kernel", "ramdisk")}
    node.patch(driver_info=server.driver_info | own)
    node.go("service", "active", service_steps=[step("burnin_cpu")])
    assert site.origin.downloads("service-ramdisk")


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"service_steps": [step("no_such_step", "power")]}, "power.no_such_step"),
        ({"service_steps": [step("apply_configuration", "bios", settings=[])]}, "bios.apply_configuration"),
        ({"service_steps": [step("pause", seconds="abc")]}, "seconds"),
        ({"service_steps": [step("pause")]}, "seconds"),
        ({"service_steps": [step("hold", until="noon")]}, "until"),
        ({"service_steps": [step("wait", file="/run/x")]}, "timeout"),
        ({"service_steps": [step("wait", command="rm -rf /", timeout=1)]}, "command"),
        ({"service_steps": [step("burnin_cpu")], "disable_ramdisk": True}, "disable_ramdisk"),
        ({"service_steps": [5]}, "service_steps[0]"),
        ({"service_steps": []}, "service_steps"),
        ({}, "service_steps"),
    ],
)
def test_a_list_that_is_known_to_be_wrong_is_refused(untouched, body, named):
    server, node, mark = untouched
    assert named in node.refuses(400, "service", **body)
    assert (node["provision_state"], server.events[mark:]) == ("active", [])


@pytest.fixture(scope="module")
def untouched(site):
    return deployed(site, extra_steps=[FLASH])


def test_servicing_needs_its_api_version(site, untouched):
    body = {"target": "service", "service_steps": [step("hold")]}
    site.api.at("1.86").refused(406, "PUT", f"{untouched[1].path}/states/provision", body)


def test_the_steps_of_a_node_are_listed(site, untouched):
    path = f"{untouched[1].path}/steps"
    listed = {entry["step"]: entry for entry in site.api.get(path, flow="service")["steps"]}
    assert listed["pause"]["args"]["required"] == ["seconds"]
    assert (listed["flash"]["in_band"], listed["flash"]["argsinfo"]) == (True, FLASH.argsinfo)
    assert "erase_devices" not in listed
    assert "erase_devices" in [entry["step"] for entry in site.api.get(path, flow="clean")["steps"]]
    site.api.refused(400, "GET", f"{path}?flow=rescue")


@pytest.mark.parametrize(
    ("wrong", "named"),
    [(step("no_such_step"), "no_such_step"), (step("flash"), "version"), (step("flash", version=1, speed=2), "speed")],
)
def test_what_only_the_agent_can_judge_fails_before_the_first_step(site, wrong, named):
    server, node, mark = deployed(site, extra_steps=[FLASH])
    assert named in node.go("service", "service failed", service_steps=[step("burnin_cpu"), wrong])["last_error"]
    assert agent_steps(server, mark) == []


def failed(site):
    server, node, _ = deployed(site, failing_steps={"burnin_cpu"})
    found = node.go("service", "service failed", service_steps=[step("burnin_cpu")])
    assert "simulated failure" in found["last_error"]
    assert not found["maintenance"]
    return server, node


@pytest.mark.parametrize("verb", ["abort", "unservice"])
def test_a_failed_service_returns_to_a_working_instance(site, verb):
    server, node = failed(site)
    assert node.go(verb, "active")["last_error"] is None
    assert is_working(server)


def test_unservice_powers_on_what_a_failed_list_left_off(site):
    server, node, _ = deployed(site)
    steps = [step("power_off", "power"), step("wait", power_state="power on", timeout=0)]
    node.go("service", "service failed", service_steps=steps)
    node.go("unservice", "active")
    assert is_working(server)


def test_a_failed_service_can_be_tried_again_on_the_running_agent(site):
    server, node = failed(site)
    boots = server.events.count("boot agent")
    node.go("service", "active", service_steps=[step("burnin_memory")])
    assert server.events.count("boot agent") == boots
    assert is_working(server)


def test_a_failed_service_can_be_rescued_or_undeployed(site):
    server, node = failed(site)
    node.go("rescue", "rescue", rescue_password="let-me-in")
    node.go("unrescue", "active")
    assert is_working(server)
    assert failed(site)[1].go("deleted", "available")["service_step"] == {}


def test_abort_lets_a_step_that_must_not_be_cut_short_end(site):
    server, node, _ = deployed(site, extra_steps=[FLASH])
    gate = server.gate("flash")
    node.send("service", service_steps=[step("flash", version=2)])
    node.until(lambda found: found["service_step"] and found["provision_state"] == "service wait")
    node.go("abort", "service wait")
    gate.set()
    assert "aborted" in node.reaches("service failed")["last_error"]
    assert "finished service flash" in server.events
    node.go("abort", "active")
    assert is_working(server)


def test_a_step_is_not_repeated_after_the_ramdisk_restarts(site):
    # The guard allows a reboot only during a step that may be cut short.
    server, node, mark = deployed(site, extra_steps=[dataclasses.replace(FLASH, abortable=True)])
    server.gate("flash")
    node.send("service", service_steps=[step("flash", version=2)])
    node.until(lambda found: found["service_step"] and found["provision_state"] == "service wait")
    node.power("rebooting")
    assert "not safe to repeat" in node.reaches("service failed")["last_error"]
    assert agent_steps(server, mark) == ["flash"]
