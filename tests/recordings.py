"""Run every Redfish operation against recordings of real BMCs: `make recordings RECORDINGS=DIRECTORY`.

Whether a machine supports an operation is read from its recording, here, without the driver's code. A supported
operation must have its effect. Any other must be refused with a reason and without a write. In neither case may the
driver send anything that the recording forbids.
"""

import argparse
import asyncio
import copy
import json
import re
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from ironic_lite.drivers.redfish.management import RedfishManagement
from ironic_lite.simulator.redfish.firmware import build_firmware
from ironic_lite.simulator.redfish.replay import Replay
from tests.service import fault
from tests.site import Site
from tests.steps import step

ALLOWED = "@Redfish.AllowableValues"
TARGET, ENABLED, MODE = "BootSourceOverrideTarget", "BootSourceOverrideEnabled", "BootSourceOverrideMode"
# A replay boots at once, so nothing needs the waits that a real server does.
OPTIONS = {"redfish": {"apply_timeout": 8}}


class Refusal(Exception):
    pass


class Machine:
    """A node on a replayed BMC. Each operation says whether the recording supports it, then yields, then runs."""

    def __init__(self, site, recording):
        self.site, self.recording = site, recording
        self.replay = Replay(copy.deepcopy(recording))
        listening = asyncio.start_server(lambda *streams: self.replay.accept(*streams), "127.0.0.1", 0)
        self.server = asyncio.run_coroutine_threadsafe(listening, site.fleet.loop).result()
        self.info = {
            "redfish_address": f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}",
            "redfish_system_id": self.system["@odata.id"],
            "redfish_username": "admin",
            "redfish_password": "password",
        }
        self.is_dell = "Dell" in self.system.get("Manufacturer", "")
        self.operations = OPERATIONS | (IDRAC_OPERATIONS if self.is_dell else {})

    def run(self, name):
        """The outcome, which begins with "passes", "refused" or "FAILED"."""
        self.replay = Replay(copy.deepcopy(self.recording))
        self.node = self.site.api.create_node("idrac" if self.is_dell else "redfish", driver_info=self.info)
        operation = self.operations[name](self)
        is_supported = bool(next(operation))
        try:
            next(operation, None)
            outcome = "passes" if is_supported else "FAILED: it is not supported, but was not refused"
        except Refusal as refusal:
            outcome = f"FAILED: {refusal}" if is_supported or self.replay.writes else f"refused: {refusal}"
        except AssertionError as error:
            outcome = f"FAILED: wrong result {error}"
        self.node.patch(driver_info={})
        self.site.api.put(f"{self.node.path}/maintenance", {})
        self.site.api.delete(self.node.path)
        return f"FAILED: {self.replay.violations[0]}" if self.replay.violations else outcome

    # What the recording says.

    def find(self, *keys, start=None):
        document = self.system if start is None else start
        for key in keys:
            document = (
                (document.get(key) or {})
                if key in ("Links", "@Redfish.Settings")
                else self.replay.find(document.get(key))
            )
        return document

    @property
    def system(self):
        return self.replay.members("/redfish/v1/Systems")[0]

    @property
    def manager(self):
        managers = self.replay.members(self.find("Links").get("ManagedBy") or "/redfish/v1/Managers")
        return managers[0] if self.find("Links").get("ManagedBy") else managers[-1]

    @property
    def chassis(self):
        every = self.replay.members("/redfish/v1/Chassis")
        linked = self.replay.members(self.find("Links").get("Chassis", []))
        return linked or [each for each in every if each.get("Id") == self.system["Id"]]

    @property
    def boot(self):
        pending = self.find("@Redfish.Settings", "SettingsObject").get("Boot", {})
        return self.system.get("Boot", {}) | {key: value for key, value in pending.items() if value}

    def reset_types(self):
        action = self.system["Actions"]["#ComputerSystem.Reset"]
        info = self.replay.find(action.get("@Redfish.ActionInfo")).get("Parameters") or [{}]
        return action.get(f"ResetType{ALLOWED}") or info[0].get("AllowableValues") or ["GracefulShutdown", "Nmi"]

    def has_target(self, target):
        return TARGET in self.boot and target in self.boot.get(TARGET + ALLOWED, [target])

    def inventory(self, pattern):
        entries = self.replay.members(self.replay.find("/redfish/v1/UpdateService").get("FirmwareInventory"))
        return next((each["Version"] for each in entries if re.fullmatch(pattern, each["Id"])), None)

    def adapters(self):
        found = (each for chassis in self.chassis for each in self.replay.members(chassis.get("NetworkAdapters")))
        return [each for each in found if (each.get("Controllers") or [{}])[0].get("FirmwarePackageVersion")]

    def version(self, component):
        if component == "bios":
            return self.system.get("BiosVersion") or self.inventory("(DPU_)?UEFI")
        if component == "bmc":
            return self.manager.get("FirmwareVersion") or self.inventory("BMC")
        return next((each["Controllers"][0]["FirmwarePackageVersion"] for each in self.adapters()), None)

    def storages(self):
        return [each for each in self.replay.members(self.system.get("Storage")) if "Volumes" in each]

    def arrays(self):
        volumes = (volume for each in self.storages() for volume in self.replay.members(each["Volumes"]))
        return [volume["RAIDType"] for volume in volumes if volume.get("RAIDType") not in (None, "None")]

    def sent(self, key):
        return [body[key] for _, _, body in self.replay.writes if key in body]

    # Using the API.

    def call(self, method, path, body=None):
        response = self.site.api.request(method, self.node.path + path, body)
        if not response.ok:
            assert response.status_code == 400, fault(response)
            raise Refusal(fault(response))
        return response.json() if response.content else None

    def power(self, target):
        if error := self.node.power(target)["last_error"]:
            raise Refusal(error)

    def set_boot_device(self, device, persistent=False):
        self.call("PUT", "/management/boot_device", {"boot_device": device, "persistent": persistent})

    def clean(self, interface, name, **arguments):
        self.node.go("manage", "manageable")
        self.node.send("clean", clean_steps=[step(name, interface, **arguments)])
        node = self.node.until(
            lambda found: found["provision_state"] in ("manageable", "clean failed") and not found["reservation"]
        )
        if node["last_error"]:
            raise Refusal(node["last_error"])

    def driver_task(self):
        node = SimpleNamespace(uuid=None, is_new=True, driver_info=self.info, label="replayed")
        return SimpleNamespace(node=node)


