"""A node's history, its explanation, and what time-outs say."""

import json
import re
import subprocess
from datetime import UTC, datetime

import pytest
import requests

from tests.service import BIN, Service, eventually
from tests.site import Site

ERASE = [{"interface": "deploy", "step": "erase_devices_metadata"}]
HOLD = [{"interface": "deploy", "step": "hold"}]


def explanation(node):
    return node.api.get(f"{node.path}/explanation")


def explain(service, *arguments):
    command = [BIN / "ironic-lite", "explain", "--endpoint", service.url, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def download(url, **headers):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, headers=headers, timeout=60)


def in_order(lines, *wanted):
    rest = iter(lines)
    return [words for words in wanted if not any(words in line for line in rest)] == []


def cleaning(node):
    node.go("manage", "manageable")
    node.go("clean", "clean wait", clean_steps=ERASE)
    return node


def with_media(site, **options):
    site.origin.add("esp", b"esp" * 1000)
    server = site.fleet.add(bmc="redfish", **options)
    info = server.driver_info | {"bootloader": site.origin.url("esp")}
    node = site.api.create_node("redfish", driver_info=info, boot_interface="redfish-virtual-media")
    site.api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
    return server, node


def test_the_history_follows_a_deployment_from_the_bmc_to_the_disk(site):
    _, node = site.enrol(fields={"automated_clean": False})
    history = node.make_active().history()
    assert in_order(
        history,
        *("boot device to pxe, for one boot", "fetched the boot script", "download the kernel"),
        *("download the ramdisk", "looked its node up", "First heartbeat", "write_image is done"),
        *('carried out "power off"', "boot device to disk, for every boot", 'carried out "power on"'),
    ), history
    # The server was off already, so the first power-off was no action.
    assert sum('"power off"' in line for line in history) == 1
    assert "/images/" not in str(history)


def test_the_history_follows_virtual_media(site):
    _, node = with_media(site)
    node.go("manage", "manageable")
    node.go("clean", "manageable", clean_steps=ERASE)
    history = node.history()
    assert in_order(history, "into its virtual cdrom drive", "boot device to cdrom", "First heartbeat", "ejected")
    assert sum("read the boot ISO" in line for line in history) == 1
    assert "/images/" not in str(history)


def test_the_explanation_keeps_up_with_a_boot_that_is_asked_for_again_and_again(site):
    server, node = site.enrol(boot_delay=600)
    found = explanation(cleaning(node))
    assert found["waiting_for"] == "the server to ask for its boot script"
    assert found["likely_cause"].startswith("Check DHCP")
    assert "Powered on" in found["last_seen"]
    assert 1500 < (datetime.fromisoformat(found["deadline"]) - datetime.now(UTC)).total_seconds() <= 1801
    assert found["verbs"] == ["abort"]

    def urls():
        script = download(f"{site.service.provisioning_url}/boot/{server.mac}.ipxe").text
        return re.findall(r"^(?:kernel|initrd) (\S+)", script, re.MULTILINE)

    kernel, ramdisk = urls()
    forged = re.sub(r"[0-9a-f]{32}/kernel", "0" * 32 + "/kernel", kernel)
    assert download(forged).status_code == 404
    assert "fetched its boot script but never the kernel" in explanation(node)["likely_cause"]
    download(kernel)
    assert "never the ramdisk" in explanation(node)["likely_cause"]
    download(ramdisk)
    found = explanation(node)
    assert "downloaded the ramdisk but the agent never called" in found["likely_cause"]
    assert "download the ramdisk" in found["last_seen"]

    before = node.history()
    for _ in range(5):
        assert [download(url, Range="bytes=3-5").status_code for url in urls()] == [206, 206]
    assert node.history() == before

    node.go("abort", "clean failed")
    cleaning(node)
    assert explanation(node)["likely_cause"].startswith("Check DHCP")
    node.go("abort", "clean failed")


def test_an_agent_at_work_and_one_that_cannot_be_reached(site):
    server, node = site.enrol()
    server.gate("erase_devices_metadata")
    cleaning(node)
    eventually(lambda: explanation(node)["waiting_for"] == "the agent to finish the step")
    found = explanation(node)
    assert "step 1 of 1, deploy.erase_devices_metadata" in found["summary"]
    assert "heartbeat" in found["last_seen"]
    assert found["likely_cause"] is None
    server.fleet.call(server.agent.stop_serving)
    cause = eventually(lambda: explanation(node)["likely_cause"])
    assert "has called but cannot be reached" in cause
    assert server.agent.url in cause
    node.go("abort", "clean failed")


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("impatient"), conductor={"clean_callback_timeout": 4}) as site:
        yield site


