"""The kinds of work that take a node from one resting state to another."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from oslo_context import context

from ironic_lite import clock, errors, states
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.agent import ramdisk
from ironic_lite.drivers.network.base import NoopNetwork
from ironic_lite.drivers.steps import FLOWS as STEP_FLOWS
from ironic_lite.drivers.steps import Outcome
from ironic_lite.objects import Node, instances

LOG = logging.getLogger(__name__)

Stage = Callable[[Task], Outcome]
_POWER_BEFORE = "power_state_before_service"


def _nothing(task: Task) -> None:
    """This flow has no such stage."""


def _done(task: Task) -> None:
    task.transition("done")


@dataclass(frozen=True)
class Flow:
    """Each stage may be called again, after it has returned Waiting or after a crash."""

    name: str
    noun: str
    needs: tuple[str, ...]  # interface kinds
    set_up: Stage = _nothing
    tear_down: Stage = _nothing
    recover: Callable[[Task], None] = _nothing  # after a failure or an abort
    conclude: Callable[[Task], None] = _done  # inside the last transaction
    timeout_option: str = "deploy_callback_timeout"

    @property
    def has_steps(self) -> bool:
        return self.name in STEP_FLOWS


def begin(node: Node, flow: str, **details: Any) -> None:
    """Store a flow on the node, for the engine to run."""
    clear(node)
    caller = context.get_current()
    who = caller and {
        "request_id": caller.request_id,
        "user_id": caller.user_id,
        "project_id": caller.project_id,
    }
    node.work = {
        "flow": flow,
        "phase": "set up",
        "requested": [],
        "automatic": False,
        "caller": who or {},
    } | details


def clear(node: Node) -> None:
    node.work = {}
    for flow in STEP_FLOWS:
        setattr(node, f"{flow}_step", {})
        node.driver_internal_info.pop(f"{flow}_steps", None)
        node.driver_internal_info.pop(f"{flow}_step_index", None)


def cleans_automatically(node: Node) -> bool:
    return bool(CONF.conductor.automated_clean if node.automated_clean is None else node.automated_clean)


def _read_power(task: Task) -> None:
    task.driver.power.validate(task)
    if state := task.driver.power.get_power_state(task):
        power.record(task, state)


def _verify(task: Task) -> None:
    _read_power(task)
    _read_settings(task)


def _read_settings(task: Task) -> None:
    """Refresh what the API shows of the firmware. A BMC that cannot tell holds nothing up."""
    node, driver = task.node, task.driver
    if driver.management:
        with _if_readable(node):
            node.boot_mode = driver.management.get_boot_mode(task)
        with _if_readable(node):
            node.secure_boot = driver.management.get_secure_boot_state(task)
    for interface in (driver.bios, driver.firmware):
        if interface:
            with _if_readable(node):
                interface.refresh(task)


@contextmanager
def _if_readable(node: Node) -> Iterator[None]:
    try:
        with suppress(errors.Invalid):
            yield
    except errors.BMCError as error:
        LOG.warning("A firmware setting of node %s could not be read: %s", node.label, error)


def _rest(task: Task) -> None:
    # Where each kind of work has a network of its own, the agent would be left on the wrong one.
    one_network = isinstance(task.driver.network, NoopNetwork)
    if not (CONF.deploy.fast_track and one_network and task.node.ramdisk.get("booted_by")):
        ramdisk.stop(task)


def _inspect(task: Task) -> Outcome:
    if not task.progress.get("begun"):
        # An agent reports once, when it starts.
        if task.node.agent or task.node.ramdisk:
            power.forget_boot(task)
        task.progress["begun"] = True
    return task.driver.inspect.inspect_hardware(task)


def _conclude_inspection(task: Task) -> None:
    task.node.inspection_finished_at = clock.now()
    task.transition("done")


def _conclude_cleaning(task: Task) -> None:
    node = task.node
    task.transition("manage" if node.target_provision_state == states.MANAGEABLE or node.retired else "done")


def _prepare_deployment(task: Task) -> Outcome:
    if not task.progress.get("begun"):
        ramdisk.drop_if_stale(task)
        task.progress["begun"] = True
    return task.driver.deploy.prepare(task)


def _undeploy(task: Task) -> None:
    if task.node.console_enabled and task.driver.console:
        # The next user must not inherit this one's console.
        with suppress(errors.Unsupported):
            task.driver.console.stop_console(task)
        task.node.console_enabled = False
    ramdisk.turn_off(task)
    task.driver.deploy.tear_down(task)
    ramdisk.withdraw(task)
    task.driver.network.switch_to(task, None)
    task.driver.network.release_instance(task)


def _conclude_undeploy(task: Task) -> None:
    node = task.node
    instances.release(node)
    node.driver_internal_info.pop(_POWER_BEFORE, None)
    begin(node, "clean", automatic=cleans_automatically(node))
    task.transition("clean", target=states.AVAILABLE)


def _prepare_service(task: Task) -> None:
    ramdisk.drop_if_stale(task)
    if _POWER_BEFORE not in task.node.driver_internal_info:
        _read_power(task)
        task.node.driver_internal_info[_POWER_BEFORE] = task.node.power_state


def _end_service(task: Task) -> None:
    """Leave the server as it was found, or as its last power step left it."""
    node = task.node
    power_steps = {"power_on": states.POWER_ON, "reboot": states.POWER_ON, "power_off": states.POWER_OFF}
    steps = node.driver_internal_info.get("service_steps", ())
    wanted = [
        node.driver_internal_info.get(_POWER_BEFORE),
        *(power_steps.get(step["step"]) for step in steps),
    ]
    state = next(filter(None, reversed(wanted)), states.POWER_ON)
    if "purpose" in node.ramdisk:
        ramdisk.flush(task)
        ramdisk.return_to_instance(task, power_on=state == states.POWER_ON)
    elif not steps and state == states.POWER_ON:
        # No steps: the way back from a failure, which may have left the server off.
        power.change(task, state)


def _conclude_service(task: Task) -> None:
    task.node.driver_internal_info.pop(_POWER_BEFORE, None)
    task.transition("done")


def _rescue(task: Task) -> Outcome:
    if not task.progress.get("begun"):
        power.forget_boot(task)
        task.node.driver_internal_info.pop(_POWER_BEFORE, None)
        task.progress["begun"] = True
    return task.driver.rescue.rescue(task, task.node.work["password_hash"])


_BOOTING = ("power", "management", "boot", "network")
FLOWS = {
    flow.name: flow
    for flow in (
        Flow("verify", "Verification", ("power",), _verify),
        Flow("adopt", "Adoption", ("power",), _read_power),
        Flow(
            "inspect",
            "Inspection",
            (*_BOOTING, "inspect"),
            _inspect,
            _rest,
            ramdisk.stop,
            _conclude_inspection,
            "inspect_wait_timeout",
        ),
        # After a failure the power stays on: cutting it could catch a firmware step half-way.
        Flow(
            "clean",
            "Cleaning",
            (*_BOOTING, "deploy"),
            ramdisk.drop_if_stale,
            _rest,
            ramdisk.withdraw,
            _conclude_cleaning,
            "clean_callback_timeout",
        ),
        Flow(
            "deploy",
            "Deployment",
            (*_BOOTING, "deploy", "storage"),
            _prepare_deployment,
            recover=ramdisk.stop,
        ),
        Flow("undeploy", "Undeployment", (*_BOOTING, "deploy"), _undeploy, conclude=_conclude_undeploy),
        Flow(
            "service",
            "Servicing",
            (*_BOOTING, "deploy"),
            _prepare_service,
            _end_service,
            conclude=_conclude_service,
            timeout_option="service_callback_timeout",
        ),
        Flow("rescue", "Rescue", (*_BOOTING, "rescue"), _rescue, timeout_option="rescue_callback_timeout"),
        Flow("unrescue", "Unrescue", (*_BOOTING, "deploy"), ramdisk.return_to_instance),
    )
}
