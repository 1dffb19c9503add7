import random
import re
import time
from contextlib import suppress
from typing import Any, ClassVar

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads, node_images
from ironic_lite.drivers.interfaces import FIRMWARE_SETTINGS, FirmwareInterface
from ironic_lite.drivers.redfish import (
    changes,
    faults,
    firmware_components,
    firmware_lock,
    firmware_transfer,
    manager_restart,
    progress,
    tasks,
)
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.documents import Document, Reply, flag, text
from ironic_lite.drivers.redfish.firmware_components import Component
from ironic_lite.drivers.steps import Outcome, Waiting, step
from ironic_lite.drivers.task import Task
from ironic_lite.objects.runs import WaitKind

# There is no standard message for it.
_ALREADY_INSTALLED = re.compile(
    r"same (firmware )?version|version is (the )?same|already (installed|up.to.date)|is identical", re.IGNORECASE
)
# How many of the BMC's newest and oldest tasks are read, to find an update that somebody else has started.
_TASKS_TO_READ = 5


def _source(task: Task, image: dict[str, Any]) -> images.Source:
    return node_images.for_operator(task.node, image["url"], image.get("checksum"))


def _plan_transfer(
    bmc: BMC, service: Document, component: Component, image: dict[str, Any]
) -> firmware_transfer.Send | Waiting:
    source = _source(bmc.task, image)
    file = None if firmware_transfer.is_fetched_from_origin(bmc, service, source) else downloads.fetch(source)
    return file if isinstance(file, Waiting) else firmware_transfer.plan(bmc, service, component, source, file)


class _Flash(changes.Change):
    def __init__(self, image: dict[str, Any]) -> None:
        self.image, self.component = image, image["component"]
        self.title = f"the update of the {self.component} firmware"
        self.pause = image.get("wait", 0)

    def prepare(self) -> Waiting | None:
        service = firmware_transfer.update_service(self.bmc)
        if self._is_another_update_running(service):
            self.start_clock()
            return changes.waiting("another firmware update on the BMC to end")
        if not (component := firmware_components.read(self.bmc, self.component)):
            # It was there when the request was checked. A BMC that has just restarted needs time to find it again.
            self.start_clock()
            return changes.waiting(f"the BMC to show the component {self.component}")
        planned = _plan_transfer(self.bmc, service, component, self.image)
        if isinstance(planned, Waiting):
            return planned
        self.send, self.state.before = planned, component.version
        if self.component == "bmc":
            manager_restart.start_watching(self.bmc, self.state)
        return None

    def _is_another_update_running(self, service: Document) -> bool:
        if flag(service, "HttpPushUriTargetsBusy"):
            return True
        listed = tasks.listed(self.bmc) or []
        # BMCs differ in which end of the list is the new one.
        for path in dict.fromkeys(listed[:_TASKS_TO_READ] + listed[-_TASKS_TO_READ:]):
            with suppress(faults.Refused):
                status = tasks.read(self.bmc, path)
                if status.is_update and status.state is tasks.State.RUNNING:
                    return True
        return False

    def submit(self) -> Reply:
        return self.send()

    def _version(self) -> str | None:
        component = firmware_components.read(self.bmc, self.component)
        return component.version if component else None

    def was_received(self) -> bool | None:
        if self._version() not in (None, self.state.before):
            return True
        return True if self.component == "bmc" and manager_restart.by_reset_time(self.bmc, self.state) else None

    def may_own(self, status: tasks.Status) -> bool:
        return status.is_update

    def task_failed(self, status: tasks.Status) -> None:
        if not _ALREADY_INSTALLED.search(status.messages):
            super().task_failed(status)

    def is_task_waiting_for_boot(self) -> bool:
        # The task for a NIC may stay at its start until the server boots, without saying so.
        is_stuck = time.time() > (self.state.pending_since or 0) + changes.short_grace()
        return self.state.on_reset or (is_stuck and self.component != "bmc")

    def missing(self) -> str | None:
        version = self._version()
        if version is None:
            return f"The BMC shows no version of the {self.component} firmware"
        if version != self.state.before:
            return None
        if self._is_reinstalled():
            self.bmc.task.node.note(
                "step", f"The {self.component} firmware is at {version} after its update, as it was before.", "WARNING"
            )
            return None
        return f"The {self.component} firmware shows no other version than {version}"

    def _is_reinstalled(self) -> bool:
        """Whether an unchanged version is the result: the update ended well, and whatever activates it is over."""
        state = self.state
        if _ALREADY_INSTALLED.search(state.task_messages) and not state.on_reset:
            return True
        ended_well = state.task_state is tasks.State.SUCCEEDED or (state.accepted and not state.task)
        if self.component != "bmc":
            # Some BMCs always show the same boot progress.
            is_overdue = self.since_restart() > changes.long_grace() and self.bmc.vendor.is_past_post(self.bmc.system)
            return ended_well and (self.has_booted() or is_overdue)
        if manager_restart.has_happened(self.bmc, state):
            # A BMC that restarts by itself to end its update takes the task with it.
            return ended_well or (state.accepted and not state.restarted_at)
        return ended_well and self.since_restart() > changes.short_grace()

    def restart_delay(self) -> float | None:
        if not self.state.accepted and self.component == "bmc":
            return None
        if self.state.task_state is not tasks.State.SUCCEEDED:
            # A flash may be under way, with nothing to show for it.
            return changes.long_grace()
        # Most BMCs restart by themselves after their own update.
        return changes.short_grace() if self.component == "bmc" else 0

    def restart(self) -> Waiting | None:
        if self.component != "bmc":
            return super().restart()
        request = manager_restart.request(self.bmc)
        manager_restart.start_watching(self.bmc, self.state)
        # It may go down before it answers.
        with suppress(faults.OutcomeUnknown):
            self.bmc.change(request.send)
        return None


