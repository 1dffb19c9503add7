"""Changes that a BMC makes in its own time: asked for once, followed without a thread, and verified."""

import abc
import re
import time
from collections.abc import Callable, Iterable
from typing import Any

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.agent import ramdisk
from ironic_lite.drivers.redfish.bmc import BMC, Document
from ironic_lite.drivers.redfish.session import Refused, Silent, dig, document_of, link, location_of
from ironic_lite.drivers.steps import Waiting
from ironic_lite.drivers.task import Task

_POLL_SECONDS = 10
_FAILED = ("Exception", "Killed", "Cancelled")
# Standard message IDs, and the one by which an iDRAC says that a job is scheduled.
_AWAITS_RESET = re.compile(r"ResetRequired|AwaitTo(Update|Activate)|JCP001")
_OVERRIDE = ("BootSourceOverrideTarget", "BootSourceOverrideEnabled")


def messages_of(document: Any) -> str:
    found = (each.get("Message") or each.get("MessageId") for each in dig(document, "Messages") or ())
    return " ".join(filter(None, found))[:1000]


def grace() -> float:
    """How long to leave alone a BMC that may still be at work, though it does not say so."""
    return float(CONF.redfish.apply_timeout / 4)


class Change(abc.ABC):
    """It is built anew for each call of its step; what it knows is in `notes`."""

    # Set by `carry_out`.
    bmc: BMC
    notes: dict[str, Any]

    title: str
    # Seconds to do nothing after the BMC's task has ended.
    pause: float = 0

    @abc.abstractmethod
    def prepare(self) -> Waiting | None:
        """Check the request, and note how things stand. Set notes["on_reset"] if it takes a reboot to act on it."""

    @abc.abstractmethod
    def submit(self) -> Any:
        """Ask the BMC, and return its reply. Never called again once the BMC may have heard it."""

    @abc.abstractmethod
    def missing(self) -> str | None:
        """What shows that the change has not been made, or None if it has."""

    def restart_delay(self) -> float | None:
        """Seconds after the task's end at which to restart though the BMC has not asked for it; None for never."""
        return None

    def restart(self) -> Waiting | None:
        """Reboot the server, in stages that are not repeated."""
        task, notes = self.bmc.task, self.notes
        node = task.node
        if "was_off" not in notes:
            notes["was_off"] = self.bmc.system.get("PowerState") == "Off"
            # Otherwise it would start whatever is on its disks, only to have the power cut.
            if notes["was_off"] or node.ramdisk.purpose:
                notes["override"] = {key: dig(self.bmc.system, "Boot", key) for key in _OVERRIDE}
            ramdisk.flush(task)
            task.save()
        if not notes.get("stopped"):
            patience = CONF.conductor.workload_shutdown_timeout
            runs_workload = "override" not in notes and task.flow == "service"
            if runs_workload and patience and not node.disable_power_off and power.shut_down(task, notes, patience):
                return _waiting("the operating system to shut down")
            ramdisk.turn_off(task)
            if "override" in notes:
                self._override(dict(zip(_OVERRIDE, ("BiosSetup", "Once"), strict=True)))
            notes["stopped"] = True
            task.save()
        ramdisk.turn_on(task)
        return None

    def _override(self, boot: Document) -> None:
        try:
            self.bmc.patch(self.bmc.follow(self.bmc.system), {"Boot": boot})
        except Refused as error:
            self.bmc.task.node.note("boot", f"The boot device around {self.title} was not set. {error}", "WARNING")

    def advance(self) -> Waiting | None:
        notes = self.notes
        if "sent" not in notes and (preparing := self._send()):
            return preparing
        if "result" not in notes:
            try:
                if waiting := self._follow():
                    return waiting
                notes["result"] = None
            except errors.StepFailed as error:
                notes["result"] = str(error)
        if "override" in notes:
            before = notes["override"]
            self._override(before if before[_OVERRIDE[1]] in ("Once", "Continuous") else {_OVERRIDE[1]: "Disabled"})
        if notes.get("was_off"):
            ramdisk.turn_off(self.bmc.task)
        if notes["result"]:
            raise errors.StepFailed(notes["result"])
        return None

    def _send(self) -> Waiting | None:
        notes, task = self.notes, self.bmc.task
        if preparing := self.prepare():
            return preparing
        notes["sent"] = True
        task.progress["active_at"] = notes.setdefault("first_try", time.time())
        task.save()
        try:
            reply = self.submit()
        except Silent as error:
            task.node.note("step", f"It is not known whether the BMC took {self.title}. {error}", "WARNING")
        except Refused as error:
            if not error.busy:
                raise errors.StepFailed(str(error)) from None
            del notes["sent"]
            raise
        else:
            body = document_of(reply)
            # The task outlives its monitor.
            own = link(body) if "TaskState" in body else None
            notes["task"] = own or (location_of(reply) if reply.status_code == 202 else None)
            task.save()
        return None

    def _is_running(self) -> bool:
        notes = self.notes
        if not notes.get("task") or "ended" in notes:
            return False
        try:
            reply = self.bmc.read(notes["task"])
        except Refused as error:
            # A BMC forgets its tasks when it restarts. A monitor gives a failed operation's own status.
            if error.code in (404, 410):
                return False
            if error.code == 400 and not error.busy:
                raise errors.StepFailed(f"The BMC failed at {self.title}. {error}") from None
            raise
        found = document_of(reply)
        state = found.get("TaskState") or ("Running" if reply.status_code == 202 else "Completed")
        if state in _FAILED or (state == "Completed" and found.get("TaskStatus") == "Critical"):
            raise errors.StepFailed(f"The BMC failed at {self.title} ({state}). {messages_of(found)}")
        # Earlier messages of a running task may be about a stage that is over.
        latest = (found.get("Messages") or [])[0 if state == "Completed" else -1 :]
        notes["on_reset"] = notes.get("on_reset") or bool(_AWAITS_RESET.search(str(latest)))
        notes["state"] = state
        return state != "Completed"

    def _follow(self) -> Waiting | None:
        notes, now = self.notes, time.time()
        if self._is_running():
            is_due = notes["on_reset"] and notes["state"] != "Running"
            return (is_due and self._restart_once()) or _waiting(f"the BMC's task for {self.title}")
        ended = notes.setdefault("ended", now) + self.pause
        if now < ended:
            return _waiting(f"the pause after {self.title}")
        if not (missing := self.missing()):
            return None
        delay = 0 if notes.get("on_reset") else self.restart_delay()
        if delay is not None and "restarted" not in notes:
            if now >= ended + delay and (stopping := self._restart_once()):
                return stopping
        elif now >= max(ended, notes.get("restarted", 0)) + CONF.redfish.apply_timeout:
            raise errors.StepFailed(f"{missing}, {CONF.redfish.apply_timeout} s (apply_timeout) after {self.title}.")
        return _waiting(f"{self.title} to show")

    def _restart_once(self) -> Waiting | None:
        if "restarted" not in self.notes:
            if stopping := self.restart():
                return stopping
            self.notes["restarted"] = time.time()
            self.bmc.task.save()
        return None


