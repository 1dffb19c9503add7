"""The flows that take a node from one resting state to another."""

from collections.abc import Callable
from contextlib import suppress

from ironic_lite import clock, errors, states
from ironic_lite.conductor.facts import refresh
from ironic_lite.conductor.runs import lessee
from ironic_lite.conductor.runs.flow import Flow
from ironic_lite.conductor.runs.step_runner import NodeSteps, VerifySteps, handle_agent_error
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers import autodetect, fast_track, power
from ironic_lite.drivers.agent import ramdisk
from ironic_lite.drivers.boot import secure_boot
from ironic_lite.drivers.network.base import NoopNetwork
from ironic_lite.drivers.steps import Outcome
from ironic_lite.objects import Node, instances
from ironic_lite.objects.ramdisk_state import AgentSession
from ironic_lite.objects.runs import FlowName, RescueRequest, StepList
from ironic_lite.objects.steps import StepStatus

# In driver_internal_info, because it outlives a failed run: `unservice` needs it.
_POWER_BEFORE = "power_state_before_service"
_POWER_AFTER_STEP = {"power_on": states.POWER_ON, "reboot": states.POWER_ON, "power_off": states.POWER_OFF}


def cleans_automatically(node: Node) -> bool:
    return bool(CONF.conductor.automated_clean if node.automated_clean is None else node.automated_clean)


def _read_power(task: Task) -> None:
    task.driver.power.validate(task)
    if state := power.read(task):
        power.record(task, state)


def _keeps_agent(task: Task) -> bool:
    # Where each kind of work has a network of its own, the agent would be left on the wrong one.
    one_network = isinstance(task.driver.network, NoopNetwork)
    return bool(one_network and task.node.ramdisk.booted_by and fast_track.is_enabled(task.node))


def _stop_unless_fast_track(task: Task) -> None:
    if not _keeps_agent(task):
        ramdisk.stop(task)


def _inspect(task: Task) -> Outcome:
    if not task.progress.get("begun"):
        # An agent reports once, when it starts.
        ramdisk.boot_again(task)
        task.progress["begun"] = True
    return task.driver.inspect.inspect_hardware(task)


def _end_inspection(task: Task) -> None:
    if CONF.inspector.power_off:
        _stop_unless_fast_track(task)
    elif not _keeps_agent(task):
        ramdisk.withdraw(task)


def _conclude_inspection(task: Task) -> None:
    task.node.inspection_finished_at = clock.now()
    task.transition("done")


def _end_cleaning(task: Task) -> None:
    if CONF.agent.deploy_logs_collect == "always":
        ramdisk.collect_logs(task)
    _stop_unless_fast_track(task)


def _has_no_ramdisk(task: Task) -> bool:
    return not task.node.ramdisk.is_in_use and task.node.agent == AgentSession()


def _conclude_cleaning(task: Task) -> None:
    node = task.node
    task.transition("manage" if node.target_provision_state == states.MANAGEABLE or node.retired else "done")


def _prepare_deployment(task: Task) -> Outcome:
    if not task.progress.get("begun"):
        autodetect.settle(task)
        ramdisk.drop_if_stale(task)
        task.progress["begun"] = True
    return task.driver.deploy.prepare(task)


def _recover_deployment(task: Task) -> None:
    assert task.run is not None
    # A step that failed or timed out may still be writing firmware, so the power stays on.
    may_be_writing = any(step.status is StepStatus.FAILED and step.effects.must_finish for step in task.run.state.steps)
    if may_be_writing or not CONF.deploy.power_off_after_deploy_failure:
        ramdisk.withdraw(task)
    else:
        ramdisk.stop(task)


def _undeploy(task: Task) -> None:
    if task.node.console_enabled and task.driver.console:
        # The next user must not inherit this one's console.
        with suppress(errors.Unsupported):
            task.driver.console.stop_console(task)
        task.node.console_enabled = False
    ramdisk.turn_off(task)
    task.driver.deploy.tear_down(task)
    secure_boot.withdraw(task)
    ramdisk.withdraw(task)
    task.driver.network.switch_to(task, None)
    task.driver.network.release_instance(task)


def _conclude_undeploy(task: Task) -> None:
    node = task.node
    instances.release(node)
    lessee.release(node)
    for key in (_POWER_BEFORE, autodetect.DETECTED):
        node.driver_internal_info.pop(key, None)
    task.begin_run(FlowName.CLEAN, StepList(automatic=cleans_automatically(node)))
    task.transition("clean", target=states.AVAILABLE)


def _prepare_service(task: Task) -> None:
    ramdisk.drop_if_stale(task)
    if _POWER_BEFORE not in task.node.driver_internal_info:
        _read_power(task)
        task.node.driver_internal_info[_POWER_BEFORE] = task.node.power_state


