"""Choosing the boot device for a flow. A request to the API names its own persistence, and does not come here."""

from oslo_utils import strutils

from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

_KEY = "force_persistent_boot_device"
_CHOICES = {"always": True, "never": False, "default": None}
PROPERTIES = {_KEY: "Always or Never makes every choice of boot device persistent, or none. Optional."}


def forced_persistence(node: Node) -> bool | None:
    value = str(node.driver_info.get(_KEY) or "default").strip().lower()
    if value in _CHOICES:
        return _CHOICES[value]
    try:
        # It was once a flag, where false meant the default.
        return strutils.bool_from_string(value, strict=True) or None
    except ValueError:
        raise DriverInfo(node).invalid(_KEY, "Always, Default or Never") from None


def lasts(node: Node, persistent: bool) -> bool:
    """Whether a choice is for every boot, where the flow alone would say `persistent`."""
    forced = forced_persistence(node)
    return persistent if forced is None else forced


def choose(task: Task, device: str, *, persistent: bool) -> None:
    task.driver.management.set_boot_device(task, device, persistent=lasts(task.node, persistent))
