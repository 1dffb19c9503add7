"""Both IPMI implementations, through the service, against the simulator and against OpenIPMI."""

import itertools
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite.drivers.ipmi import sensors, session
from tests import programs
from tests.openipmi import OpenIpmi
from tests.service import Service, eventually


@pytest.fixture(params=["ipminative", "ipmitool"])
def interfaces(request):
    if request.param == "ipmitool":
        programs.require("ipmitool")
    return {"power_interface": request.param, "management_interface": request.param}


def boot_device(node):
    return node.api.get(f"{node.path}/management/boot_device")


def set_boot_device(node, device, **more):
    node.api.put(f"{node.path}/management/boot_device", {"boot_device": device, **more})


def complaint(node, driver_info):
    node.patch(driver_info=driver_info)
    return node.api.refused(502, "GET", f"{node.path}/management/boot_device")


def test_power_and_nmi(site, interfaces):
    server, node = site.enrol(fields=interfaces)
    assert "not supported in present state" in (
        site.api.refused(502, "PUT", f"{node.path}/management/inject_nmi", {}).lower()
    )
    assert node.power("power on")["power_state"] == "power on"
    site.api.put(f"{node.path}/management/inject_nmi", {})
    assert node.power("soft rebooting")["power_state"] == "power on"
    assert node.power("soft power off")["power_state"] == "power off"
    assert [event for event in server.events if event != "no bootable disk"] == [
        *("power on", "diagnostic interrupt", "soft off", "power off", "power on", "soft off", "power off")
    ]


def test_an_ignored_power_button_is_reported_and_not_forced(site):
    server, node = site.enrol(ignores_soft_off=True)
    node.power("power on")
    assert "did not shut down" in node.power("soft power off", timeout=1)["last_error"]
    assert server.power


@pytest.mark.parametrize(("device", "persistent", "mode"), [("pxe", False, "uefi"), ("cdrom", True, "bios")])
def test_boot_flags(site, interfaces, device, persistent, mode):
    fields = interfaces | {"properties": {"capabilities": f"boot_mode:{mode}"}}
    server, node = site.enrol(uefi=mode != "uefi", fields=fields)
    set_boot_device(node, device, persistent=persistent)
    assert (server.boot_device, server.boot_persistent, server.uefi) == (device, persistent, mode == "uefi")
    assert boot_device(node) == {"boot_device": device, "persistent": persistent}
    assert "pxe, disk" in site.api.refused(400, "PUT", f"{node.path}/management/boot_device", {"boot_device": "tape"})


def test_sensors(site, interfaces):
    server, node = site.enrol(fields=interfaces)
    server.power_on()
    found = site.api.get(f"{node.path}/management/sensors")["sensors"]
    assert found["Fan"] == {"Fan 1": {"value": 5400, "units": "RPM", "health": "ok", "states": []}}
    assert {name: sensor["value"] for name, sensor in found["Temperature"].items()} == {
        "CPU Temp": 48,
        "Inlet Temp": 22,
    }


def test_openipmi(site, interfaces, tmp_path):
    with OpenIpmi(tmp_path) as bmc:
        node = site.api.create_node("ipmi", driver_info=bmc.driver_info, **interfaces)
        assert node.power("power on")["power_state"] == "power on"
        set_boot_device(node, "pxe")
        assert boot_device(node)["boot_device"] == "pxe"
        # ipmi_sim has no NMI.
        assert "(0xcc)" in site.api.refused(502, "PUT", f"{node.path}/management/inject_nmi", {})
        # This chassis takes the request, and stays on.
        assert "did not shut down" in node.power("soft power off", timeout=1)["last_error"]
        assert node.power("power off")["power_state"] == "power off"
        assert bmc.events == ["power 1", "boot pxe", "shutdown 1", "power 0"]
        found = site.api.get(f"{node.path}/management/sensors")["sensors"]["Temperature"]
        assert {name: sensor["value"] for name, sensor in found.items()} == {"CPU Temp": 42, "CPU Temp (0x02)": 44}
        assert "wrong password" in complaint(node, bmc.driver_info | {"ipmi_password": "hunter2"})
        assert "refuses cipher suite 17" in complaint(node, bmc.driver_info | {"ipmi_cipher_suite": 17})
        node.patch(driver_info=bmc.driver_info | {"ipmi_cipher_suite": "3"})
        assert boot_device(node)["boot_device"] == "pxe"


