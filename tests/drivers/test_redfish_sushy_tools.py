"""The driver against a Redfish service that others wrote."""

import socket
import subprocess

import bcrypt
import pytest

from tests.service import BIN, Api, eventually, free_port

SYSTEM, MAC = "00000000-0000-4000-8000-0000000000aa", "52:54:00:5b:00:01"


@pytest.fixture(scope="module")
def driver_info(tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("sushy-tools"), free_port()
    (directory / "users").write_bytes(b"admin:" + bcrypt.hashpw(b"secret", bcrypt.gensalt(4)))
    options = {
        "STATE_DIR": str(directory / "state"),
        "AUTH_FILE": str(directory / "users"),
        "FAKE_SYSTEMS": [{"uuid": SYSTEM, "name": "one", "power_state": "Off", "nics": [{"mac": MAC}]}],
    }
    (directory / "conf").write_text("".join(f"SUSHY_EMULATOR_{key} = {value!r}\n" for key, value in options.items()))
    command = [BIN / "sushy-emulator", "--fake", "-i", "127.0.0.1", "-p", str(port), "--config", directory / "conf"]

    def listens():
        assert emulator.poll() is None, (directory / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env={"TMPDIR": str(directory)}) as emulator,
    ):
        try:
            eventually(listens)
            yield {
                "redfish_address": f"http://127.0.0.1:{port}",
                "redfish_username": "admin",
                "redfish_password": "secret",
            }
        finally:
            emulator.kill()


def read(driver_info, path=""):
    url = f"{driver_info['redfish_address']}/redfish/v1/Systems/{SYSTEM}{path}"
    return Api(url).ok("GET", url, auth=("admin", "secret"))


def test_it_is_inspected_and_boots_an_iso(site, driver_info):
    site.origin.add("esp", b"esp" * 1000)
    api = site.api
    node = api.create_node(
        "redfish",
        driver_info=driver_info | {"bootloader": site.origin.url("esp")},
        boot_interface="redfish-virtual-media",
        deploy_interface="ramdisk",
        automated_clean=False,
        instance_info={"kernel": site.origin.url("kernel"), "ramdisk": site.origin.url("ramdisk")},
    )
    assert node.go("manage", "manageable")["power_state"] == "power off"
    node.go("inspect", "manageable")
    assert [port["address"] for port in api.get(f"{node.path}/ports")["ports"]] == [MAC]

    node.go("provide", "available")
    assert node.go("active", "active")["power_state"] == "power on"
    assert api.get(f"{node.path}/management/boot_device")["boot_device"] == "cdrom"
    assert [drive["media_types"] for drive in api.get(f"{node.path}/vmedia") if drive["inserted"]] == [["CD", "DVD"]]

    api.put(f"{node.path}/states/secure_boot", {"target": True})
    assert read(driver_info, "/SecureBoot")["SecureBootEnable"] is True
    api.put(f"{node.path}/management/indicators/{SYSTEM}@system", {"state": "blinking"})
    assert read(driver_info)["IndicatorLED"] == "Blinking"
    assert api.get(f"{node.path}/management/sensors")["sensors"]["Fan"]

    api.delete(f"{node.path}/vmedia/cdrom")
    assert not any(drive["inserted"] for drive in api.get(f"{node.path}/vmedia"))


def test_a_wrong_password_is_named(site, driver_info):
    node = site.api.create_node("redfish", driver_info=driver_info | {"redfish_password": "wrong"})
    assert "refused the login" in node.go("manage", "enroll")["last_error"]
