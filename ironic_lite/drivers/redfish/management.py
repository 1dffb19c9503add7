import re
from collections.abc import Sequence
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers import power
from ironic_lite.drivers.interfaces import ManagementInterface
from ironic_lite.drivers.redfish import media
from ironic_lite.drivers.redfish.bmc import BMC, Document, Redfish, is_present
from ironic_lite.drivers.redfish.session import dig, link
from ironic_lite.drivers.task import Task
from ironic_lite.images.source import redact

_TARGETS = {"pxe": "Pxe", "disk": "Hdd", "cdrom": "Cd", "bios": "BiosSetup"}
_MODES = {"uefi": "UEFI", "bios": "Legacy"}
_LIGHTS = {"blinking": "Blinking", "off": "Off", "on": "Lit"}
_GRANT = re.compile(r"[0-9a-f]{64}-[0-9]+-[0-9a-f]{32}")
_READINGS = {
    "Fan": ("Thermal", "Fans"),
    "Temperature": ("Thermal", "Temperatures"),
    "Power": ("Power", "PowerSupplies"),
    "Voltage": ("Power", "Voltages"),
}


def _name_of(value: Any, names: dict[str, str]) -> str | None:
    return next((name for name, known in names.items() if known == value), None)


def _set_boot(bmc: BMC, **wanted: str) -> None:
    # Some BMCs take boot options only at a separate settings resource.
    pending = link(bmc.system, "@Redfish.Settings", "SettingsObject")
    settings = bmc.get(pending) if pending else {}
    takes_them = all(key in (settings.get("Boot") or ()) for key in wanted)
    bmc.patch(settings if takes_them else bmc.system, {"Boot": wanted})


def _lights(bmc: BMC) -> dict[str, Document]:
    holders = {"system": [bmc.system], "chassis": list(bmc.chassis())}
    return {
        f"{resource.get('UUID') or resource.get('Id')}@{component}": resource
        for component, resources in holders.items()
        for resource in resources
        if resource.get("IndicatorLED") or resource.get("LocationIndicatorActive") is not None
    }


def _light(bmc: BMC, indicator: str) -> Document:
    return _lights(bmc).get(indicator) or bmc.lacks(f'the indicator "{indicator}"')


class RedfishManagement(Redfish, ManagementInterface):
    def get_supported_boot_devices(self, task: Task) -> Sequence[str]:
        return list(_TARGETS)

    def get_boot_device(self, task: Task) -> dict[str, Any]:
        boot = BMC(task).system.get("Boot")
        enabled = dig(boot, "BootSourceOverrideEnabled")
        device = None if enabled == "Disabled" else _name_of(dig(boot, "BootSourceOverrideTarget"), _TARGETS)
        return {"boot_device": device, "persistent": enabled and enabled == "Continuous"}

    def set_boot_device(self, task: Task, device: str, persistent: bool = False) -> None:
        bmc, enabled = BMC(task), "Continuous" if persistent else "Once"
        allowed = dig(bmc.system, "Boot", "BootSourceOverrideEnabled@Redfish.AllowableValues")
        if device == "disk" and allowed and enabled not in allowed:
            # From the second boot on, the firmware's own order decides.
            enabled = "Once"
        _set_boot(bmc, BootSourceOverrideTarget=_TARGETS[device], BootSourceOverrideEnabled=enabled)
        power.note_boot_device(task, device, enabled == "Continuous")

    def get_boot_mode(self, task: Task) -> str | None:
        return _name_of(dig(BMC(task).system, "Boot", "BootSourceOverrideMode"), _MODES)

    def set_boot_mode(self, task: Task, mode: str) -> None:
        bmc = BMC(task)
        if not dig(bmc.system, "Boot", "BootSourceOverrideMode"):
            bmc.lacks("a choice of boot mode")
        _set_boot(bmc, BootSourceOverrideMode=_MODES[mode])

    def get_secure_boot_state(self, task: Task) -> bool | None:
        bmc = BMC(task)
        return bmc.follow(bmc.system, "SecureBoot").get("SecureBootEnable")

    def set_secure_boot_state(self, task: Task, state: bool) -> None:
        bmc = BMC(task)
        if state and dig(bmc.system, "Boot", "BootSourceOverrideMode") == "Legacy":
            raise errors.Invalid(f"Secure boot needs UEFI. Change the boot mode of node {task.node.label} first.")
        bmc.patch(bmc.follow(bmc.system, "SecureBoot"), {"SecureBootEnable": state})

    def inject_nmi(self, task: Task) -> None:
        bmc = BMC(task)
        bmc.act(bmc.system, "ComputerSystem.Reset", ResetType="Nmi")

    def get_sensors_data(self, task: Task) -> dict[str, dict[str, Any]]:
        bmc = BMC(task)
        found: dict[str, dict[str, Any]] = {}
        for chassis in bmc.chassis():
            groups = {name: bmc.follow(chassis, name) for name in ("Thermal", "Power") if link(chassis, name)}
            for kind, keys in _READINGS.items():
                for number, sensor in enumerate(filter(is_present, dig(groups, *keys) or ())):
                    name = f"{sensor.get('MemberId', number)}@{chassis.get('Id')}"
                    found.setdefault(kind, {})[name] = _reading(sensor)
        return found

    def get_supported_indicators(self, task: Task) -> dict[str, dict[str, Any]]:
        return {
            name: {"readonly": False, "states": list(_LIGHTS) if resource.get("IndicatorLED") else ["off", "on"]}
            for name, resource in _lights(BMC(task)).items()
        }

    def get_indicator_state(self, task: Task, indicator: str) -> str:
        resource = _light(BMC(task), indicator)
        if resource.get("IndicatorLED"):
            return _name_of(resource["IndicatorLED"], _LIGHTS) or "unknown"
        return "on" if resource["LocationIndicatorActive"] else "off"

    def set_indicator_state(self, task: Task, indicator: str, state: str) -> None:
        bmc = BMC(task)
        resource = _light(bmc, indicator)
        is_led = resource.get("IndicatorLED")
        bmc.patch(resource, {"IndicatorLED": _LIGHTS[state]} if is_led else {"LocationIndicatorActive": state == "on"})

    def get_virtual_media(self, task: Task) -> list[dict[str, Any]]:
        return [
            {
                "media_types": slot.get("MediaTypes") or [],
                "inserted": bool(slot.get("Inserted")),
                "image": _shown(slot.get("Image")),
            }
            for slot in media.slots(BMC(task))
        ]

    def attach_virtual_media(self, task: Task, device_type: str, image_url: str) -> None:
        media.insert(BMC(task), device_type, image_url)

    def detach_virtual_media(self, task: Task, device_types: Sequence[str] | None = None) -> None:
        media.eject(BMC(task), device_types)


def _shown(url: str | None) -> str | None:
    """Whoever has the URL of one of our ISOs can read the agent's token in it."""
    return url and _GRANT.sub("******", redact(url))


def _reading(sensor: Document) -> dict[str, Any]:
    flat = sensor | (sensor.get("Status") or {})
    return {
        re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower(): value
        for key, value in flat.items()
        if "@" not in key and isinstance(value, str | int | float)
    }