def manage(machine):
    yield True
    assert machine.node.go("manage", "manageable")["power_state"] == f"power {machine.system['PowerState'].lower()}"


def health_and_identity(machine):
    yield True
    management, system = RedfishManagement(), machine.system
    assert management.get_health(machine.driver_task()) == system["Status"]["Health"]
    identity, sources = management.get_identity(machine.driver_task()), [system, *machine.chassis[:1]]
    for value, key in (
        (identity.make, "Manufacturer"),
        (identity.model, "Model"),
        (identity.serial_number, "SerialNumber"),
    ):
        assert value == next((each[key].strip() for each in sources if (each.get(key) or "").strip()), None), key


def inspect(machine):
    yield True
    machine.node.go("manage", "manageable")
    machine.node.go("inspect", "manageable")
    nics = [
        each for each in machine.replay.members(machine.system.get("EthernetInterfaces")) if each["Id"] != "ToManager"
    ]
    macs = {each["MACAddress"].lower() for each in nics if ":" in (each.get("MACAddress") or "")}
    ports = {port["address"] for port in machine.call("GET", "/ports")["ports"]}
    assert ports == macs or not nics, ports ^ macs


def hard_power(machine):
    yield True
    for target, state in (("power off", "Off"), ("power on", "On"), ("rebooting", "On")):
        machine.power(target)
        assert machine.system["PowerState"] == state
    assert machine.sent("ResetType")[-3:] == ["On", "ForceOff", "On"]


def soft_power_off(machine):
    machine.system["PowerState"] = "On"
    yield {"GracefulShutdown", "PushPowerButton", "Off"} & set(machine.reset_types())
    machine.power("soft power off")
    assert machine.system["PowerState"] == "Off"
    assert "ForceOff" not in machine.sent("ResetType")


def nmi(machine):
    yield "Nmi" in machine.reset_types()
    machine.call("PUT", "/management/inject_nmi", {})
    assert machine.sent("ResetType") == ["Nmi"]


def boot_once(device, target):
    def operation(machine):
        yield machine.has_target(target)
        machine.set_boot_device(device)
        is_usb = device == "cdrom" and machine.system.get("Manufacturer") == "Supermicro"
        assert (machine.boot[TARGET], machine.boot[ENABLED]) == ("UsbCd" if is_usb else target, "Once")
        assert machine.call("GET", "/management/boot_device") == {"boot_device": device, "persistent": False}

    return operation


