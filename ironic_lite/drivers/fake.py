"""Interfaces with no hardware behind them, for trying the API and testing its clients."""

import logging
import time
from collections.abc import Sequence
from typing import Any

from ironic_lite import states
from ironic_lite.conf import CONF
from ironic_lite.db import attachments
from ironic_lite.drivers import interfaces, power
from ironic_lite.drivers.interfaces import passthru
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.steps import step
from ironic_lite.drivers.task import Task
from ironic_lite.objects import facts

LOG = logging.getLogger(__name__)


class _Fake(interfaces.Interface):
    def act(self) -> None:
        if delay := CONF.fake[f"{self.kind}_delay"]:
            time.sleep(delay)


def _settings(task: Task) -> dict[str, Any]:
    """What a BMC would remember."""
    return task.node.driver_internal_info.setdefault("fake", {})


class FakePower(_Fake, interfaces.PowerInterface):
    properties = {"fake_address": "Ignored, since there is no BMC. Optional."}
    supports_soft_power = True
    supports_soft_reboot = True

    def get_power_state(self, task: Task) -> str:
        return task.node.power_state or states.POWER_OFF

    def set_power_state(self, task: Task, state: str) -> None:
        self.act()
        task.node.power_state = states.POWER_OFF if state in states.POWER_OFF_TARGETS else states.POWER_ON


class FakeManagement(_Fake, interfaces.ManagementInterface):
    properties = {
        "fake_make": "The make to report. Optional.",
        "fake_model": "The model to report. Optional.",
        "fake_serial_number": "The serial number to report. Optional.",
        "fake_health": "The health to report: OK, Warning or Critical. Optional.",
    }

    def get_supported_boot_devices(self, task: Task) -> Sequence[str]:
        return ("pxe", "disk", "cdrom", "bios")

    def get_boot_device(self, task: Task) -> dict[str, Any]:
        return _settings(task).get("boot", {"boot_device": "pxe", "persistent": False})

    def set_boot_device(self, task: Task, device: str, persistent: bool = False) -> None:
        self.act()
        _settings(task)["boot"] = {"boot_device": device, "persistent": persistent}

    def get_boot_mode(self, task: Task) -> str | None:
        return task.node.boot_mode

    def set_boot_mode(self, task: Task, mode: str) -> None:
        task.node.boot_mode = mode

    def get_secure_boot_state(self, task: Task) -> bool | None:
        return task.node.secure_boot

    def set_secure_boot_state(self, task: Task, state: bool) -> None:
        task.node.secure_boot = state

    def inject_nmi(self, task: Task) -> None:
        self.act()

    def get_health(self, task: Task) -> str | None:
        return DriverInfo(task.node).text("fake_health", "") or None

    def get_identity(self, task: Task) -> interfaces.Identity:
        info = DriverInfo(task.node)
        return interfaces.Identity(
            *(info.text(f"fake_{key}", "") or None for key in ("make", "model", "serial_number"))
        )

    def get_sensors_data(self, task: Task) -> dict[str, dict[str, Any]]:
        return {}

    def get_supported_indicators(self, task: Task) -> dict[str, dict[str, Any]]:
        return {
            "led-0@chassis": {"readonly": True, "states": ["off", "on"]},
            "led@system": {"readonly": False, "states": ["blinking", "off", "on"]},
        }

    def get_indicator_state(self, task: Task, indicator: str) -> str:
        return _settings(task).get(indicator, "on")

    def set_indicator_state(self, task: Task, indicator: str, state: str) -> None:
        _settings(task)[indicator] = state

    def get_virtual_media(self, task: Task) -> list[dict[str, Any]]:
        media = _settings(task).get("media", {})
        return [{"media_types": [device], "inserted": True, "image": url} for device, url in media.items()]

    def attach_virtual_media(self, task: Task, device_type: str, image_url: str) -> None:
        _settings(task).setdefault("media", {})[device_type] = image_url

    def detach_virtual_media(self, task: Task, device_types: Sequence[str] | None = None) -> None:
        media = _settings(task).get("media", {})
        for device in device_types or list(media):
            media.pop(device, None)


