"""How a deployment, a cleaning and a servicing run their steps, and what they do about the agent."""

from ironic_lite import errors
from ironic_lite.conductor.runs import catalog, children, cursor, engine, plan
from ironic_lite.conductor.runs.flow import Rewound
from ironic_lite.conductor.task import Task
from ironic_lite.drivers.agent import client, ramdisk
from ironic_lite.drivers.agent import steps as agent_steps
from ironic_lite.drivers.steps import Outcome, StepSpec, Waiting
from ironic_lite.objects import Node
from ironic_lite.objects.runs import AgentIdentity, FlowName, Phase, Run, StepList, WaitKind
from ironic_lite.objects.steps import PlannedStep

_MOST_AGENT_CHANGES = 3


class NodeSteps:
    """Implements `flow.StepRunner`. A step runs on the conductor, on the node's children or in the agent."""

    def plan(self, task: Task, run: Run) -> Outcome:
        wanted = run.request_as(StepList)
        if plan.needs_agent(task, wanted):
            if booting := _await_agent(task):
                return booting
            wanted.agent = _identity(task.node)
        cursor.set_remaining_steps(task.node, run, plan.build(task, wanted))
        return None

    def is_repeatable(self, task: Task, step: PlannedStep) -> bool:
        return all(spec.repeatable for spec in _specs(task, step))

    def can_retry_busy_bmc(self, task: Task, step: PlannedStep) -> bool:
        return all(spec.repeatable or spec.retry_on_busy_bmc for spec in _specs(task, step))

    def needs_no_preparation(self, task: Task, step: PlannedStep) -> bool:
        if step.in_band or step.execute_on_child_nodes or plan.runs_in_ramdisk(task, step):
            return False
        return self.is_repeatable(task, step)

    def prepare(self, task: Task, run: Run, step: PlannedStep) -> Outcome | Rewound:
        if not (step.in_band or plan.runs_in_ramdisk(task, step)):
            return None
        if booting := _await_agent(task):
            return booting
        wanted, identity = run.request_as(StepList), _identity(task.node)
        if wanted.agent not in (None, identity):
            if run.flow == FlowName.CLEAN:
                return _agent_changed(task, run)
            task.node.note("agent", "The agent's version changed; the remaining steps run on the new one.", "WARNING")
        wanted.agent = identity
        return None

    def call(self, task: Task, step: PlannedStep) -> Outcome:
        if step.in_band:
            return agent_steps.run(task, step)
        if step.execute_on_child_nodes:
            return children.run(task, step)
        return _definition(task, step).method(task, **step.args)


class VerifySteps(NodeSteps):
    """Nobody can ask for a verify step, so the run has no list of them."""

    def plan(self, task: Task, run: Run) -> Outcome:
        cursor.set_remaining_steps(task.node, run, plan.automatic_steps(task))
        return None


def _definition(task: Task, step: PlannedStep) -> catalog.ConductorStep:
    if found := catalog.find(task, task.flow, step):
        return found
    raise errors.StepFailed(f"This conductor has no step {step.title}.")


def _specs(task: Task, step: PlannedStep) -> list[StepSpec]:
    """What the conductor would call. An in-band step is never sent again: it is picked up from the agent's record."""
    if step.execute_on_child_nodes:
        return [children.definition(child, step).spec for child in children.tasks_for(task, step)]
    return [] if step.in_band else [_definition(task, step).spec]


def _identity(node: Node) -> AgentIdentity:
    return AgentIdentity(node.agent.version, node.agent.managers)


def _await_agent(task: Task) -> Waiting | None:
    if booting := ramdisk.await_agent(task, task.flow):
        return booting
    agent_steps.discover(task)
    return None


def handle_agent_error(task: Task, run: Run, error: Exception) -> Outcome | Rewound:
    """For every flow that may boot the ramdisk."""
    if isinstance(error, errors.AgentUnreachable):
        return Waiting(f"the agent to answer ({error})", poll=5, kind=WaitKind.AGENT_ANSWER)
    if isinstance(error, client.AgentChanged) and isinstance(run.state.request, StepList):
        task.node.agent.listed_flows = []
        return _agent_changed(task, run)
    raise error


def _agent_changed(task: Task, run: Run) -> Rewound:
    """Cleaning starts over, so that one agent has done all of it. Elsewhere only the refused step is sent again."""
    wanted = run.request_as(StepList)
    wanted.agent_changes += 1
    if wanted.agent_changes > _MOST_AGENT_CHANGES:
        raise errors.StepFailed(f"The agent or its hardware managers changed more than {_MOST_AGENT_CHANGES} times.")
    if run.state.abort_requested:
        raise errors.StepFailed("It was aborted on request.")
    if run.flow == FlowName.CLEAN:
        task.transaction(lambda: _start_over(task, run))
    else:
        task.transaction(lambda: cursor.reset_step(task.node, run))
    return Rewound()


def _start_over(task: Task, run: Run) -> None:
    wanted = run.request_as(StepList)
    wanted.kept = None
    wanted.requested = [step.as_requested() for step in run.state.steps if not step.automatic]
    task.node.note("agent", "The agent or its hardware managers changed: cleaning starts again.", "WARNING")
    run.state.cursor = 0
    cursor.set_remaining_steps(task.node, run, [])
    run.enter(Phase.PLAN)
    engine.resume(task, run)
