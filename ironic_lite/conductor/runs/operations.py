"""Flows that leave the provision state alone: a power request, an asynchronous passthru call, a virtual medium.

Each is stored before it is acknowledged, so after a crash it is carried out or reported as failed.
"""

import logging
from collections.abc import Callable

from ironic_lite import clock, db, errors, images, states
from ironic_lite.conductor.runs.flow import Flow
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads, lasting_files, node_images, power
from ironic_lite.drivers.steps import Outcome, Waiting
from ironic_lite.objects import Node
from ironic_lite.objects.runs import LAST_POWER_CHANGE, FlowName, MediaRequest, PassthruRequest, PowerRequest, Run

LOG = logging.getLogger(__name__)


def _run(task: Task) -> Run:
    assert task.run is not None
    return task.run


def _begin_once(task: Task, what: str) -> None:
    """Store that an action begins which is not safe to repeat."""
    if task.progress.get("begun"):
        raise errors.StepFailed(f"Its conductor stopped in the middle of {what}, which is not safe to repeat.")
    task.progress["begun"] = True
    task.save()


def _reporter(event_type: str) -> Callable[[Task, str], None]:
    def report_failure(task: Task, reason: str) -> None:
        node = task.node
        node.last_error = reason
        node.note(event_type, reason, "ERROR")
        db.after_commit(lambda: LOG.error("Node %s: %s", node.label, reason))

    return report_failure


def _nothing_to_report(task: Task) -> None:
    """The run's record says that it succeeded."""


# Power


def _change_power(task: Task) -> Outcome:
    request, progress = _run(task).request_as(PowerRequest), task.progress
    if power.is_reset(task, request.target):
        _begin_once(task, "the reset")
        try:
            power.switch(task, request.target, request.timeout)
        except errors.BMCBusy:
            # The driver knows that the reset was not carried out.
            del progress["begun"]
            raise
        return None
    if request.target != states.POWER_ON and not progress.get("is_off"):
        if request.target not in states.SOFT_POWER_TARGETS:
            power.switch(task, states.POWER_OFF, request.timeout)
        elif waiting := _shut_down(task, request):
            return waiting
        if request.target in states.POWER_OFF_TARGETS:
            return None
        # Stored, so that a server which has started again is not switched off a second time after a crash.
        progress["is_off"] = True
        task.save()
    power.switch(task, states.POWER_ON, None if request.target in states.SOFT_POWER_TARGETS else request.timeout)
    return None


def _shut_down(task: Task, request: PowerRequest) -> Waiting | None:
    timeout = request.timeout or CONF.conductor.soft_power_off_timeout
    if waiting := power.shut_down(task, task.progress, timeout):
        return waiting
    if task.node.power_state != states.POWER_OFF:
        raise errors.BMCError(f"The operating system did not shut down within {timeout} s.")
    return None


def _conclude_power(task: Task) -> None:
    target = _run(task).request_as(PowerRequest).target
    task.node.target_power_state = None
    # A reboot changes nothing else in the node, and its ETag must differ afterwards.
    task.node.driver_internal_info[LAST_POWER_CHANGE] = clock.now().isoformat()
    task.node.note("power", f'The power request "{target}" is done.')
    power.announce(task.node, target, "end")


def _report_power_failure(task: Task, reason: str) -> None:
    task.node.target_power_state = None
    _reporter("power")(task, reason)
    power.announce(task.node, _run(task).request_as(PowerRequest).target, "error")


# Passthru


def _call_vendor_method(task: Task) -> None:
    request = _run(task).request_as(PassthruRequest)
    if request.method not in task.driver.vendor.passthru_methods(for_driver=False):
        raise errors.Unsupported(f"The vendor interface on conductor {CONF.host} has no such method.")
    _begin_once(task, "the method")
    getattr(task.driver.vendor, request.method)(task, **request.arguments)


# Virtual media


def media_source(node: Node, request: MediaRequest) -> images.Source:
    return node_images.for_instance(node, request.image_url)


def _attach_media(task: Task) -> Outcome:
    """Inserting a medium replaces the one that is there, so it is safe to repeat."""
    request = _run(task).request_as(MediaRequest)
    image = downloads.fetch(media_source(task.node, request))
    if isinstance(image, Waiting):
        return image
    name = "media.iso" if request.device_type == "cdrom" else "media.img"
    with lasting_files.url_for(task, request.device_type, image, name) as url:
        task.check_lease()
        task.driver.management.attach_virtual_media(task, request.device_type, url)
    return None


POWER = Flow(
    name=FlowName.POWER,
    noun="The power request",
    needs=("power",),
    set_up=_change_power,
    conclude=_conclude_power,
    report_failure=_report_power_failure,
)
PASSTHRU = Flow(
    name=FlowName.PASSTHRU,
    noun="Vendor passthru",
    needs=("vendor",),
    set_up=_call_vendor_method,
    retries_busy_bmc=False,
    conclude=_nothing_to_report,
    report_failure=_reporter("passthru"),
)
ATTACH_MEDIA = Flow(
    name=FlowName.ATTACH_MEDIA,
    noun="Attaching the virtual medium",
    needs=("management",),
    set_up=_attach_media,
    conclude=_nothing_to_report,
    report_failure=_reporter("media"),
)
