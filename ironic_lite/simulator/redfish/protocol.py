"""What the parts of a simulated Redfish BMC share: its quirks, and the shape of resources and errors."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

ROOT = "/redfish/v1"
SYSTEM, MANAGER, CHASSIS = f"{ROOT}/Systems/1", f"{ROOT}/Managers/1", f"{ROOT}/Chassis/1"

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
