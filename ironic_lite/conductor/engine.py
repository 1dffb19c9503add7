"""The step engine. It takes a node's stored work as far as it can go, then gives the lease up.

`node.work` holds the flow, its phase and the current step's notes; driver_internal_info holds the step list
and its cursor. Nothing else is needed to go on, on this conductor or another.
"""

import logging
import threading
import time
from typing import Any

from oslo_context.context import RequestContext

from ironic_lite import clock, db, errors, metrics, states
from ironic_lite.conductor import flows, plan
from ironic_lite.conductor.flows import FLOWS, Flow
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.agent import client, ramdisk
from ironic_lite.drivers.agent import steps as agent_steps
from ironic_lite.drivers.steps import Held, Outcome, Waiting
from ironic_lite.objects import Node

LOG = logging.getLogger(__name__)

_MOST_RESTARTS = 3
_FIRST_POLL = 0.05
# What a step or a stage leaves in `work`, and the next must not find.
_NOTES = ("progress", "waiting", "called", "step_started", "step_run")


def run(task: Task, stopping: threading.Event) -> None:
    node = task.node
    if node.work:
        RequestContext(**node.work.get("caller", {}))
        # A conductor that died during a power change has left its `start` open.
        power.settle(task, "error")
    while node.work and node.provision_state not in states.HELD:
        if stopping.is_set():
            return task.release(clock.now())
        flow = FLOWS[node.work["flow"]]
        if node.work["phase"] in ("conclude", "recover"):
            _finish(task, flow)
            if not node.work:
                return None
            continue
        match _attempt(task, flow):
            case Waiting() as waiting if _suspend(task, flow, waiting):
                return None
            case Held():
                with task.editing():
                    _resume(task)
                    task.transition("hold")
                    return task.release()
    return task.release()


def _attempt(task: Task, flow: Flow) -> Outcome:
    try:
        task.driver.require(*flow.needs)
        return _PHASES[task.node.work["phase"]](task, flow)
    except (errors.LeaseLost, *db.DatabaseError):
        raise
    except errors.AgentUnreachable as error:
        return Waiting(f"the agent to answer ({error})", poll=5)
    except client.AgentChanged:
        with task.editing() as node:
            node.agent.pop("listed", None)
            _agent_changed(task, flow)
    except errors.Error as error:
        _fail(task, flow, str(error))
    except Exception as error:
        LOG.exception("%s of node %s met an unexpected error", flow.noun, task.node.label)
        _fail(task, flow, f"{type(error).__name__}: {error}")
    return None


def _enter(task: Task, phase: str) -> None:
    task.node.work["phase"] = phase
    _forget_notes(task.node)
    if phase != "recover":
        _resume(task)


def _forget_notes(node: Node) -> None:
    for key in _NOTES:
        node.work.pop(key, None)


def _resume(task: Task) -> None:
    if task.node.provision_state in states.WAITING:
        task.transition("resume")


def _set_up(task: Task, flow: Flow) -> Outcome:
    if isinstance(outcome := flow.set_up(task), Waiting):
        return outcome
    _enter(task, "plan" if flow.has_steps else "tear down")
    return None


def _tear_down(task: Task, flow: Flow) -> Outcome:
    if isinstance(outcome := flow.tear_down(task), Waiting):
        return outcome
    _enter(task, "conclude")
    return None


def _cursor(node: Node) -> tuple[list[plan.Step], int]:
    info, flow = node.driver_internal_info, node.work["flow"]
    return info.get(f"{flow}_steps", []), info.get(f"{flow}_step_index", 0)


def _move_cursor(node: Node, steps: list[plan.Step], index: int) -> None:
    flow = node.work["flow"]
    node.driver_internal_info |= {f"{flow}_steps": steps, f"{flow}_step_index": index}
    setattr(node, f"{flow}_step", {})
    _forget_notes(node)


def current_step(node: Node) -> plan.Step | None:
    """The step that has begun and not ended."""
    steps, index = _cursor(node)
    return steps[index] if node.work.get("called") else None


