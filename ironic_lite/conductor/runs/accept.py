"""Accepting a verb or a power request.

Drivers validate it first, outside any transaction. Then one transaction asks the guard, takes the lease and stores
the run with its transition. Only after that is the request acknowledged.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from oslo_utils import secretutils

from ironic_lite import clock, errors, guard, states
from ironic_lite.conductor.runs import cursor, engine, lessee, plan, provisioning, templates
from ironic_lite.conductor.runs.flow import Flow
from ironic_lite.conductor.runs.flows import FLOWS
from ironic_lite.conductor.task import Task
from ironic_lite.drivers import autodetect, power
from ironic_lite.drivers.agent import configdrive as configdrives
from ironic_lite.drivers.agent.rescue import AgentRescue
from ironic_lite.objects.runs import FlowName, Phase, PowerRequest, RescueRequest, Result, Run, RunRequest, StepList
from ironic_lite.objects.steps import PlannedStep, RequestedStep
from ironic_lite.upstream import node_keys

# By the state that a verb leads to: its flow, and the state in which that ends.
_FLOW_AND_TARGET = {
    states.VERIFYING: (provisioning.VERIFY, states.MANAGEABLE),
    states.INSPECTING: (provisioning.INSPECT, states.MANAGEABLE),
    states.CLEANING: (provisioning.CLEAN, states.AVAILABLE),
    states.DEPLOYING: (provisioning.DEPLOY, states.ACTIVE),
    states.DELETING: (provisioning.UNDEPLOY, states.AVAILABLE),
    states.SERVICING: (provisioning.SERVICE, states.ACTIVE),
    states.ADOPTING: (provisioning.ADOPT, states.ACTIVE),
    states.RESCUING: (provisioning.RESCUE, states.RESCUE),
    states.UNRESCUING: (provisioning.UNRESCUE, states.ACTIVE),
}


@dataclass(frozen=True)
class VerbRequest:
    event: str
    steps: list[RequestedStep] = field(default_factory=list)
    disable_ramdisk: bool = False
    configdrive: str | dict[str, Any] | None = None
    rescue_password: str | None = None
    # The deploy templates that policy was asked about, if it applies.
    allowed_templates: list[str] | None = None
    # Called inside the transaction that accepts the request, before the node moves. If it raises, nothing is stored.
    on_accept: Callable[[], None] = lambda: None


def verb(task: Task, request: VerbRequest) -> None:
    node, event = task.node, request.event
    task.precheck(guard.requests.Verb(event))
    entered, earlier = states.follow(node.provision_state, event), task.provisioning_run
    if event == "unhold" or entered not in _FLOW_AND_TARGET:

        def steer() -> None:
            request.on_accept()
            _steer(task, event)

        task.take_lease(guard.requests.Verb(event), steer)
        return
    flow, target = _FLOW_AND_TARGET[entered]
    if earlier and node.is_held and earlier.flow == flow.name:
        _replace_held_steps(task, flow, earlier, request)
        return
    run = task.begin_run(flow.name, _run_request(task, flow, request))
    run.state.steps = _validate(task, flow, request)

    def store() -> None:
        request.on_accept()
        if earlier:
            _supersede(earlier, f"The request to {flow.name} took its place.")
        cursor.hide_steps(node)
        _store_details(task, flow, request)
        task.transition(event, target=states.MANAGEABLE if event == "clean" else target)

    task.take_lease(guard.requests.Verb(event, run.state.steps), store)


def clean_and_return(task: Task, request: VerbRequest, target: str) -> None:
    """Run the request's steps on a node that is manageable or can be made so, and leave it in the state `target`.

    One transaction makes both transitions, so a refusal leaves the node as it was. No automated cleaning follows.
    """
    node, flow = task.node, provisioning.CLEAN
    first = guard.requests.Verb("clean" if node.provision_state == states.MANAGEABLE else "manage")
    task.precheck(first)
    if task.runs:
        raise errors.Conflict(f"Node {node.label} is busy with other work. Try again when that is done.")
    run = task.begin_run(flow.name, StepList(requested=request.steps))
    run.state.steps = _validate(task, flow, request)

    def store() -> None:
        request.on_accept()
        if first.event == "manage":
            task.transition("manage")
        guard.require(guard.Situation.with_family(node, []), guard.requests.Verb("clean", run.state.steps))
        cursor.hide_steps(node)
        _store_details(task, flow, request)
        task.transition("clean", target=target)

    task.take_lease(first, store)


def _run_request(task: Task, flow: Flow, request: VerbRequest) -> RunRequest | None:
    if flow.name == FlowName.DEPLOY:
        steps = templates.with_template_steps(task.node, request.steps, request.allowed_templates)
        return StepList(requested=steps, automatic=True)
    if flow.name == FlowName.RESCUE:
        salt = secretutils.crypt_mksalt("SHA-512")
        return RescueRequest(secretutils.crypt_password(request.rescue_password or "", salt))
    if flow.steps:
        automatic = request.event == "provide" and provisioning.cleans_automatically(task.node)
        return StepList(requested=request.steps, automatic=automatic)
    return None


def _store_details(task: Task, flow: Flow, request: VerbRequest) -> None:
    node = task.node
    node.last_error = None
    if request.configdrive is not None:
        configdrives.store(node, request.configdrive)
    if flow.name == FlowName.DEPLOY:
        lessee.assign(node)
    if flow.name == FlowName.INSPECT:
        node.inspection_started_at, node.inspection_finished_at = clock.now(), None


def _supersede(run: Run, reason: str) -> None:
    if run.state.result is None:
        run.stop(Result.ABORTED, reason)
    run.finish()


def _replace_held_steps(task: Task, flow: Flow, run: Run, request: VerbRequest) -> None:
    """End a hold, and have new steps planned in place of the requested ones that were still to come."""
    if not request.steps:
        raise errors.Invalid(f"Node {task.node.label} is held. Send unhold to go on, or steps to replace the rest.")
    task.run, wanted = run, run.request_as(StepList)
    wanted.requested = request.steps
    steps = _validate(task, flow, request)

    def store() -> None:
        request.on_accept()
        cursor.end_step(task.node, run)
        wanted.kept = [step for step in run.remaining_steps if step.automatic]
        cursor.set_remaining_steps(task.node, run, steps)
        run.enter(Phase.PLAN)
        _store_details(task, flow, request)
        task.transition(request.event)

    task.take_lease(guard.requests.Verb(request.event, steps), store)


def _steer(task: Task, event: str) -> None:
    """The verbs that start no new run."""
    run = task.provisioning_run
    if event == "abort" and run:
        engine.abort(task, FLOWS[run.flow], run)
        return
    if event == "unhold" and run:
        cursor.end_step(task.node, run)
    task.node.last_error = None
    task.transition(event)
    if not task.runs:
        task.release()


def _validate(task: Task, flow: Flow, request: VerbRequest) -> list[PlannedStep]:
    """Returns the requested steps, as far as they can be known before the agent has booted."""
    driver = task.driver
    driver.require(*flow.needs)
    # These report a fault in last_error, as their callers expect; and undeploy must always be possible to try.
    if flow.name in (FlowName.VERIFY, FlowName.ADOPT, FlowName.UNDEPLOY):
        return []
    if flow.name == FlowName.DEPLOY:
        autodetect.guess(task)
    if flow.name in (FlowName.DEPLOY, FlowName.INSPECT, FlowName.RESCUE):
        node_keys.validate(task.node, "boot")
    for kind in ("power", "management", "network", *{"inspect", "rescue", "deploy"} & {flow.name}):
        getattr(driver, kind).validate(task)
    if isinstance(getattr(driver, flow.name, None), AgentRescue):
        driver.network.validate_ramdisk(task, flow.name)
    if flow.name == FlowName.DEPLOY:
        driver.storage.validate(task)
        if driver.deploy.deploys_with_agent:
            configdrives.check(request.configdrive)
    if not flow.steps:
        return []
    assert task.run is not None
    wanted = task.run.request_as(StepList)
    steps = plan.check(task, wanted.requested, disable_ramdisk=request.disable_ramdisk)
    if plan.needs_agent(task, wanted):
        node_keys.validate(task.node, "boot")
        driver.boot.validate_ramdisk(task, flow.name)
        driver.network.validate_ramdisk(task, flow.name)
    return steps


def power_request(task: Task, request: PowerRequest, *, by_user: bool = True) -> None:
    node, target = task.node, request.target
    task.precheck(guard.requests.Power(target))
    task.driver.require("power")
    task.driver.power.validate(task)
    power.require_support(task, target)

    def store() -> None:
        if awaited_shutdown := task.operation:
            power.announce(node, awaited_shutdown.request_as(PowerRequest).target, "error")
            _supersede(awaited_shutdown, f'The request "{target}" took its place.')
        task.begin_run(FlowName.POWER, request, f'the power request "{target}"')
        node.target_power_state = states.POWER_OFF if target in states.POWER_OFF_TARGETS else states.POWER_ON
        if by_user:
            node.last_error = None
        power.announce(node, target, "start")

    task.take_lease(guard.requests.Power(target), store)


def forced_abort(task: Task) -> None:
    """End the node's runs where they stand. A thread that is stuck in one of them can neither write nor act again."""
    guard.require(guard.Situation(task.node, task.runs), guard.requests.ForcedAbort())

    def store() -> None:
        for run in list(task.runs):
            flow, step = FLOWS[run.flow], run.current_step
            place = f" in the step {step.title}" if step else ""
            reason = f"{flow.noun} was aborted by force{place}. The server was left as it was."
            engine.end_at_once(task, flow, run, Result.ABORTED, reason)
        task.release()

    task.take_lease(guard.requests.ForcedAbort(), store, force=True)