def lasting_network_boot(machine):
    yield machine.has_target("Pxe")
    machine.set_boot_device("pxe", persistent=True)
    for _ in range(2):
        machine.power("rebooting")
    overrides = [boot[ENABLED] for boot in machine.sent("Boot") if boot[TARGET] == "Pxe"]
    assert overrides in (["Continuous"], ["Once", "Once"]), overrides


def lasting_disk_boot(machine):
    yield machine.has_target("Pxe")
    machine.set_boot_device("pxe")
    machine.set_boot_device("disk", persistent=True)
    expected = "Disabled" if machine.system.get("Manufacturer") == "Lenovo" else "Continuous"
    assert machine.boot[ENABLED] == expected
    assert expected == "Disabled" or machine.boot[TARGET] == "Hdd"
    assert machine.call("GET", "/management/boot_device") == {"boot_device": "disk", "persistent": True}


def boot_mode(machine):
    mode, value = ("uefi", "UEFI") if machine.boot.get(MODE) == "Legacy" else ("bios", "Legacy")
    yield machine.boot.get(MODE) and value in machine.boot.get(MODE + ALLOWED, [value])
    machine.call("PUT", "/states/boot_mode", {"target": mode})
    assert machine.boot[MODE] == value


def secure_boot(machine):
    if machine.boot.get(MODE) == "Legacy":
        machine.system["Boot"][MODE] = "UEFI"
    yield machine.find("SecureBoot")
    machine.call("PUT", "/states/secure_boot", {"target": True})
    assert machine.find("SecureBoot")["SecureBootEnable"] is True


def indicator(machine):
    holders = [machine.system, *machine.chassis]
    yield any(each.get("IndicatorLED") or "LocationIndicatorActive" in each for each in holders)
    names = [each["name"] for each in machine.call("GET", "/management/indicators")["indicators"]]
    path = f"/management/indicators/{names[0] if names else 'none@system'}"
    for state in ("off", "on"):
        machine.call("PUT", path, {"state": state})
        assert machine.call("GET", path) == {"state": state}


def sensors(machine):
    yield True
    found = machine.call("GET", "/management/sensors")["sensors"]
    has_temperatures = re.search(r'"ReadingCelsius"|"ReadingType": "Temperature"', json.dumps(machine.recording))
    assert not has_temperatures or any("reading_celsius" in each for each in found.get("Temperature", {}).values())


def virtual_media(machine):
    members = machine.replay.members
    drives = members(machine.system.get("VirtualMedia")) or members(machine.manager.get("VirtualMedia"))
    drives = [drive for drive in drives if "CD" in drive.get("MediaTypes", ["CD"])]
    yield drives
    url = machine.site.origin.url("kernel")
    machine.call("POST", "/vmedia", {"device_type": "cdrom", "image_url": url, "image_download_source": "http"})
    assert [drive["Image"] for drive in drives if drive["Inserted"]] == [url]
    machine.call("DELETE", "/vmedia/cdrom")
    assert not any(drive["Inserted"] for drive in drives)


def bios_settings(machine):
    def values():
        attributes = (machine.find("Bios").get("Attributes") or {}).items()
        return {name: value["current_value"] if isinstance(value, dict) else value for name, value in attributes}

    registries = (each.get("RegistryEntries", {}).get("Attributes", ()) for each in machine.recording.values())
    entries = {entry["AttributeName"]: entry for registry in registries for entry in registry}
    opposites = {"Enabled": "Disabled", "Disabled": "Enabled", True: False, False: True}
    changes = [
        {"name": name, "value": opposites[value]}
        for name, value in values().items()
        if type(value) in (str, bool) and value in opposites
        if not (entry := entries.get(name, {})).get("ReadOnly") and len(entry.get("Value", ())) in (0, 2)
    ]
    yield values()
    change = [*changes, {"name": "Missing", "value": 1}][0]
    machine.clean("bios", "apply_configuration", settings=[change])
    assert values()[change["name"]] == change["value"]


def bios_reset(machine):
    yield "#Bios.ResetBios" in machine.find("Bios").get("Actions", {})
    machine.clean("bios", "factory_reset")
    assert sum("resetbios" in path for _, path, _ in machine.replay.writes) == 1
    assert "On" in machine.sent("ResetType")


