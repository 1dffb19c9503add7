"""A BMC that says "not now" for longer than its driver waits. The conductor waits it out, and holds nothing."""

import threading

import pytest

from ironic_lite.simulator import Quirk
from ironic_lite.simulator.redfish.mishaps import Mishap
from tests.cluster import REBOOT, adopted
from tests.drivers.test_redfish import enrol
from tests.service import eventually
from tests.site import Site, holds_image

# Longer than any driver tries by itself.
BUSY_SECONDS = 6


def waits_for_its_bmc(node):
    wait = node.api.get(f"{node.path}/runs")["runs"][-1]["waiting_for"]
    return wait and wait["kind"] == "bmc busy" and not node["reservation"]


def power_notifications(site, node):
    events = site.api.get("/notifications", node=node.uuid, limit=1000)["notifications"]
    return [event["event_type"].rpartition(".")[2] for event in events if "power_set" in event["event_type"]]


@pytest.mark.parametrize("as_step", [False, True])
def test_a_reboot_completes_though_the_power_on_is_refused_for_a_while(site, as_step):
    server, node = enrol(site, quirks=[Quirk.POWER_ON_CONFLICT], busy_seconds=600)
    server.power_on()
    adopted(node)
    if as_step:
        node.send("service", service_steps=[REBOOT])
    else:
        site.api.put(f"{node.path}/states/power", {"target": "rebooting"})
    eventually(lambda: waits_for_its_bmc(node))
    server.options.quirks = ()
    node.until(lambda found: not (found["target_power_state"] or found["target_provision_state"]))
    assert (node["power_state"], node["last_error"]) == ("power on", None)
    assert [event for event in server.events if event.startswith("power")] == ["power on", "power off", "power on"]
    assert power_notifications(site, node) == ["start", "end"]


def test_a_deployment_outlasts_an_outage(site):
    server, node = enrol(site, fields={"automated_clean": False})
    node.make_available()
    server.bmc.mishaps.start_outage(600, Mishap.SERVER_ERROR)
    node.send("active")
    eventually(lambda: waits_for_its_bmc(node))
    server.bmc.mishaps.start_outage(0)
    node.reaches("active")
    assert holds_image(server.disk)
    assert server.events.count("boot agent") == 1


def test_a_caller_who_waits_gets_the_answer_once_the_bmc_is_ready(site):
    server, node = enrol(site, quirks=[Quirk.BUSY_IN_POST], boot_delay=600)
    node.power("power on")
    threading.Timer(BUSY_SECONDS, server.power_off).start()
    site.api.put(f"{node.path}/management/boot_device", {"boot_device": "pxe"})
    assert server.boot_device == "pxe"


def test_an_ipmi_bmc_is_waited_for_too(site):
    server, node = site.enrol()
    node.go("manage", "manageable")
    server.bmc.silent = True
    site.api.put(f"{node.path}/states/power", {"target": "power on"})
    eventually(lambda: waits_for_its_bmc(node))
    server.bmc.silent = False
    assert node.until(lambda found: not found["target_power_state"])["last_error"] is None
    assert server.events.count("power on") == 1


def test_a_bmc_that_stays_busy_fails_the_work(tmp_path):
    with Site(tmp_path, conductor={"bmc_retry_timeout": 1}) as site:
        server, node = enrol(site)
        adopted(node)
        server.bmc.mishaps.start_outage(600, Mishap.UNAVAILABLE)
        assert "503" in node.power("power on")["last_error"]
        assert site.api.get(f"{node.path}/runs")["runs"][-1]["result"] == "failed"
        assert power_notifications(site, node) == ["start", "error"]
