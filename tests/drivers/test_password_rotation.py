"""management.rotate_password, judged by what the BMC takes afterwards."""

import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from ironic_lite.simulator.redfish.mishaps import Mishap
from tests.openipmi import OpenIpmi
from tests.programs import require
from tests.service import eventually
from tests.site import Site
from tests.steps import hardware_events, step

ROTATE = [step("rotate_password", "management")]
OLD = "Old-password-1"
AT_ONCE = 6


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    command = ("python", "-m", "tests.interrupting", "serve")
    options = {"conductor": {"sync_power_state_interval": 0, "bmc_retry_timeout": 5}, "facts": {"refresh_interval": 0}}
    with Site(tmp_path_factory.mktemp("rotation"), command=command, **options) as site:
        yield site
    assert "Traceback" not in site.service.log
    for server in site.fleet.servers:
        assert server.options.password not in site.service.log


def adopt(node):
    node.go("manage", "manageable")
    node.go("adopt", "active")
    return node


def deployed(site, protocol, **options):
    server, node = site.enrol(bmc=protocol, password=OLD, fields={"driver": protocol}, **options)
    server.power_on()
    return server, adopt(node)


def sibling(site, server, **changes):
    return site.api.create_node(server.driver, driver_info=server.driver_info | changes, instance_info=site.image)


def assert_logs_in(node, server):
    server.bmc.drop_sessions(silently=False)
    node.api.get(f"{node.path}/management/boot_device")


def assert_rotated(node, server):
    assert server.options.password != OLD
    assert [key for key in node["driver_info"] if "pending" in key] == []
    assert_logs_in(node, server)


@pytest.mark.parametrize("protocol", ["ipmi", "redfish"])
@pytest.mark.parametrize("flow", ["service", "clean"])
def test_the_password_changes_and_the_power_does_not(site, protocol, flow):
    server, node = site.enrol(bmc=protocol, password=OLD, fields={"driver": protocol})
    server.power_on()
    node.go("manage", "manageable")
    if flow == "service":
        node.go("adopt", "active")
    mark = len(server.events)
    node.go(flow, node["provision_state"], **{f"{flow}_steps": ROTATE})
    assert_rotated(node, server)
    assert server.power
    assert hardware_events(server, mark) == []
    shown = [node.show(), node.history(), site.api.get(f"{node.path}/runs")]
    assert server.options.password not in str(shown)


@pytest.mark.parametrize(("lengths", "expected"), [((8, 12), 12), ((18, 20), 18), ((0, 127), 16)])
def test_it_fits_the_rules_of_the_bmc(site, lengths, expected):
    server, node = deployed(site, "redfish", password_lengths=lengths)
    node.go("service", "active", service_steps=ROTATE)
    assert len(server.options.password) == expected


@pytest.mark.parametrize("protocol", ["ipmi", "redfish"])
def test_a_refusal_leaves_the_old_password(site, protocol):
    server, node = deployed(site, protocol, refuses_new_passwords=True)
    node.go("service", "service failed", service_steps=ROTATE)
    assert [key for key in node["driver_info"] if "pending" in key] == []
    assert server.options.password == OLD
    assert_logs_in(node, server)


@pytest.mark.parametrize("mishap", Mishap)
def test_a_change_that_fails_or_loses_its_answer_is_settled(site, mishap):
    server, node = deployed(site, "redfish")
    server.bmc.mishaps.plan("PATCH", "/Accounts/2", mishap)
    node.go("service", "active", service_steps=ROTATE)
    assert server.bmc.mishaps.happened == [mishap]
    assert_rotated(node, server)


def test_both_passwords_are_kept_if_the_bmc_goes_away_after_the_change(site):
    server, node = deployed(site, "redfish")
    other = sibling(site, server)
    server.bmc.mishaps.plan("PATCH", "/Accounts/2", Mishap.ANSWER_LOST)
    server.bmc.mishaps.plan("POST", "/Sessions", *[Mishap.DROPPED] * 1000)
    node.go("service", "service failed", service_steps=ROTATE)
    changed = server.options.password
    assert changed != OLD
    server.bmc.mishaps = type(server.bmc.mishaps)(server)
    assert_logs_in(node, server)
    assert_logs_in(other, server)
    node.go("service", "active", service_steps=ROTATE)
    assert server.options.password == changed
    assert_rotated(other, server)


@pytest.mark.parametrize("protocol", ["ipmi", "redfish"])
def test_nodes_that_share_an_account_follow_even_when_all_rotate_at_once(site, protocol):
    server, first = deployed(site, protocol)
    rotating = [first, *(adopt(sibling(site, server)) for _ in range(3))]
    idle, stranger = sibling(site, server), sibling(site, server, **{f"{protocol}_password": "a-guess"})
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: node.go("service", "active", service_steps=ROTATE), rotating))
    for node in (*rotating, idle):
        assert_rotated(node, server)
    assert not site.api.request("GET", f"{stranger.path}/management/boot_device").ok


@pytest.mark.parametrize("interface", ["ipminative", "ipmitool"])
def test_it_works_on_openipmi(site, tmp_path, interface):
    require("ipmitool")
    with OpenIpmi(tmp_path) as bmc:
        interfaces = {"power_interface": interface, "management_interface": interface}
        node = site.api.create_node("ipmi", driver_info=bmc.driver_info, instance_info=site.image, **interfaces)
        ask = ["ipmitool", "-I", "lanplus", "-C3", "-H", "127.0.0.1", "-p", str(bmc.port), "-U", "admin", "-Psecret"]
        assert subprocess.run([*ask, "power", "status"], capture_output=True).returncode == 0
        adopt(node).go("service", "active", service_steps=ROTATE)
        assert subprocess.run([*ask, "power", "status"], capture_output=True).returncode != 0
        assert node.power("power on")["power_state"] == "power on"


def rotate_with(site, protocol, interrupt):
    """Whether the rotation was interrupted."""
    server, node = deployed(site, protocol)
    other = sibling(site, server)
    node.patch(extra={"interrupt": interrupt})
    mark = len(server.events)
    reply = site.api.request("PUT", f"{node.path}/states/provision", {"target": "service", "service_steps": ROTATE})
    assert reply.status_code == 202, reply.text
    eventually(lambda: all(run["result"] for run in site.api.get(f"{node.path}/runs")["runs"]), 120, node.history)
    assert node.reaches("active")["last_error"] is None, interrupt
    assert hardware_events(server, mark) == [], interrupt
    assert_rotated(node, server)
    assert_rotated(other, server)
    return f"Interrupted {reply.headers['X-OpenStack-Request-Id']}" in site.service.log


@pytest.mark.parametrize("protocol", ["ipmi", "redfish"])
@pytest.mark.parametrize("place", ["commit", "bmc_call"])
def test_no_interruption_locks_the_service_out(site, protocol, place):
    for first in itertools.count(1, AT_ONCE):
        choices = [{place: first + n, "when": when} for n in range(AT_ONCE) for when in ("before", "after")]
        with ThreadPoolExecutor(len(choices)) as pool:
            interrupted = list(pool.map(lambda choice: rotate_with(site, protocol, choice), choices))
        assert first > 1 or all(interrupted[:6])
        if not interrupted[-1]:
            break