def test_a_time_out_names_the_last_thing_seen(impatient):
    silent = impatient.enrol(calls_home=False)[1]
    stopped_server, stopped = impatient.enrol(boot_delay=600)
    unread, read = with_media(impatient, boot_delay=600)[1], with_media(impatient, calls_home=False)[1]
    cleaning(stopped)
    download(f"{impatient.service.provisioning_url}/boot/{stopped_server.mac}.ipxe")
    for node in (silent, unread, read):
        cleaning(node)
    for node, words in (
        (stopped, "fetched its boot script but never the kernel"),
        (silent, "downloaded the ramdisk but the agent never called"),
        (unread, "check that the BMC can reach my_ip"),
        (read, "read the ISO but the agent never called"),
    ):
        reason = node.reaches("clean failed")["last_error"]
        assert words in reason
        found = explanation(node)
        assert (found["likely_cause"], found["deadline"], found["verbs"]) == (reason, None, ["manage"])


def test_a_node_at_rest_in_maintenance_and_on_hold(api):
    node = api.create_node()
    found = explanation(node)
    assert 'in "enroll"' in found.pop("summary")
    unknown = ("waiting_for", "deadline", "resumes_at", "last_seen", "likely_cause")
    assert found == dict.fromkeys(unknown) | {"verbs": ["manage"]}

    node.make_active().patch(protected=True)
    api.put(f"{node.path}/maintenance", {"reason": "a loose fan"})
    found = explanation(node)
    assert "in maintenance (a loose fan)" in found["summary"]
    assert "protected" in found["summary"]
    assert found["verbs"] == []
    for verb, status in (("rebuild", 403), ("undeploy", 403)):
        node.refuses(status, verb)
    node.refuses(400, "rescue", rescue_password="let-me-in")
    node.refuses(400, "service", service_steps=HOLD)

    api.delete(f"{node.path}/maintenance")
    assert explanation(node)["verbs"] == ["rescue", "service"]
    node.go("service", "service hold", service_steps=HOLD)
    found = explanation(node)
    assert (found["waiting_for"], found["deadline"]) == ("an operator", None)
    assert "unhold" in found["verbs"]


def test_a_lock_of_a_dead_conductor_and_no_conductor_at_all(tmp_path):
    options = {"fake": {"deploy_delay": 600}, "conductor": {"heartbeat_timeout": 2, "heartbeat_interval": 0.2}}
    with Service(tmp_path, **options) as service:
        node = service.api.create_node().make_available()
        node.send("deploy")
        eventually(lambda: "Conductor test is working on it" in explanation(node)["summary"])
    with Service(tmp_path, ("ironic-lite-api",), api=service.options["api"]):
        eventually(lambda: explanation(node)["waiting_for"] == "a conductor")
        found = explanation(node)
    assert "locked by conductor test, which is not running" in found["summary"]
    assert 'No conductor that serves the driver "fake-hardware" is running' in found["likely_cause"]
    assert found["verbs"] == []


def test_the_command_prints_commands_that_work(service, api):
    node = api.create_node(name="explained").make_active()
    node.go("service", "service hold", service_steps=HOLD)
    assert (
        "  openstack baremetal node service explained --service-steps STEPS\n" in explain(service, "explained").stdout
    )
    api.put(f"{node.path}/maintenance", {"reason": "clear\x1b[2J the screen"})
    printed = explain(service, "explained", "--rows", "3").stdout
    assert "\x1b" not in printed
    assert 'Node explained has been in "service hold"' in printed
    timeline = re.findall(r"^  \w{3} \d\d [\d:]{8} +\d+ s +(.*)", printed, re.MULTILINE)
    assert timeline == ["active -> servicing (service)", "servicing -> service hold (hold)"]
    assert "Maintenance began: clear" in printed
    assert "  openstack baremetal node maintenance unset explained\n" in printed
    assert "node service explained" not in printed

    commands = json.loads(explain(service, node.uuid, "--json").stdout)["commands"]
    service.openstack(*next(command for command in commands if "unhold" in command).split()[2:])
    node.reaches("active")

    missing = explain(service, "no such/node")
    assert (missing.returncode, missing.stdout) == (1, "")
    assert missing.stderr.startswith("ironic-lite: There is no")