def test_login_faults_are_named(site, interfaces):
    server, node = site.enrol(fields=interfaces, kg=b"\x01\xffkey", password="-p $(x) é")
    good = server.driver_info | {"ipmi_hex_kg_key": "0x01ff6b6579"}
    assert "wrong password for user 'admin'" in complaint(node, good | {"ipmi_password": "hunter2"})
    assert "unknown user '-x'" in complaint(node, good | {"ipmi_username": "-x"})
    assert "wrong Kg" in complaint(node, good | {"ipmi_hex_kg_key": "02"})
    node.patch(driver_info=good)
    assert boot_device(node)["boot_device"] == "disk"
    assert "hunter2" not in site.service.log


def test_a_dead_bmc_is_named_and_the_password_is_on_no_command_line(site):
    programs.require("ipmitool")
    server, node = site.enrol(fields={"management_interface": "ipmitool"}, password="hunter2")
    server.bmc.silent = True

    def command_line():
        for children in Path(f"/proc/{site.service.process.pid}/task").glob("*/children"):
            with suppress(OSError):
                for pid in children.read_text().split():
                    if server.bmc_address in (words := Path(f"/proc/{pid}/cmdline").read_text().split("\0")):
                        return words
        return None

    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(complaint, node, server.driver_info)
        assert "hunter2" not in " ".join(eventually(command_line))
        assert f"No answer from BMC {server.bmc_address}:{server.bmc.port}" in reply.result()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("ipmi_address", "rack 4 bmc!"),
        ("ipmi_address", "-oProxy"),
        ("ipmi_address", ""),
        ("ipmi_port", "70000"),
        ("ipmi_password", "x" * 21),
        ("ipmi_hex_kg_key", "xyz"),
        ("ipmi_cipher_suite", 99),
        ("ipmi_min_command_interval", "nan"),
        ("ipmi_min_command_interval", 3600),
        ("ipmi_bridging", "single"),
    ],
)
def test_validation_names_the_field(api, interfaces, key, value):
    node = api.create_node("ipmi", driver_info={"ipmi_address": "127.0.0.1", key: value}, **interfaces)
    verdicts = api.get(f"{node.path}/validate")
    for kind in ("power", "management", "console"):
        assert verdicts[kind]["result"] is False
        assert f"driver_info/{key}" in verdicts[kind]["reason"]
    assert key in api.refused(400, "PUT", f"{node.path}/states/power", {"target": "power on"})


def test_a_fragile_bmc_gets_its_rest(site, tmp_path):
    server = site.fleet.add()
    with Service(tmp_path, ipmi={"min_command_interval": 0.2}) as service, ThreadPoolExecutor(3) as pool:
        for override, rest in (({}, 0.2), ({"ipmi_min_command_interval": "0.5"}, 0.5)):
            node = service.api.create_node("ipmi", driver_info=server.driver_info | override)
            started = time.monotonic()
            list(pool.map(boot_device, [node] * 3))
            assert time.monotonic() - started >= 2 * rest


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.binary(max_size=70), min_size=1, max_size=4), st.integers(4, 40), st.sets(st.integers(0, 20)))
def test_records_survive_small_buffers_and_lost_reservations(bodies, buffer, cancelled):
    records = [struct.pack("<HBBB", number, 0x51, 1, len(body)) + body for number, body in enumerate(bodies)]
    calls = itertools.count()

    def send(netfn, command, data):
        if command == 0x22:
            return b"\1\0"
        number, offset, size = struct.unpack("<2xHBB", data)
        if next(calls) in cancelled or size > buffer:
            raise session.Refused("no", 0xCA if size > buffer else 0xC5)
        following = number + 1 if number + 1 < len(records) else 0xFFFF
        return struct.pack("<H", following) + records[number][offset : offset + size]

    assert list(sensors.fetch_records(send)) == list(sensors.split_records(b"".join(records))) == records


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.binary(min_size=40, max_size=60) | st.binary(max_size=40), st.sampled_from([1, 2]), st.binary(max_size=8))
def test_a_garbled_record_or_reading_hides_no_other_sensor(body, kind, reading):
    garbled = bytes([0, 0, 0x51, kind, len(body) + 3, 0x20, 0, 1]) + body
    # Its name is in 6-bit ASCII.
    good = bytes([1, 0, 0x51, 2, 30, 0x20, 0, 2, 0, 0, 0, 0, 8, 0x6F, *bytes(17), 0x83]) + bytes.fromhex("29dca6")
    found = sensors.read([good, garbled], lambda _, __, data: b"\0\xc0\x02" if data == [2] else reading)
    assert found["Power Supply"]["IPMI"]["health"] != "ok"
