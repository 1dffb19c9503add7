"""The boot device, in IPMI's system boot options (IPMI 2.0, section 28.12)."""

import re
from contextlib import suppress
from typing import Any

from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.boot import kernels
from ironic_lite.drivers.ipmi import identity
from ironic_lite.drivers.ipmi.bmc import CHASSIS, Ipmi
from ironic_lite.drivers.ipmi.failures import Refused
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

SELECTORS = {"pxe": 0x04, "disk": 0x08, "safe": 0x0C, "cdrom": 0x14, "bios": 0x18}
# Under UEFI, Supermicro boots its disk with the selector that IPMI defines as remote media.
_SUPERMICRO_UEFI_DISK = 0x24
_SELECTOR_BITS = 0x3C
_SET, _GET = 0x08, 0x09
_VALID_BIT_CLEARING, _BOOT_FLAGS = 3, 5
_VALID, _PERSISTENT, _EFI = 0x80, 0x40, 0x20
_KEEP_PAST_TIMEOUT = 0x08
# In driver_internal_info, for a node with ipmi_force_boot_device.
_EVERY_BOOT, _NEXT_BOOT = "persistent_boot_device", "next_boot_device"


def validate(node: Node) -> None:
    _is_forced(node)
    _disables_timeout(node)


def read(ipmi: Ipmi, task: Task) -> dict[str, Any]:
    if device := _remembered(task.node):
        return {"boot_device": device, "persistent": _NEXT_BOOT not in task.node.driver_internal_info}
    # The valid bit is not consulted: some BMCs leave it clear beside the right device.
    flags, selector = ipmi.command(task, CHASSIS, _GET, [_BOOT_FLAGS, 0, 0])[2:4].ljust(2, b"\0")
    selector &= _SELECTOR_BITS
    if selector == _SUPERMICRO_UEFI_DISK and _is_supermicro(ipmi, task):
        selector = SELECTORS["disk"]
    device = next((name for name, known in SELECTORS.items() if known == selector), None)
    return {"boot_device": device, "persistent": bool(flags & _PERSISTENT)}


def choose(ipmi: Ipmi, task: Task, device: str, persistent: bool) -> None:
    is_forced = _is_forced(task.node)
    # A BMC that needs forcing may also refuse the persistent flag.
    _send(ipmi, task, device, persistent and not is_forced)

    def remember() -> None:
        remembered = task.node.driver_internal_info
        remembered.pop(_NEXT_BOOT, None)
        if is_forced:
            remembered[_EVERY_BOOT if persistent else _NEXT_BOOT] = device
        else:
            remembered.pop(_EVERY_BOOT, None)

    if is_forced or task.node.driver_internal_info.keys() & {_EVERY_BOOT, _NEXT_BOOT}:
        task.transaction(remember)
    power.note_boot_device(task, device, persistent)


def before_boot(ipmi: Ipmi, task: Task) -> None:
    """Tell a BMC that forgets its boot device again."""
    if device := _remembered(task.node):
        _send(ipmi, task, device, persistent=False)


def after_boot(task: Task) -> None:
    """A choice for one boot is used up only now, so that it survives a power-on that has to be tried again."""
    if _NEXT_BOOT in task.node.driver_internal_info:
        task.transaction(lambda: task.node.driver_internal_info.pop(_NEXT_BOOT, None))


def _send(ipmi: Ipmi, task: Task, device: str, persistent: bool) -> None:
    is_uefi = kernels.boot_mode(task.node) == "uefi"
    selector = SELECTORS[device]
    if is_uefi and device == "disk" and _is_supermicro(ipmi, task):
        selector = _SUPERMICRO_UEFI_DISK
    if _disables_timeout(task.node):
        # Otherwise the choice lapses unless the server starts within a minute. Not every BMC has the setting.
        with suppress(Refused):
            ipmi.command(task, CHASSIS, _SET, [_VALID_BIT_CLEARING, _KEEP_PAST_TIMEOUT])
    flags = _VALID | (_PERSISTENT if persistent else 0) | (_EFI if is_uefi else 0)
    ipmi.command(task, CHASSIS, _SET, [_BOOT_FLAGS, flags, selector, 0, 0, 0])


def _remembered(node: Node) -> str | None:
    device = node.driver_internal_info.get(_NEXT_BOOT) or node.driver_internal_info.get(_EVERY_BOOT)
    return device if device in SELECTORS and _is_forced(node) else None


def _is_forced(node: Node) -> bool:
    return DriverInfo(node).flag("ipmi_force_boot_device", False)


def _disables_timeout(node: Node) -> bool:
    return DriverInfo(node).flag("ipmi_disable_boot_timeout", CONF.ipmi.disable_boot_timeout)


def _is_supermicro(ipmi: Ipmi, task: Task) -> bool:
    """The BMC is asked too, because the node's vendor may be unset, or name a reseller."""
    if re.match(r"super\s?micro", str(task.node.properties.get("vendor")), re.IGNORECASE):
        return True
    return identity.maker_of_bmc(ipmi.sender(task)) == identity.SUPERMICRO
