"""The step engine. It takes a node's runs as far as they can go, then gives the lease up.

A run's row holds all that is needed to go on, on this conductor or another. What the stages and steps do is the
business of the flows, which are handed to the engine.
"""

import logging
import threading
import time
import traceback
from collections.abc import Mapping

from oslo_context.context import RequestContext

from ironic_lite import clock, db, errors, states
from ironic_lite.conductor import bmc_retry
from ironic_lite.conductor.runs import cursor
from ironic_lite.conductor.runs.flow import Flow, Rewound
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers import power
from ironic_lite.drivers.steps import Held, Outcome, Waiting
from ironic_lite.objects.runs import Phase, Result, Run, Wait
from ironic_lite.objects.steps import StepStatus

LOG = logging.getLogger(__name__)

Flows = Mapping[str, Flow]

_FIRST_POLL = 0.05
# These say nothing about the run: this conductor must leave the node, and whoever has it next goes on.
_NOT_FAILURES = (errors.LeaseLost, db.WriteRefused, *db.DatabaseError)


def advance(task: Task, flows: Flows, stopping: threading.Event) -> None:
    while task.has_lease:
        # An operation goes first, and a provisioning run waits for it.
        run = task.run = task.operation or (None if task.node.is_held else task.provisioning_run)
        if run is None:
            task.release()
        elif stopping.is_set():
            task.release(clock.now())
        else:
            RequestContext(request_id=run.request_id, user_id=run.user, project_id=run.project)
            _take_turn(task, flows[run.flow], run)


def _take_turn(task: Task, flow: Flow, run: Run) -> None:
    if run.state.phase in (Phase.CONCLUDE, Phase.RECOVER):
        _finish(task, flow, run)
        return
    try:
        outcome = _run_phase(task, flow, run)
    except _NOT_FAILURES:
        raise
    except Exception as error:
        if not isinstance(error, errors.Error):
            _log_unexpected(task, flow, error)
        _fail(task, flow, run, describe_error(error))
        return
    if isinstance(outcome, Waiting):
        _suspend(task, flow, run, outcome)
    elif isinstance(outcome, Held):
        task.transaction(lambda: _hold(task, run))


def describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, errors.Error) else f"{type(error).__name__}: {error}"


def _log_unexpected(task: Task, flow: Flow, error: Exception) -> None:
    # The error's text may quote a secret argument, so the traceback is logged without it.
    place = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    cause = task.scrub(describe_error(error))
    LOG.error("%s of node %s met an unexpected error: %s\nTraceback:\n%s", flow.noun, task.node.label, cause, place)


def _run_phase(task: Task, flow: Flow, run: Run) -> Outcome | Rewound:
    task.driver.require(*flow.needs)
    try:
        match run.state.phase:
            case Phase.SET_UP:
                return _end_stage(task, run, flow.set_up(task), Phase.PLAN if flow.steps else Phase.TEAR_DOWN)
            case Phase.PLAN if flow.steps:
                return _end_stage(task, run, flow.steps.plan(task, run), Phase.STEPS)
            case Phase.STEPS if run.remaining_steps:
                return _run_step(task, flow, run)
            case Phase.STEPS:
                return _end_stage(task, run, None, Phase.TEAR_DOWN)
            case _:
                return _end_stage(task, run, flow.tear_down(task), Phase.CONCLUDE)
    except _NOT_FAILURES:
        raise
    except errors.BMCBusy as error:
        step = run.current_step
        if flow.steps.can_retry_busy_bmc(task, step) if flow.steps and step else flow.retries_busy_bmc:
            return bmc_retry.waiting(task, run, error)
        raise
    except Exception as error:
        return flow.handle_error(task, run, error)


def _end_stage(task: Task, run: Run, outcome: Outcome, following: Phase) -> Outcome:
    if isinstance(outcome, Waiting):
        return outcome
    # Stages may be repeated, so this need not be stored before the next commit.
    run.enter(following)
    resume(task, run)
    return None


def resume(task: Task, run: Run) -> None:
    """Bring the node out of its wait state, if it is in one."""
    if not run.is_operation and task.node.provision_state in states.WAITING:
        task.transition("resume")


def _run_step(task: Task, flow: Flow, run: Run) -> Outcome | Rewound:
    assert flow.steps is not None
    step = run.remaining_steps[0]
    is_repeatable = flow.steps.is_repeatable(task, step)
    if step.status is StepStatus.RUNNING and not is_repeatable:
        raise errors.StepFailed("Its conductor stopped in the middle of the step, which is not safe to repeat.")
    if isinstance(readiness := flow.steps.prepare(task, run, step), Waiting | Rewound):
        return readiness
    if step.status is StepStatus.PENDING:
        task.transaction(lambda: _begin_step(task, run))
    elif not is_repeatable:
        # Stored first, so that the next conductor knows if this call is interrupted.
        step.status = StepStatus.RUNNING
        task.save()
    else:
        task.check_lease()
    if isinstance(outcome := flow.steps.call(task, step), Waiting | Held):
        return outcome
    task.transaction(lambda: _end_step(task, flow, run))
    return None


def _begin_step(task: Task, run: Run) -> None:
    cursor.begin_step(task.node, run)
    resume(task, run)