def _check(task: Task, settings: list[dict[str, Any]]) -> Waiting | None:
    """Nothing is flashed until every image is known to be there, sound, and able to reach the BMC."""
    bmc = BMC(task)
    known, service = firmware_components.read_all(bmc), firmware_transfer.update_service(bmc)
    for image in settings:
        _source(task, image).validate(require_checksum=False)
        if image["component"] not in known:
            raise errors.Invalid(f'There is no component "{image["component"]}". Known: {", ".join(known) or "none"}.')
    planned = [_plan_transfer(bmc, service, known[image["component"]], image) for image in settings]
    return next((each for each in planned if isinstance(each, Waiting)), None)


def _reboots_server(args: dict[str, Any]) -> bool:
    return any(image["component"] != "bmc" for image in args["settings"])


class RedfishFirmware(Redfish, FirmwareInterface):
    properties: ClassVar[dict[str, str]] = {
        **Redfish.properties,
        "redfish_firmware_transfer": "How firmware reaches the BMC: auto, url or upload. Optional.",
    }

    def validate(self, task: Task) -> None:
        super().validate(task)
        firmware_transfer.preference(task.node)

    def read_components(self, task: Task) -> list[dict[str, Any]]:
        return [
            {
                "component": name,
                "current_version": component.version,
                "vendor": text(component.resource, "Manufacturer"),
                # The BIOS has no resource that describes it: these would be the whole server's.
                "model": None if name == "bios" else text(component.resource, "Model"),
                "serial_number": None if name == "bios" else text(component.resource, "SerialNumber"),
            }
            for name, component in firmware_components.read_all(BMC(task)).items()
        ]

    # Repeatable, since its progress keeps it from sending an image twice.
    @step(
        deploy=0,
        clean=0,
        service=0,
        args=FIRMWARE_SETTINGS,
        repeatable=True,
        destroys_data=False,
        stops_instance=_reboots_server,
        must_finish=True,
    )
    def update(self, task: Task, settings: list[dict[str, Any]]) -> Outcome:
        """Flash firmware images, one after another, with a reboot where the BMC needs one."""
        state = progress.load(task)
        if not state.checked and (fetching := _check(task, settings)):
            return fetching
        state.checked = True
        progress.store(task, state)
        if state.active_at is None and not firmware_lock.acquire(task.node, CONF.redfish.job_timeout * len(settings)):
            # At a random time, so that two nodes which both gave way do not meet again.
            now = time.time()
            return Waiting(
                "another node's firmware update on the same BMC",
                until=now + random.uniform(1, 3),
                alive_at=now,
                kind=WaitKind.BMC,
            )

        def record() -> None:
            if state.made:
                self.refresh(task, [image["component"] for image in settings[: state.made]])

        try:
            unfinished = changes.carry_out(task, state, map(_Flash, settings), record)
        except errors.LeaseLost:
            raise
        except errors.Error:
            firmware_lock.release(task.node)
            with suppress(errors.BMCError):
                record()
            raise
        if not unfinished:
            firmware_lock.release(task.node)
        return unfinished
