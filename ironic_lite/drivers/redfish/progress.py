"""What a Redfish step knows between two of its calls. It is stored in `task.progress`."""

from typing import Any

import msgspec
from msgspec import Struct, field

from ironic_lite.drivers.redfish import tasks
from ironic_lite.drivers.task import Task

_KEY = "redfish"


class Reboot(Struct, omit_defaults=True):
    was_off: bool
    # The boot override to put back, if the server is sent into firmware setup.
    override: dict[str, str | None] | None = None
    # The notes of `power.shut_down`.
    shutdown: dict[str, float] = field(default_factory=dict)
    stopped: bool = False
    # What the BMC showed of the boot before. It may go on showing that for a while.
    old_stage: str | None = None
    old_stage_time: str | None = None
    old_reset_time: str | None = None
    stage_has_moved: bool = False


class ChangeState(Struct, omit_defaults=True):
    """Times are as from `time.time()`."""

    # What the change compares with: a version, a digest or a time; or the members of a collection.
    before: str | None = None
    members_before: list[str] = field(default_factory=list)
    # None if the BMC lists no tasks.
    tasks_before: list[str] | None = None
    manager_reset_time: str | None = None
    # It takes a boot to act on the request.
    on_reset: bool = False

    first_try_at: float | None = None
    # Set before the request leaves, and cleared when it is known not to have been carried out.
    sent_at: float | None = None
    # The BMC is known to have taken the request.
    accepted: bool = False
    # The server error that came in place of an answer, and how often the request has been sent in vain.
    server_error: str | None = None
    failed_tries: int = 0
    # The BMC may still be at work on the request.
    timed_out: bool = False

    task: str | None = None
    task_state: tasks.State | None = None
    task_messages: str = ""
    pending_since: float | None = None
    unreadable_since: float | None = None
    ended_at: float | None = None

    reboot: Reboot | None = None
    restarted_at: float | None = None
    bmc_was_down: bool = False

    finished: bool = False
    failure: str | None = None


class OldVolume(Struct):
    collection: str
    path: str


class NewVolume(Struct, omit_defaults=True):
    collection: str
    raid_type: str = field(name="type")
    # None takes all the room that is left.
    size: int | None = field(name="bytes")
    drives: list[str]
    # The logical disk as it was asked for, with its controller and drives; and as it was built.
    asked: dict[str, Any]
    built: dict[str, Any] | None = None
    name_property: str = "Name"


class RaidPlan(Struct):
    delete: list[OldVolume]
    create: list[NewVolume]
    # The drives that must first be made fit for RAID.
    convert: list[str] = field(default_factory=list)


class Progress(Struct, omit_defaults=True):
    # When the BMC was first asked for the latest change. None until it has been asked for any.
    active_at: float | None = None
    # How many of the step's changes are made, and the state of the next.
    made: int = 0
    change: ChangeState = field(default_factory=ChangeState)
    plan: RaidPlan | None = None
    # The whole request has been checked.
    checked: bool = False


def load(task: Task) -> Progress:
    stored = task.progress
    return msgspec.convert(stored[_KEY] if _KEY in stored else _from_first_release(stored), Progress)


def store(task: Task, progress: Progress) -> None:
    """It reaches the database with the task's next save."""
    task.progress[_KEY] = msgspec.json.decode(msgspec.json.encode(progress))


def _from_first_release(stored: dict[str, Any]) -> dict[str, Any]:
    """A step that the first release began has untyped notes, at the top of `task.progress`."""
    notes, before = stored.get("change", {}), stored.get("change", {}).get("before")
    change = {
        "members_before" if isinstance(before, list) else "before": notes.get("applied_at", before),
        "on_reset": bool(notes.get("on_reset")),
        "first_try_at": notes.get("first_try"),
        "sent_at": notes.get("first_try") if notes.get("sent") else None,
        "accepted": "task" in notes,
        "task": notes.get("task"),
        "task_state": tasks.State.SUCCEEDED if notes.get("state") == "Completed" else None,
        "ended_at": notes.get("ended"),
        "restarted_at": notes.get("restarted"),
        "finished": "result" in notes,
        "failure": notes.get("result"),
    }
    if "was_off" in notes:
        change["reboot"] = {key: notes[key] for key in ("was_off", "override", "stopped") if key in notes}
        change["reboot"]["shutdown"] = {key: notes[key] for key in ("shutdown_by",) if key in notes}
    kept = {key: stored[key] for key in ("active_at", "made", "plan") if key in stored}
    return kept | {"change": change, "checked": "active_at" in stored}
