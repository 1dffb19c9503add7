"""What the parts of a simulated Redfish BMC share: its quirks, and the shape of resources and errors."""

import email
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

ROOT = "/redfish/v1"
SYSTEM, MANAGER, CHASSIS = f"{ROOT}/Systems/1", f"{ROOT}/Managers/1", f"{ROOT}/Chassis/1"
RAID_SERVICE = f"{SYSTEM}/Oem/Dell/DellRaidService"

Document = dict[str, Any]


class Quirk(StrEnum):
    """Ways in which real BMCs differ."""

    NO_SESSIONS = "has only basic authentication"
    BLANK_MAC = "lists a second NIC with an empty MAC"
    WEAK_ETAG = "gives a weak ETag, and accepts only its strong form"
    USELESS_ETAG = "gives a weak ETag, and accepts none"
    EMPTY_ETAG = "gives an empty ETag, and accepts none"
    MEDIA_NEEDS_PROTOCOL = "demands TransferProtocolType"
    MEDIA_REFUSES_FLAGS = "refuses Inserted and WriteProtected"
    MEDIA_EJECT_FAILS_IF_EMPTY = "fails to eject from an empty drive"
    MEDIA_UNDER_SYSTEM = "has its virtual media under the system"
    BUSY_AFTER_POWER = "refuses each power action after the first, once"
    BIOS_AT_ONCE = "applies BIOS settings without a reboot"
    RAID_ON_RESET = "changes volumes only during a boot"
    FORGETS_TASKS = "drops a task as soon as it ends"

    # These last for the server's `busy_seconds`.
    POWER_ON_CONFLICT = "answers On with 409 for a while after ForceOff"
    POWER_SETTLES = "refuses power actions for a while after each one"
    SLOW_EJECT = "answers InsertMedia with 500 for a while after an eject"
    STALE_BOOT_PROGRESS = "shows the last boot's progress while off, and for a while after power-on"

    BUSY_IN_POST = "takes no boot device while the server is in its firmware"
    ONCE_ONLY = "says that it has no lasting boot override"
    REFUSES_CONTINUOUS = "has no lasting boot override, and does not say so"
    REFUSES_SAME_DURATION = "refuses the BootSourceOverrideEnabled that it has already"
    MODE_FALLS_BACK = "goes back to Legacy when it gets a boot device alone"
    WHOLE_OVERRIDE_ONLY = "takes the boot device, its duration and the mode only together"
    BOOT_IN_SETTINGS = "takes the boot device only at the system's settings resource"
    USB_CD = "allows Cd, but boots its virtual drive as UsbCd"
    ACTION_INFO = "lists its reset types in an ActionInfo resource"
    NO_SOFT_OFF = "has no graceful shutdown"
    SECOND_DRIVE_FIRST = "lists virtual drive 2 before 1, and boots only from 1"
    MEDIA_BY_PATCH = "has no actions on its virtual drive"
    MEDIA_NEEDS_LOGIN = "demands UserName and Password for every image"
    UNLICENSED = "lacks the licence for virtual media and secure boot"
    HOST_INTERFACE = "lists its own link to the server among the NICs"
    NICS_OFF_WITH_HOST = "calls every NIC disabled while the server is off"
    NEWER_SENSORS = "has Sensors and ThermalSubsystem, on a chassis that the system does not link to"
    MULTIPART_ONLY = "takes firmware only as a multipart upload"
    PUSH_ONLY = "takes firmware only as a plain upload"
    STAGES_SILENTLY = "does not say that an update needs a boot"
    FLASHES_IN_POST = "keeps an update's task scheduled until the next boot"
    PARALLEL_UPDATES = "takes a second update while one runs"
    NO_TASK_LIST = "has no list of its tasks"
    LINKED_CONTROLLERS = "has its RAID levels under Controllers, and a storage with no controller"
    NON_RAID_DRIVES = "needs its drives converted before they can hold a volume"


@dataclass(frozen=True)
class Make:
    manufacturer: str
    habits: frozenset[Quirk]
    bmc_model: str = "Simulated BMC"