def _waiting(reason: str) -> Waiting:
    return Waiting(reason, poll=_POLL_SECONDS, alive_at=time.time())


def carry_out(task: Task, changes: Iterable[Change], then: Callable[[], None]) -> Waiting | None:
    """Make the changes in order, then call `then()`. Every call of the step must pass the same changes."""
    progress = task.progress
    try:
        waiting = _advance(task, changes)
        if waiting is None:
            then()
    except errors.BMCError as error:
        # Until something has been asked of it, a BMC has no excuse.
        if "active_at" not in progress:
            raise
        waiting = _waiting(f"the BMC to come back ({error})")
    if waiting and time.time() > progress.get("active_at", time.time()) + CONF.redfish.job_timeout:
        # The power is left alone: the BMC may be writing flash.
        raise errors.StepFailed(
            f"Timed out after {CONF.redfish.job_timeout} s (job_timeout), waiting for {waiting.reason}."
        )
    return waiting


def _advance(task: Task, changes: Iterable[Change]) -> Waiting | None:
    progress = task.progress
    for number, change in enumerate(changes):
        if number >= progress.get("made", 0):
            change.bmc, change.notes = BMC(task), progress.setdefault("change", {})
            if waiting := change.advance():
                return waiting
            progress |= {"made": number + 1, "change": {}}
    return None
