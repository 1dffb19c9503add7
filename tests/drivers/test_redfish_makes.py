"""Each make's habits, and BMCs that fail now and then."""

import copy

import pytest

from ironic_lite.simulator import Mishap, Quirk
from ironic_lite.simulator.redfish.protocol import MAKES, ROOT, ref
from tests import recordings
from tests.drivers.test_redfish import boot_device, enrol
from tests.drivers.test_redfish_steps import flash, flashes
from tests.service import eventually
from tests.site import holds_image


def set_boot_device(node, device, persistent=False):
    node.api.put(f"{node.path}/management/boot_device", {"boot_device": device, "persistent": persistent})


def attach(site, node):
    body = {"device_type": "cdrom", "image_url": site.origin.url("kernel"), "image_download_source": "http"}
    return site.api.request("POST", f"{node.path}/vmedia", body)


def test_every_make_is_deployed_from_virtual_media_and_flashed(site):
    fleet = [enrol(site, media=True, port=False, make=make, fields={"automated_clean": False}) for make in MAKES]
    for target, state, body in [
        ("manage", "manageable", {}),
        ("inspect", "manageable", {}),
        ("provide", "available", {}),
        ("active", "active", {}),
        ("service", "active", {"service_steps": [flash(site, ("bios", "2.0"))]}),
    ]:
        for _, node in fleet:
            node.send(target, **body)
        for _, node in fleet:
            node.reaches(state)
    for server, node in fleet:
        eventually(lambda server=server: server.running == "disk")
        assert [port["address"] for port in site.api.get(f"{node.path}/ports")["ports"]] == [server.mac]
        assert (holds_image(server.disk), server.uefi, server.cdrom) == (True, True, None), server.options.make
        assert (flashes(server), server.bmc.firmware.versions["bios"]) == (["bios"], "2.0")
        assert site.api.get(f"{node.path}/management/sensors")["sensors"].keys() == {"Fan", "Temperature"}


@pytest.mark.parametrize("quirk", [Quirk.ONCE_ONLY, Quirk.REFUSES_CONTINUOUS])
def test_a_lasting_boot_device_is_set_again_at_each_power_on(site, quirk):
    server, node = enrol(site, quirks={quirk})
    set_boot_device(node, "bios", persistent=True)
    for boots in (1, 2):
        node.power("rebooting")
        eventually(lambda boots=boots: server.events.count("firmware setup") == boots)
    assert boot_device(node) == {"boot_device": "bios", "persistent": True}
    set_boot_device(node, "disk")
    for boots in (1, 2):
        node.power("rebooting")
        eventually(lambda boots=boots: server.events.count("no bootable disk") == boots)


def test_a_lenovo_under_uefi_gets_no_override_for_its_disk(site):
    server, node = enrol(site, make="lenovo")
    set_boot_device(node, "pxe")
    set_boot_device(node, "disk", persistent=True)
    node.power("power on")
    assert [path.rpartition("/")[2] for _, path, _ in server.bmc.changes] == ["1", "1", "ComputerSystem.Reset"]
    assert eventually(lambda: "no bootable disk" in server.events)


@pytest.mark.parametrize("quirk", [Quirk.MODE_FALLS_BACK, Quirk.REFUSES_SAME_DURATION, Quirk.BOOT_IN_SETTINGS])
def test_the_boot_device_is_set_and_the_mode_stays(site, quirk):
    server, node = enrol(site, quirks={quirk})
    set_boot_device(node, "pxe", persistent=True)
    assert (server.boot_device, server.boot_persistent, server.uefi) == ("pxe", True, True)
    assert "redfish_boot_device" not in node["driver_internal_info"]


@pytest.mark.parametrize("quirks", [{Quirk.NO_SOFT_OFF}, {Quirk.NO_SOFT_OFF, Quirk.ACTION_INFO}])
def test_a_reset_type_that_the_bmc_lacks_is_not_sent(site, quirks):
    server, node = enrol(site, quirks=quirks)
    server.power_on()
    assert "It allows: On, ForceOff" in node.power("soft power off")["last_error"]
    assert server.bmc.changes == []


def test_nics_that_are_disabled_while_the_server_is_off_get_ports(site):
    server, node = enrol(site, port=False, quirks={Quirk.NICS_OFF_WITH_HOST, Quirk.HOST_INTERFACE})
    node.go("manage", "manageable")
    node.go("inspect", "manageable")
    assert [port["address"] for port in site.api.get(f"{node.path}/ports")["ports"]] == [server.mac]


def test_a_missing_licence_is_named(site):
    _, node = enrol(site, quirks={Quirk.UNLICENSED})
    assert "lacks a licence" in attach(site, node).text
    assert "lacks a licence" in site.api.refused(502, "PUT", f"{node.path}/states/secure_boot", {"target": True})


@pytest.mark.parametrize("mishap", Mishap)
def test_an_action_that_fails_once_is_carried_out_once(site, mishap):
    server, node = enrol(site)
    for method, path in (("POST", "InsertMedia"), ("PATCH", "Systems/1"), ("POST", "ComputerSystem.Reset")):
        server.bmc.mishaps.plan(method, path, mishap)
    assert attach(site, node).ok
    set_boot_device(node, "bios")
    assert node.power("power on")["last_error"] is None
    assert (server.bmc.mishaps.happened, len(server.bmc.changes)) == ([mishap] * 3, 3)
    assert server.events[:3] == ["insert cdrom", "boot device bios", "power on"]


def test_an_action_that_leaves_no_trace_is_not_sent_again(site):
    server, node = enrol(site)
    server.bmc.mishaps.plan("POST", "ComputerSystem.Reset", Mishap.UNAVAILABLE, Mishap.ANSWER_LOST)
    assert "not sent again" in site.api.refused(502, "PUT", f"{node.path}/management/inject_nmi", {})
    assert server.events == ["nmi"]


def test_the_runner_for_recordings_tells_right_from_wrong(site):
    server = site.fleet.add(bmc="redfish", make="nvidia")
    documents = {path: document | ref(path) for path, document in server.bmc.documents().items()}
    documents[ROOT] = {name: ref(f"{ROOT}/{name}") for name in ("Systems", "Chassis", "UpdateService")}
    machine = recordings.Machine(site, copy.deepcopy(documents))
    outcomes = [machine.run(name).partition(":")[0] for name in ("power", "boot from CD", "BMC firmware", "RAID 1")]
    assert outcomes == ["passes"] * 4
    machine.recording[f"{ROOT}/Systems/1/ResetActionInfo"]["Parameters"][0]["AllowableValues"] = ["On"]
    assert [machine.run(name).partition(":")[0] for name in ("NMI", "power")] == ["refused", "FAILED"]
