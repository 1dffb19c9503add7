"""Moving a run through its steps. The node's fields show clients where it is."""

import time

from ironic_lite import db, metrics
from ironic_lite.drivers.steps import FLOWS as FLOWS_WITH_STEPS
from ironic_lite.objects import Node
from ironic_lite.objects.runs import Run
from ironic_lite.objects.steps import PlannedStep, StepStatus


def set_remaining_steps(node: Node, run: Run, steps: list[PlannedStep]) -> None:
    run.state.steps = run.state.steps[: run.state.cursor] + steps
    if run.flow in FLOWS_WITH_STEPS:
        node.driver_internal_info[f"{run.flow}_steps"] = [step.as_dict() for step in run.state.steps]
    _show_cursor(node, run)


def begin_step(node: Node, run: Run) -> None:
    step = run.remaining_steps[0]
    step.status, step.started_at = StepStatus.RUNNING, time.time()
    run.forget_progress()
    _show_cursor(node, run)


def end_step(node: Node, run: Run) -> None:
    """Inside a transaction: the current step has succeeded."""
    step = run.remaining_steps[0]
    step.status, step.finished_at = StepStatus.SUCCEEDED, time.time()
    seconds = step.finished_at - (step.started_at or step.finished_at)
    node.note("step", f"The {run.flow} step {step.title} is done.", seconds=seconds)
    db.after_commit(lambda: metrics.observe_step(run.flow, step.title, seconds))
    run.state.cursor += 1
    run.forget_progress()
    _show_cursor(node, run)


def reset_step(node: Node, run: Run) -> None:
    """The current step has not run after all, and is to begin again."""
    if step := run.current_step:
        step.status, step.started_at = StepStatus.PENDING, None
        _show_cursor(node, run)
    run.forget_progress()


def hide_steps(node: Node) -> None:
    for flow in FLOWS_WITH_STEPS:
        setattr(node, f"{flow}_step", {})
        node.driver_internal_info.pop(f"{flow}_steps", None)
        node.driver_internal_info.pop(f"{flow}_step_index", None)


def _show_cursor(node: Node, run: Run) -> None:
    if run.flow not in FLOWS_WITH_STEPS:
        # A node has no field for a verify step.
        return
    node.driver_internal_info[f"{run.flow}_step_index"] = run.state.cursor
    setattr(node, f"{run.flow}_step", run.current_step.as_dict() if run.current_step else {})
