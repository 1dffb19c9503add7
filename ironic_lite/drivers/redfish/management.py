from collections.abc import Sequence
from typing import Any

from ironic_lite import errors
from ironic_lite.drivers import downloads, power
from ironic_lite.drivers.interfaces import Identity, ManagementInterface
from ironic_lite.drivers.redfish import actions, boot_override, identity, inspect, media, sensor_report, sensors
from ironic_lite.drivers.redfish.accounts import RedfishPasswordRotation
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.boot_override import BootOverride
from ironic_lite.drivers.redfish.documents import Document, flag, identifier, link, strings, text
from ironic_lite.drivers.task import Task
from ironic_lite.images.source import redact

_HEALTHS = {"ok": "OK", "warning": "Warning", "critical": "Critical"}
_LED_VALUES = {"blinking": "Blinking", "off": "Off", "on": "Lit"}


def _indicators(bmc: BMC) -> dict[str, Document]:
    holders = {"system": [bmc.system], "chassis": bmc.chassis()}
    return {
        f"{text(resource, 'UUID') or identifier(resource)}@{component}": resource
        for component, resources in holders.items()
        for resource in resources
        if text(resource, "IndicatorLED") or flag(resource, "LocationIndicatorActive") is not None
    }


def _indicator(bmc: BMC, name: str) -> Document:
    return _indicators(bmc).get(name) or bmc.lacks(f'the indicator "{name}"')


def _indicator_states(resource: Document) -> list[str]:
    if not text(resource, "IndicatorLED"):
        return ["off", "on"]
    allowed = strings(resource, f"IndicatorLED{actions.ALLOWABLE}")
    return [state for state, value in _LED_VALUES.items() if not allowed or value in allowed]


class RedfishManagement(Redfish, RedfishPasswordRotation, ManagementInterface):
    def get_supported_boot_devices(self, task: Task) -> Sequence[str]:
        """Those that the BMC allows; while it cannot be asked, all that Redfish has."""
        try:
            found = BootOverride(BMC(task)).supported_devices()
        except (errors.Invalid, errors.BMCError):
            return list(dict.fromkeys(boot_override.DEVICES.values()))
        return found or BMC(task).lacks("a boot override")

    def get_boot_device(self, task: Task) -> dict[str, Any]:
        device, persistent = BootOverride(BMC(task)).device()
        return {"boot_device": device, "persistent": persistent}

    def set_boot_device(self, task: Task, device: str, persistent: bool = False) -> None:
        BootOverride(BMC(task)).set_device(device, persistent)
        power.note_boot_device(task, device, persistent)

    def get_boot_mode(self, task: Task) -> str | None:
        return boot_override.MODES.get(BootOverride(BMC(task)).mode or "")

    def set_boot_mode(self, task: Task, mode: str) -> None:
        BootOverride(BMC(task)).set_mode(mode)

    def get_secure_boot_state(self, task: Task) -> bool | None:
        bmc = BMC(task)
        return flag(bmc.follow(bmc.system, "SecureBoot"), "SecureBootEnable")

    def set_secure_boot_state(self, task: Task, state: bool) -> None:
        bmc = BMC(task)
        resource = bmc.follow(bmc.system, "SecureBoot")
        if state and BootOverride(bmc).requested(boot_override.MODE) == "Legacy":
            raise errors.Invalid(f"Secure boot needs UEFI. Change the boot mode of node {task.node.label} first.")
        settings = bmc.get_if_readable(link(resource, "@Redfish.Settings", "SettingsObject"))
        holder = settings if "SecureBootEnable" in settings else resource
        if flag(holder, "SecureBootEnable") is not state:
            bmc.patch(holder, {"SecureBootEnable": state})

    def inject_nmi(self, task: Task) -> None:
        bmc = BMC(task)
        bmc.change(actions.require(bmc, bmc.system, "ComputerSystem.Reset").request({"ResetType": "Nmi"}).send)

    def get_health(self, task: Task) -> str | None:
        system = BMC(task).system
        found = text(system, "Status", "Health") or text(system, "Status", "HealthRollup") or ""
        return _HEALTHS.get(found.lower())

    def get_identity(self, task: Task) -> Identity:
        return identity.read(BMC(task))

    def get_mac_addresses(self, task: Task) -> Sequence[str]:
        return inspect.mac_addresses(BMC(task))

    def get_sensor_report(self, task: Task) -> dict[str, dict[str, Any]]:
        return sensor_report.read(BMC(task))

    def get_sensors_data(self, task: Task) -> dict[str, dict[str, Any]]:
        return sensors.read(BMC(task))

    def get_supported_indicators(self, task: Task) -> dict[str, dict[str, Any]]:
        return {
            name: {"readonly": False, "states": _indicator_states(resource)}
            for name, resource in _indicators(BMC(task)).items()
        }

    def get_indicator_state(self, task: Task, indicator: str) -> str:
        resource = _indicator(BMC(task), indicator)
        if led := text(resource, "IndicatorLED"):
            return next((state for state, value in _LED_VALUES.items() if value == led), "unknown")
        return "on" if resource["LocationIndicatorActive"] else "off"

    def set_indicator_state(self, task: Task, indicator: str, state: str) -> None:
        bmc = BMC(task)
        resource = _indicator(bmc, indicator)
        if state not in _indicator_states(resource):
            bmc.lacks(f'the state "{state}" for the indicator "{indicator}"')
        if text(resource, "IndicatorLED"):
            bmc.patch(resource, {"IndicatorLED": _LED_VALUES[state]})
        else:
            bmc.patch(resource, {"LocationIndicatorActive": state == "on"})

    def get_virtual_media(self, task: Task) -> list[dict[str, Any]]:
        return [
            {
                "media_types": strings(slot, "MediaTypes") or [],
                "inserted": media.is_loaded(slot),
                "image": _without_secrets(media.image_in(slot)),
            }
            for slot in media.slots(BMC(task))
        ]

    def attach_virtual_media(self, task: Task, device_type: str, image_url: str) -> None:
        media.insert(BMC(task), device_type, image_url)

    def detach_virtual_media(self, task: Task, device_types: Sequence[str] | None = None) -> None:
        media.eject(BMC(task), device_types)


def _without_secrets(url: str | None) -> str | None:
    """Whoever has the URL of one of our ISOs can read the agent's token in it."""
    return url and downloads.GRANT.sub("******", redact(url))
