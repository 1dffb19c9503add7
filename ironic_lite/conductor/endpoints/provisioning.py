"""Provision verbs: each is checked, then stored with its transition, and only then acknowledged."""

from typing import Any

from oslo_utils import secretutils

from ironic_lite import clock, errors, states
from ironic_lite.conductor import engine, flows, plan, templates
from ironic_lite.conductor.endpoints.base import Part, rpc
from ironic_lite.conductor.task import Task
from ironic_lite.drivers.agent import configdrive as configdrives
from ironic_lite.drivers.agent.inspect import AgentInspect
from ironic_lite.drivers.agent.rescue import AgentRescue

# The state that a verb leads to: its flow, and where that ends.
_WORK = {
    states.VERIFYING: ("verify", states.MANAGEABLE),
    states.INSPECTING: ("inspect", states.MANAGEABLE),
    states.CLEANING: ("clean", states.AVAILABLE),
    states.DEPLOYING: ("deploy", states.ACTIVE),
    states.DELETING: ("undeploy", states.AVAILABLE),
    states.SERVICING: ("service", states.ACTIVE),
    states.ADOPTING: ("adopt", states.ACTIVE),
    states.RESCUING: ("rescue", states.RESCUE),
    states.UNRESCUING: ("unrescue", states.ACTIVE),
}


class Provisioning(Part):
    @rpc
    def do_provision_action(self, node_uuid: str, event: str, **request: Any) -> None:
        with self.scheduler.accepting(node_uuid) as task:
            accept(task, event, **request)

    @rpc
    def do_node_service(self, node_uuid: str, event: str, **request: Any) -> None:
        with self.scheduler.accepting(node_uuid) as task:
            accept(task, event, **request)

    @rpc
    def list_steps(self, node_uuid: str, flow: str) -> list[dict[str, Any]]:
        return plan.describe(self.leases.shared(node_uuid), flow)

    @rpc
    def ping(self) -> None:
        """The answer is all that the caller wants."""
        if self.scheduler.stopping.is_set():
            raise errors.Unavailable("This conductor is stopping.")

    @rpc
    def wake(self) -> None:
        self.scheduler.wake_by(clock.now())


def accept(
    task: Task,
    event: str,
    steps: list[plan.Step] | None = None,
    disable_ramdisk: bool = False,
    configdrive: str | dict[str, Any] | None = None,
    rescue_password: str | None = None,
    allowed_templates: list[str] | None = None,
) -> None:
    node, state = task.node, task.node.provision_state
    states.require_verb(node.label, state, event)
    _check_flags(task, event)
    entered = states.follow(state, event)
    if event == "unhold" or entered not in _WORK:
        with task.editing():
            _steer(task, event)
        return
    flow, target = _WORK[entered]
    requested: list[plan.Step] = [{"args": {}} | step for step in steps or ()]
    automatic = flow == "deploy" or (event == "provide" and flows.cleans_automatically(node))
    replacing = state in states.HELD and flow == node.work["flow"]
    if replacing and not requested:
        raise errors.Invalid(f"Node {node.label} is held. Send unhold to go on, or steps to replace the rest.")
    if not replacing:
        if flow == "deploy":
            requested = templates.with_template_steps(node, requested, allowed_templates)
        flows.begin(node, flow, requested=requested, automatic=automatic)
    _validate(task, flows.FLOWS[flow], requested, disable_ramdisk, configdrive)
    if flow == "rescue":
        node.work["password_hash"] = secretutils.crypt_password(
            rescue_password or "", secretutils.crypt_mksalt("SHA-512")
        )
    with task.editing():
        node.last_error = None
        if configdrive is not None:
            configdrives.store(node, configdrive)
        if flow == "inspect":
            node.update({"inspection_started_at": clock.now(), "inspection_finished_at": None})
        if replacing:
            engine.replace_steps(node, requested)
        task.transition(event, target=None if replacing else states.MANAGEABLE if event == "clean" else target)


def _steer(task: Task, event: str) -> None:
    """The verbs that start no new work."""
    if event == "abort":
        engine.abort(task)
        return
    if event == "unhold":
        engine.end_step(task.node)
    task.node.last_error = None
    task.transition(event)


def _check_flags(task: Task, event: str) -> None:
    node = task.node
    if node.power_request:
        raise errors.Conflict(f"Node {node.label} is still changing its power state. Try again when that is done.")
    if node.protected and event in ("delete", "rebuild"):
        raise errors.Forbidden(f"Node {node.label} is protected. Unset its protected flag first.")
    if node.retired and event == "provide":
        raise errors.Conflict(f"Node {node.label} is retired, so it cannot become available.")
    if node.maintenance and event in ("deploy", "rebuild", "rescue", "unrescue"):
        raise errors.Invalid(f"Node {node.label} is in maintenance. Unset that first.")


def _validate(
    task: Task, flow: flows.Flow, requested: list[plan.Step], disable_ramdisk: bool, configdrive: Any
) -> None:
    driver = task.driver
    driver.require(*flow.needs)
    # These report a fault in last_error, as their callers expect; and undeploy must always be possible to try.
    if flow.name in ("verify", "adopt", "undeploy"):
        return
    for kind in ("power", "management", "network", *{"inspect", "rescue", "deploy"} & {flow.name}):
        getattr(driver, kind).validate(task)
    if flow.name in ("inspect", "rescue") and isinstance(getattr(driver, flow.name), AgentInspect | AgentRescue):
        driver.network.validate_ramdisk(task, flow.name)
    if flow.name == "deploy":
        driver.storage.validate(task)
        if driver.deploy.deploys_with_agent:
            configdrives.check(configdrive)
    if flow.has_steps:
        plan.check(task, flow.name, requested, disable_ramdisk=disable_ramdisk)
        if plan.needs_agent(task, requested):
            driver.boot.validate_ramdisk(task, flow.name)
            driver.network.validate_ramdisk(task, flow.name)
