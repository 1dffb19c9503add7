"""The BMC's tasks: its reports on work that goes on after the reply."""

import enum
import re
from dataclasses import dataclass

from ironic_lite.drivers.redfish import faults
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.documents import Document, Reply, canonical, describe_messages, link, objects, text

_TASK_PATH = re.compile(r"/(Tasks|TaskMonitors?|Jobs)/[^/]", re.IGNORECASE)
_AWAITS_RESET = re.compile(r"Res(et|tart)Required|AwaitTo(Update|Activate)")
_UPDATE = re.compile(r"update|firmware|flash", re.IGNORECASE)


class State(enum.StrEnum):
    # It has not begun, or waits for something, such as a boot.
    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    # A BMC forgets its tasks when it restarts, and some do as soon as a task ends.
    GONE = "gone"


_STATES = {
    **dict.fromkeys(("New", "Starting", "Pending", "Scheduled", "Suspended", "UserIntervention"), State.PENDING),
    **dict.fromkeys(("Exception", "Killed", "Cancelled", "Failed", "CompletedWithErrors"), State.FAILED),
    "Completed": State.SUCCEEDED,
}


@dataclass(frozen=True)
class Status:
    state: State
    messages: str = ""
    awaits_reset: bool = False
    is_update: bool = False

    @property
    def is_active(self) -> bool:
        return self.state in (State.PENDING, State.RUNNING)


def path_in(reply: Reply) -> str | None:
    """Of the task that a request has started, if any. The task itself is preferred, since it outlives its monitor."""
    own = link(reply.document)
    if own and ("TaskState" in reply.document or _TASK_PATH.search(own)):
        return own
    if reply.location and (reply.status == 202 or _TASK_PATH.search(reply.location)):
        return reply.location
    return None


def read(bmc: BMC, path: str) -> Status:
    try:
        reply = bmc.read(path)
    except faults.Refused as error:
        if error.code in (404, 410):
            return Status(State.GONE)
        # A monitor gives the failed operation's own status.
        if error.code in (400, 500):
            return Status(State.FAILED, str(error))
        raise
    if reply.status == 200 and not reply.document and reply.headers.get("content-length") != "0":
        raise faults.Malformed(f"{bmc.name} answered GET {path[:200]} with no task.")
    return _status(bmc, reply.document, is_accepted=reply.status == 202)


def _status(bmc: BMC, task: Document, is_accepted: bool) -> Status:
    # A monitor need not show a task: then its HTTP status tells.
    name = text(task, "TaskState") or text(task, "JobState") or ("Running" if is_accepted else "Completed")
    state = _STATES.get(name, State.RUNNING)
    if state is State.SUCCEEDED and "Critical" in (text(task, "TaskStatus"), text(task, "JobStatus")):
        state = State.FAILED
    messages = objects(task, "Messages") or objects(task, "@Message.ExtendedInfo")
    # Earlier messages of a task that goes on may be about a stage that is over.
    latest = str(messages if state is State.SUCCEEDED else messages[-1:]) + (text(task, "MessageId") or "")
    scheduled = bmc.vendor.scheduled_message
    is_scheduled = bool(scheduled and scheduled in latest) and state in (State.PENDING, State.RUNNING)
    purpose = f"{text(task, 'Name')} {text(task, 'Payload', 'TargetUri')} {messages[:1]}"
    return Status(
        State.PENDING if is_scheduled else state,
        describe_messages(messages) or text(task, "Message") or "",
        awaits_reset=is_scheduled or bool(_AWAITS_RESET.search(latest)),
        is_update=bool(_UPDATE.search(purpose)),
    )


def listed(bmc: BMC) -> list[str] | None:
    """The paths of all tasks, or None if the BMC keeps no list that can be read."""
    service = bmc.get_if_readable(link(bmc.root, "Tasks") or link(bmc.root, "TaskService"))
    try:
        return bmc.paths(service, "Tasks") if link(service, "Tasks") else None
    except faults.Refused:
        return None


def started_since(bmc: BMC, before: list[str]) -> list[str]:
    known, now = set(map(canonical, before)), listed(bmc)
    if now is None:
        raise faults.Busy(f"{bmc.name} no longer lists its tasks.")
    return [path for path in now if canonical(path) not in known]