def firmware(component, same_version=False):
    def operation(machine):
        before = machine.version(component)
        yield before
        name = f"nic:{[*machine.adapters(), {'Id': 'none'}][0]['Id']}" if component == "nic" else component
        if same_version:
            for document in machine.replay.documents.values():
                document |= {key: "9.9" for key, value in document.items() if value == before and "Version" in key}
        image = machine.site.publish(f"{component}.bin", build_firmware(name, "9.9"))
        settings = {"component": name, "url": image["image_source"], "checksum": image["image_checksum"]}
        machine.clean("firmware", "update", settings=[settings])
        assert machine.version(component) == "9.9"
        assert len(machine.sent("ImageURI") + machine.sent("UpdateFile")) == 1

    return operation


def raid(level, raid_type, drives):
    def operation(machine):
        replay = machine.replay
        yield any(raid_type in replay.raid_types(each) and len(each["Drives"]) >= drives for each in machine.storages())
        config = {"logical_disks": [{"raid_level": level, "size_gb": "MAX"}]}
        machine.clean("raid", "apply_configuration", raid_config=config, delete_existing=True)
        assert machine.arrays() == [raid_type]

    return operation


def raid_deletion(machine):
    yield machine.storages()
    machine.clean("raid", "delete_configuration")
    assert machine.arrays() == []


def idrac_restart(machine):
    yield True
    machine.clean("management", "reset_idrac")
    assert len(machine.replay.writes) == 1


def idrac_job_queue(machine):
    service = machine.manager.get("Links", {}).get("Oem", {}).get("Dell", {}).get("DellJobService")
    yield machine.replay.find(service)
    machine.clean("management", "clear_job_queue")
    assert machine.sent("JobID") == ["JID_CLEARALL"]


IDRAC_OPERATIONS = {"iDRAC restart": idrac_restart, "iDRAC job queue": idrac_job_queue}
OPERATIONS = {
    "manage": manage,
    "health and identity": health_and_identity,
    "inspect": inspect,
    "power": hard_power,
    "soft power off": soft_power_off,
    "NMI": nmi,
    "boot from network": boot_once("pxe", "Pxe"),
    "boot from CD": boot_once("cdrom", "Cd"),
    "lasting network boot": lasting_network_boot,
    "lasting disk boot": lasting_disk_boot,
    "boot mode": boot_mode,
    "secure boot": secure_boot,
    "indicator": indicator,
    "sensors": sensors,
    "virtual media": virtual_media,
    "BIOS settings": bios_settings,
    "BIOS reset": bios_reset,
    "BIOS firmware": firmware("bios"),
    "BMC firmware": firmware("bmc"),
    "NIC firmware": firmware("nic"),
    "same BIOS firmware": firmware("bios", same_version=True),
    "same BMC firmware": firmware("bmc", same_version=True),
    "RAID 1": raid("1", "RAID1", 2),
    "RAID 0": raid("0", "RAID0", 1),
    "RAID 5": raid("5", "RAID5", 3),
    "RAID deletion": raid_deletion,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--machine", default="", help="a pattern for the names of the machines to run")
    parser.add_argument("--operation", default="", help="a pattern for the names of the operations to run")
    arguments = parser.parse_args()
    files = [path for path in sorted(arguments.directory.glob("*.json")) if re.search(arguments.machine, path.stem)]
    if not files:
        parser.error(f"{arguments.directory} has no recording.")
    outcomes = []
    with tempfile.TemporaryDirectory() as directory, Site(Path(directory), **OPTIONS) as site:
        for path in files:
            machine = Machine(site, json.loads(path.read_text()))
            for name in filter(re.compile(arguments.operation).search, machine.operations):
                outcomes.append(machine.run(name))
                print(f"{path.stem:18} {name:22} {outcomes[-1]}", flush=True)
        assert "Traceback" not in site.service.log, site.service.log[site.service.log.find("Traceback") :][:5000]
    passed, refused = (sum(each.startswith(word) for each in outcomes) for word in ("passes", "refused"))
    print(f"{passed} pass, {refused} are refused before any change, and {len(outcomes) - passed - refused} fail.")
    return passed + refused < len(outcomes)


if __name__ == "__main__":
    sys.exit(main())