def _agent_identity(node: Node) -> list[Any]:
    return [node.agent.get("version"), node.agent.get("managers")]


def _await_agent(task: Task, flow: Flow) -> Waiting | None:
    if booting := ramdisk.await_agent(task, flow.name):
        return booting
    agent_steps.discover(task, flow.name)
    return None


def _plan(task: Task, flow: Flow) -> Outcome:
    node = task.node
    if plan.needs_agent(task, node.work["requested"]):
        if booting := _await_agent(task, flow):
            return booting
        node.work["agent"] = _agent_identity(node)
    steps, index = _cursor(node)
    _move_cursor(node, steps[:index] + plan.build(task), index)
    _enter(task, "steps")
    return None


def _step(task: Task, flow: Flow) -> Outcome:
    node, work = task.node, task.node.work
    steps, index = _cursor(node)
    if index == len(steps):
        _enter(task, "tear down")
        return None
    step = steps[index]
    found = None if step.get("in_band") else plan.definition_of(task, flow.name, step)
    if found is None and not step.get("in_band"):
        raise errors.StepFailed(f"This conductor has no step {plan.title(step)}.")
    # An in-band step is picked up from the agent's own record instead.
    if work.get("called") == "running" and found and not found.spec.repeatable:
        raise errors.StepFailed("Its conductor stopped in the middle of the step, which is not safe to repeat.")
    if found is None or found.needs_ramdisk(step):
        if booting := _await_agent(task, flow):
            return booting
        if work.setdefault("agent", _agent_identity(node)) != _agent_identity(node):
            if flow.name == "clean":
                _agent_changed(task, flow)
                return None
            work["agent"] = _agent_identity(node)
            node.note("agent", "The agent's version changed; the remaining steps run on the new one.", "WARNING")
    if not work.get("called"):
        with task.editing():
            _forget_notes(node)
            work |= {"called": "running", "step_started": time.time(), "step_run": ramdisk.THIS_RUN}
            setattr(node, f"{flow.name}_step", step)
            _resume(task)
    else:
        task.check_lease()
        if work["step_run"] != ramdisk.THIS_RUN:
            # Even if the node comes back to the conductor that began the step, another has had a part in it.
            work["step_run"] = None
    outcome = _call(task, found, step) if found else agent_steps.run(task, flow.name, step)
    if isinstance(outcome, Waiting | Held):
        work["called"] = "waiting"
        return outcome
    with task.editing():
        end_step(node)
        if work.get("abort"):
            work["failure"] = f"{flow.noun} was aborted on request, after the step {plan.title(step)}."
            _enter(task, "recover")
            return None
        _resume(task)
    return None


def _call(task: Task, found: plan.Definition, step: plan.Step) -> Outcome:
    work = task.node.work
    try:
        return found.method(task, **step["args"])
    except errors.AgentError as error:
        # The agent downloads from its conductor, so that conductor's death may be all that went wrong.
        if type(error) is not errors.AgentError or not found.spec.repeatable or work["step_run"] == ramdisk.THIS_RUN:
            raise
        task.node.note("step", f"{plan.title(step)} failed while its conductor was away, and runs again. {error}")
        work |= {"progress": {}, "step_run": ramdisk.THIS_RUN}
        return found.method(task, **step["args"])


_PHASES = {"set up": _set_up, "plan": _plan, "steps": _step, "tear down": _tear_down}


def end_step(node: Node) -> None:
    steps, index = _cursor(node)
    seconds = time.time() - node.work["step_started"]
    node.note("step", f"The {node.work['flow']} step {plan.title(steps[index])} is done.", seconds=seconds)
    metrics.STEP_SECONDS.labels(node.work["flow"], plan.title(steps[index])).observe(seconds)
    _move_cursor(node, steps, index + 1)