def _end_service(task: Task) -> None:
    """Leave the server as it was found, or as its last power step left it."""
    assert task.run is not None
    node, steps = task.node, task.run.state.steps
    wanted = [
        node.driver_internal_info.get(_POWER_BEFORE),
        *(_POWER_AFTER_STEP.get(step.step) for step in steps if not step.execute_on_child_nodes),
    ]
    state = next(filter(None, reversed(wanted)), states.POWER_ON)
    if node.ramdisk.purpose:
        ramdisk.flush(task)
        ramdisk.return_to_instance(task, power_on=state == states.POWER_ON)
    elif not steps and state == states.POWER_ON:
        # No steps: the way back from a failure, which may have left the server off.
        power.change(task, state)


def _conclude_service(task: Task) -> None:
    task.node.driver_internal_info.pop(_POWER_BEFORE, None)
    task.transition("done")


def _rescue(task: Task) -> Outcome:
    assert task.run is not None
    if not task.progress.get("begun"):
        power.forget_boot(task)
        task.node.driver_internal_info.pop(_POWER_BEFORE, None)
        task.progress["begun"] = True
    return task.driver.rescue.rescue(task, task.run.request_as(RescueRequest).password_hash)


def _with_logs(tidy_up: Callable[[Task], None] | None = None) -> Callable[[Task], None]:
    """A recovery that first fetches the ramdisk's logs, unless the run was aborted at once."""

    def recover(task: Task) -> None:
        if task.run and not task.run.state.end_is_reported:
            ramdisk.collect_logs(task)
        if tidy_up:
            tidy_up(task)

    return recover


def _distrust_agent(task: Task) -> None:
    power.forget_agent(task.node)


_BOOTING = ("power", "management", "boot", "network")
_STEPS = NodeSteps()

VERIFY = Flow(
    name=FlowName.VERIFY,
    noun="Verification",
    needs=("power",),
    set_up=_read_power,
    steps=VerifySteps(),
    tear_down=refresh.read_at_verification,
)
ADOPT = Flow(name=FlowName.ADOPT, noun="Adoption", needs=("power",), set_up=_read_power)
INSPECT = Flow(
    name=FlowName.INSPECT,
    noun="Inspection",
    needs=(*_BOOTING, "inspect"),
    set_up=_inspect,
    tear_down=_end_inspection,
    handle_error=handle_agent_error,
    recover=_with_logs(ramdisk.stop),
    timeout_option="inspect_wait_timeout",
    conclude=_conclude_inspection,
    cut_off=_distrust_agent,
)
CLEAN = Flow(
    name=FlowName.CLEAN,
    noun="Cleaning",
    needs=(*_BOOTING, "deploy"),
    set_up=ramdisk.drop_if_stale,
    steps=_STEPS,
    tear_down=_end_cleaning,
    is_tidy=_has_no_ramdisk,
    handle_error=handle_agent_error,
    # The power stays on: cutting it could catch a firmware step half-way.
    recover=_with_logs(ramdisk.withdraw),
    timeout_option="clean_callback_timeout",
    conclude=_conclude_cleaning,
    cut_off=_distrust_agent,
)
DEPLOY = Flow(
    name=FlowName.DEPLOY,
    noun="Deployment",
    needs=(*_BOOTING, "deploy", "storage"),
    set_up=_prepare_deployment,
    steps=_STEPS,
    is_tidy=lambda task: True,
    handle_error=handle_agent_error,
    recover=_with_logs(_recover_deployment),
    timeout_option="deploy_callback_timeout",
    cut_off=_distrust_agent,
)
UNDEPLOY = Flow(
    name=FlowName.UNDEPLOY,
    noun="Undeployment",
    needs=(*_BOOTING, "deploy"),
    set_up=_undeploy,
    timeout_option="deploy_callback_timeout",
    conclude=_conclude_undeploy,
    cut_off=_distrust_agent,
)
SERVICE = Flow(
    name=FlowName.SERVICE,
    noun="Servicing",
    needs=(*_BOOTING, "deploy"),
    set_up=_prepare_service,
    steps=_STEPS,
    tear_down=_end_service,
    is_tidy=_has_no_ramdisk,
    handle_error=handle_agent_error,
    recover=_with_logs(),
    timeout_option="service_callback_timeout",
    conclude=_conclude_service,
    cut_off=_distrust_agent,
)
RESCUE = Flow(
    name=FlowName.RESCUE,
    noun="Rescue",
    needs=(*_BOOTING, "rescue"),
    set_up=_rescue,
    handle_error=handle_agent_error,
    recover=_with_logs(),
    timeout_option="rescue_callback_timeout",
    cut_off=_distrust_agent,
)
UNRESCUE = Flow(
    name=FlowName.UNRESCUE,
    noun="Unrescue",
    needs=(*_BOOTING, "deploy"),
    set_up=ramdisk.return_to_instance,
    timeout_option="deploy_callback_timeout",
)
