"""Running a driver's own code up to its first write, which is never sent."""

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from ironic_lite import errors
from ironic_lite.drivers.interfaces import Identity
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

T = TypeVar("T")

_NODE_NAME = "checked"


class WouldWrite(Exception):
    """The driver has made all its checks, and now asks for a change. No driver catches this."""

    def __init__(self, body: object = None) -> None:
        self.body = body if isinstance(body, dict) else {}


class LimitReached(Exception):
    """The command has used up its requests, bytes or time. No driver catches this."""


class Works(enum.StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Verdict:
    works: Works
    reason: str
    # Of an operation with choices, those that work: boot devices, RAID levels, firmware components or protocols.
    supported: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SystemReport:
    # Its Redfish path; None over IPMI.
    path: str | None
    identity: Identity
    # The make whose habits the driver allows for.
    recognised_as: str | None
    driver: str
    driver_info: dict[str, Any]
    operations: dict[str, Verdict]


# Each name is public: it is in the JSON output, and --require takes it.
OPERATIONS = {
    "power": "Power",
    "soft_power": "Soft power off",
    "nmi": "NMI",
    "boot_device": "Boot device",
    "persistent_boot": "Persistent boot",
    "boot_mode": "Boot mode",
    "secure_boot": "Secure boot",
    "virtual_media": "Virtual media",
    "bios_settings": "BIOS settings",
    "bios_reset": "BIOS reset",
    "firmware_by_url": "Firmware by URL",
    "firmware_by_upload": "Firmware by upload",
    "raid": "RAID",
    "sensors": "Sensors",
    "inspection": "Inspection",
}


class _UnstoredTask:
    """What the drivers use of a task, for a node that is in no database."""

    run = None
    flow = ""

    def __init__(self, node: Node, check_lease: Callable[[], None]) -> None:
        self.node, self.check_lease = node, check_lease
        self.progress: dict[str, Any] = {}

    def save(self) -> None:
        pass

    def transaction(self, work: Callable[[], T]) -> T:
        return work()


def new_node(driver: str, driver_info: dict[str, Any]) -> Node:
    node = Node.new(name=_NODE_NAME, driver=driver, driver_info=driver_info)
    # Its history would go to a database.
    node.note = lambda *_, **__: None  # type: ignore[method-assign]
    return node


def new_task(node: Node, before_write: Callable[[], None] = lambda: None) -> Task:
    return cast(Task, _UnstoredTask(node, before_write))


def explain(error: Exception) -> str:
    """The driver's message, without the name of a node that the user never made."""
    return str(error).replace(f" of node {_NODE_NAME}", "")


def first_write(operation: Callable[[], object]) -> dict[str, Any]:
    """The body of the first write; empty if it has none, or if there was nothing to change. A refusal is raised."""
    try:
        operation()
    except WouldWrite as write:
        return write.body
    return {}


def _says_nothing(error: errors.Error) -> bool:
    """A BMC that is busy, or has ended the session, may still have the feature."""
    return isinstance(error, errors.BMCBusy | errors.BMCLoginRefused | errors.BMCCertificateError)


def try_each(choices: Iterable[str], operation: Callable[[str], object]) -> tuple[list[str], list[str]]:
    """The choices that the driver would carry out, and its reasons to refuse the others."""
    accepted, reasons = [], []
    for choice in choices:
        try:
            first_write(lambda: operation(choice))  # noqa: B023 (it is called at once)
            accepted.append(choice)
        except errors.Error as error:
            if _says_nothing(error):
                raise
            reasons.append(explain(error))
    return accepted, list(dict.fromkeys(reasons))


def judge(check: Callable[[], Verdict]) -> Verdict:
    try:
        return check()
    except LimitReached as limit:
        return Verdict(Works.UNKNOWN, str(limit))
    except errors.Error as error:
        return Verdict(Works.UNKNOWN if _says_nothing(error) else Works.NO, explain(error))


def of_sensors(found: dict[str, dict[str, Any]]) -> Verdict:
    if not found:
        return Verdict(Works.NO, "The BMC shows no sensor.")
    counts = ", ".join(f"{kind} ({len(sensors)})" for kind, sensors in found.items())
    return Verdict(Works.YES, f"It has sensors for: {counts}.", list(found))