class FakeBoot(_Fake, interfaces.BootInterface):
    def prepare_ramdisk(self, task: Task, purpose: str) -> None:
        self.act()
        task.driver.management.set_boot_device(task, "pxe")


class FakeDeploy(_Fake, interfaces.DeployInterface):
    @step(deploy=100, repeatable=True, destroys_data=True, stops_instance=True, must_finish=False)
    def deploy(self, task: Task) -> None:
        """Write nothing, and power the node on."""
        self.act()
        power.change(task, states.POWER_ON)


class FakeInspect(_Fake, interfaces.InspectInterface):
    def inspect_hardware(self, task: Task) -> None:
        self.act()


class FakeRescue(_Fake, interfaces.RescueInterface):
    def rescue(self, task: Task, password_hash: str) -> None:
        self.act()


class FakeConsole(_Fake, interfaces.ConsoleInterface):
    def start_console(self, task: Task) -> None:
        self.act()

    def stop_console(self, task: Task) -> None:
        self.act()

    def get_console(self, task: Task) -> dict[str, str]:
        return {}


class FakeStorage(_Fake, interfaces.StorageInterface):
    pass


class FakeBIOS(_Fake, interfaces.BIOSInterface):
    def read_settings(self, task: Task) -> list[dict[str, Any]]:
        return attachments.get(task.node.uuid, "bios") or []

    def apply_configuration(self, task: Task, settings: list[dict[str, Any]]) -> None:
        self.act()
        merged = {setting["name"]: setting for setting in (*self.read_settings(task), *settings)}
        task.transaction(lambda: facts.store_bios(task.node, list(merged.values())))

    def factory_reset(self, task: Task) -> None:
        self.act()
        task.transaction(lambda: facts.store_bios(task.node, []))


class FakeFirmware(_Fake, interfaces.FirmwareInterface):
    def read_components(self, task: Task) -> list[dict[str, Any]]:
        versions = task.node.driver_internal_info.get("fake", {}).get("firmware", {})
        return [{"component": name, "current_version": version} for name, version in versions.items()]

    @step(deploy=0, clean=0, service=0, args=interfaces.FIRMWARE_SETTINGS, repeatable=True)
    def update(self, task: Task, settings: list[dict[str, Any]]) -> None:
        """Take each file's name as the component's new version."""
        self.act()
        versions = {image["component"]: image["url"].partition("?")[0].rpartition("/")[2] for image in settings}
        _settings(task).setdefault("firmware", {}).update(versions)
        self.refresh(task, flashed=list(versions))


class FakeRAID(_Fake, interfaces.RAIDInterface):
    @step(deploy=0, clean=0, service=0, repeatable=True)
    def create_configuration(self, task: Task) -> None:
        """Record the target RAID configuration as built."""
        self.act()
        task.node.raid_config = dict(task.node.target_raid_config)

    @step(deploy=0, clean=0, service=0, repeatable=True)
    def delete_configuration(self, task: Task) -> None:
        """Forget the RAID configuration."""
        self.act()
        task.node.raid_config = {}


class FakeVendor(_Fake, interfaces.VendorInterface):
    @step(clean=1, service=0, repeatable=True, must_finish=False)
    @passthru("POST", asynchronous=True)
    def log_passthrough(self, task: Task) -> None:
        """Write a line to the conductor's log."""
        self.act()
        LOG.info("log_passthrough ran on node %s", task.node.label)

    @passthru("GET", "POST")
    def echo(self, task: Task, **arguments: Any) -> dict[str, Any]:
        """Answer with the node's UUID and the arguments."""
        return {"node": task.node.uuid, "arguments": arguments}

    @passthru("GET", "POST", for_driver=True)
    def driver_echo(self, **arguments: Any) -> dict[str, Any]:
        """Answer with the arguments."""
        return {"arguments": arguments}