def _end_step(task: Task, flow: Flow, run: Run) -> None:
    step = run.remaining_steps[0]
    cursor.end_step(task.node, run)
    if run.state.abort_requested:
        run.stop(Result.ABORTED, f"{flow.noun} was aborted on request, after the step {step.title}.")
        return
    resume(task, run)
    # What follows shares this commit, if nothing is done to the server in between.
    if not run.remaining_steps:
        if flow.is_tidy(task):
            _close_and_release(task, flow, run)
    elif flow.steps and flow.steps.needs_no_preparation(task, run.remaining_steps[0]):
        cursor.begin_step(task.node, run)


def _hold(task: Task, run: Run) -> None:
    run.remaining_steps[0].status = StepStatus.WAITING
    resume(task, run)
    task.transition("hold")
    task.release()


def _suspend(task: Task, flow: Flow, run: Run, waiting: Waiting) -> None:
    """Let the node wait, without a thread or a lock. One that has waited too long fails."""
    now, earlier = time.time(), run.state.waiting
    since = earlier.since if earlier and earlier.kind is waiting.kind else now
    alive_at = max(earlier.alive_at if earlier else now, waiting.alive_at or 0)
    limit = CONF.conductor[flow.timeout_option] if flow.timeout_option else 0
    deadline = alive_at + limit if limit else None
    if deadline is not None and now >= deadline:
        advice = f"; {waiting.advice}" if waiting.advice else ""
        cause = f"Timed out after {limit} s ({flow.timeout_option}), waiting for {waiting.reason}{advice}."
        _fail(task, flow, run, cause)
        return
    poll = waiting.poll and now + min(_FIRST_POLL + (now - since) / 4, waiting.poll)
    due = min(filter(None, (deadline, poll, waiting.until)), default=None)
    fails_at = waiting.gives_up_at or deadline
    wait = Wait(kind=waiting.kind, reason=waiting.reason, since=since, alive_at=alive_at, deadline=fails_at)

    def park() -> None:
        run.state.waiting = wait
        if step := run.current_step:
            step.status = StepStatus.WAITING
        if not (waiting.quiet or run.is_operation) and states.can(task.node.provision_state, "wait"):
            task.transition("wait")
        task.release(None if due is None else clock.after(due - now))

    task.transaction(park)


def _failure_message(task: Task, flow: Flow, run: Run, cause: str) -> str:
    subject = _capitalized(run.state.summary) if run.state.summary else flow.noun
    place = f" in the step {run.current_step.title}" if run.current_step else ""
    return task.scrub(f"{subject} failed{place}: {cause}")


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def _fail(task: Task, flow: Flow, run: Run, cause: str) -> None:
    message = _failure_message(task, flow, run, cause)
    task.transaction(lambda: run.stop(Result.FAILED, message))


def abort(task: Task, flow: Flow, run: Run) -> None:
    """Inside a transaction: stop the run now, or when its step ends if that step must not be cut short."""
    step = run.current_step
    if step and (step.effects.must_finish or not step.abortable):
        run.state.abort_requested = True
        task.node.note("provisioning", f"Abort was requested. It takes effect when the step {step.title} ends.")
        return
    run.stop(Result.ABORTED, run.state.error or f"{flow.noun} was aborted on request.")
    run.state.end_is_reported = True
    task.transition("abort", reason=run.state.error)


def _finish(task: Task, flow: Flow, run: Run) -> None:
    if run.state.phase is Phase.RECOVER:
        try:
            flow.recover(task)
        except _NOT_FAILURES:
            raise
        except Exception as error:
            LOG.warning("Node %s was not tidied up", task.node.label, exc_info=not isinstance(error, errors.Error))
            task.node.note("provisioning", task.scrub(f"Tidying up failed: {error}"), "WARNING")
            task.transaction(lambda: flow.cut_off(task))
    task.transaction(lambda: _close_and_release(task, flow, run))


def _close_and_release(task: Task, flow: Flow, run: Run) -> None:
    _close(task, flow, run)
    if run.is_operation:
        # A provisioning run that was waiting goes on in the other pool.
        task.release(clock.now())
    elif not task.provisioning_run:
        task.release()


def _close(task: Task, flow: Flow, run: Run) -> None:
    task.run = run
    # A power change that was waiting for its BMC will not be tried again.
    power.report_outcome(task, "error")
    if not run.is_operation:
        cursor.hide_steps(task.node)
    if run.state.error is None:
        flow.conclude(task)
    elif not run.state.end_is_reported:
        flow.report_failure(task, run.state.error)
    run.finish()


def end_at_once(task: Task, flow: Flow, run: Run, result: Result, reason: str) -> None:
    """Inside a transaction: end a run where it stands, and leave the server exactly as it is."""
    if not run.state.end_is_reported:
        run.stop(result, reason)
    flow.cut_off(task)
    _close(task, flow, run)


def give_up(task: Task, flows: Flows, cause: str) -> None:
    """Fail the run that is being worked on, from what is stored, because its latest changes cannot be stored."""
    task.discard_changes()
    run = task.operation or task.provisioning_run

    def fail() -> None:
        if run:
            flow = flows[run.flow]
            end_at_once(task, flow, run, Result.FAILED, _failure_message(task, flow, run, cause))
        task.release(clock.now())

    task.transaction(fail)