def replace_steps(node: Node, requested: list[plan.Step]) -> None:
    """End a hold, and have `requested` planned in place of the requested steps that were still to come."""
    end_step(node)
    steps, index = _cursor(node)
    kept = [step for step in steps[index:] if step.get("automatic")]
    node.work |= {"phase": "plan", "requested": requested, "kept": kept}


def _agent_changed(task: Task, flow: Flow) -> None:
    """Cleaning starts over, so that one agent has done all of it. Elsewhere only a refused step is sent again."""
    node, work = task.node, task.node.work
    work["restarts"] = work.get("restarts", 0) + 1
    if work["restarts"] > _MOST_RESTARTS:
        _fail(task, flow, f"The agent or its hardware managers changed more than {_MOST_RESTARTS} times.")
    elif work.get("abort"):
        _fail(task, flow, "It was aborted on request.")
    elif flow.name == "clean":
        _start_over(task)
    else:
        _forget_notes(node)


def _start_over(task: Task) -> None:
    node, work = task.node, task.node.work
    steps, _ = _cursor(node)
    work.pop("kept", None)
    asked = {"interface", "step", "args", "execute_on_child_nodes", "limit_child_node_execution"}
    work["requested"] = [{key: step[key] for key in asked & step.keys()} for step in steps if not step.get("automatic")]
    with task.editing():
        node.note("agent", "The agent or its hardware managers changed: cleaning starts again.", "WARNING")
        _move_cursor(node, [], 0)
        _enter(task, "plan")


def _suspend(task: Task, flow: Flow, waiting: Waiting) -> bool:
    """Let the node wait, without a thread or a lock. False if it has waited too long, and must fail."""
    node, now = task.node, time.time()
    notes = node.work.setdefault("waiting", {"since": now, "alive_at": now})
    notes["alive_at"] = max(notes["alive_at"], waiting.alive_at or 0)
    notes["for"] = waiting.reason
    limit = CONF.conductor[flow.timeout_option]
    deadline = notes["alive_at"] + limit if limit else None
    if deadline is not None and now >= deadline:
        _fail(task, flow, f"Timed out after {limit} s ({flow.timeout_option}), waiting for {waiting.reason}.")
        return False
    poll = waiting.poll and now + min(_FIRST_POLL + (now - notes["since"]) / 4, waiting.poll)
    due = min(filter(None, (deadline, poll, waiting.until)), default=None)
    with task.editing():
        if not waiting.quiet and states.can(node.provision_state, "wait"):
            task.transition("wait")
        task.release(None if due is None else clock.after(due - now))
    return True


def _fail(task: Task, flow: Flow, cause: str) -> None:
    step = current_step(task.node)
    place = f" in the step {plan.title(step)}" if step else ""
    with task.editing() as node:
        node.work["failure"] = node.scrub(f"{flow.noun} failed{place}: {cause}")
        _enter(task, "recover")


def abort(task: Task) -> None:
    """Stop the flow now, or when its step ends if that step must not be cut short."""
    node = task.node
    step, flow = current_step(node), FLOWS[node.work["flow"]]
    if step and not step["abortable"]:
        node.work["abort"] = True
        node.note("provisioning", f"Abort was requested. It takes effect when the step {plan.title(step)} ends.")
        return
    _enter(task, "recover")
    task.transition("abort", reason=f"{flow.noun} was aborted on request.")


def _finish(task: Task, flow: Flow) -> None:
    node = task.node
    failed, failure = node.work["phase"] == "recover", node.work.get("failure")
    if failed:
        try:
            if failure:
                ramdisk.collect_logs(task)
            flow.recover(task)
        except (errors.LeaseLost, *db.DatabaseError):
            raise
        except Exception as error:
            LOG.warning("Node %s was not tidied up", node.label, exc_info=not isinstance(error, errors.Error))
            node.note("provisioning", f"Tidying up failed: {error}", "WARNING")
    with task.editing():
        flows.clear(node)
        if failure:
            task.transition("fail", reason=failure)
        elif not failed:
            flow.conclude(task)
        if not node.work:
            task.release()