def _make(manufacturer: str, habits: str, bmc_model: str = "Simulated BMC") -> Make:
    return Make(manufacturer, frozenset(Quirk[name] for name in habits.split()), bmc_model)


# What has been reported of each make, over its several generations.
MAKES = {
    "ami": _make("GIGABYTE", "WHOLE_OVERRIDE_ONLY ACTION_INFO MEDIA_NEEDS_PROTOCOL WEAK_ETAG"),
    "dell": _make(
        "Dell Inc.",
        "POWER_ON_CONFLICT SLOW_EJECT SECOND_DRIVE_FIRST MEDIA_UNDER_SYSTEM FLASHES_IN_POST LINKED_CONTROLLERS "
        "NON_RAID_DRIVES",
        "17G Monolithic",
    ),
    "hpe": _make("HPE", "BUSY_IN_POST POWER_SETTLES STAGES_SILENTLY LINKED_CONTROLLERS"),
    "lenovo": _make("Lenovo", "ONCE_ONLY MEDIA_BY_PATCH MEDIA_UNDER_SYSTEM HOST_INTERFACE"),
    "nvidia": _make("NVIDIA", "BOOT_IN_SETTINGS ACTION_INFO NEWER_SENSORS MULTIPART_ONLY MEDIA_NEEDS_LOGIN"),
    "supermicro": _make("Supermicro", "USB_CD MODE_FALLS_BACK MEDIA_REFUSES_FLAGS HOST_INTERFACE ACTION_INFO"),
}


@dataclass
class Reply:
    status: int = 204
    document: Document | None = None
    headers: dict[str, str] = field(default_factory=dict)


class Fault(Exception):
    def __init__(self, status: int, message_id: str, message: str, *arguments: str) -> None:
        code = message_id if "." in message_id else f"Base.1.8.{message_id}"
        info = {"MessageId": code, "Message": message, "MessageArgs": arguments, "Severity": "Critical"}
        self.reply = Reply(status, {"error": {"code": code, "message": message, "@Message.ExtendedInfo": [info]}})


class Period:
    """A stretch of time that can be started again."""

    def __init__(self) -> None:
        self._ends_at = 0.0

    def start(self, seconds: float) -> None:
        self._ends_at = time.monotonic() + seconds

    @property
    def is_running(self) -> bool:
        return time.monotonic() < self._ends_at


# By method and path: takes the request's body.
Handlers = dict[tuple[str, str], Callable[[Document], Reply | None]]


def ref(path: str) -> Document:
    return {"@odata.id": path}


def actions(path: str, *names: str) -> Document:
    return {f"#{name}": {"target": f"{path}/Actions/{name}"} for name in names}


def collection(path: str, members: Iterable[Document], **properties: Any) -> dict[str, Document]:
    """By path, the collection and each of its members."""
    found = {f"{path}/{member['Id']}": member for member in members}
    return {path: {"Members": [*map(ref, found)], "Members@odata.count": len(found), **properties}, **found}


def choice(name: str, value: Any, allowed: Iterable[Any]) -> Any:
    if value not in list(allowed):
        raise Fault(400, "PropertyValueNotInList", f"The value of {name} is not one of those allowed.", name)
    return value


def read_upload(content_type: str, body: bytes) -> Document | None:
    """An upload's image as "UpdateFile", and its parameters if it is a form. None if the body is not an upload."""
    if content_type == "application/octet-stream":
        return {"UpdateFile": body}
    if not content_type.startswith("multipart/form-data"):
        return None
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    parts: Document = {
        str(part.get_param("name", header="content-disposition")): part.get_payload(decode=True) for part in form.walk()
    }
    if not {"UpdateParameters", "UpdateFile"} <= parts.keys():
        raise Fault(400, "PropertyMissing", "The form needs UpdateParameters and UpdateFile.")
    return {"UpdateFile": parts["UpdateFile"], "UpdateParameters": json.loads(parts["UpdateParameters"])}
