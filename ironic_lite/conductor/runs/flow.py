"""What a kind of work must tell the engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ironic_lite.conductor.task import Task
from ironic_lite.drivers.steps import Outcome
from ironic_lite.objects.runs import FlowName, Run
from ironic_lite.objects.steps import PlannedStep


@dataclass(frozen=True)
class Rewound:
    """The flow has moved its run back by itself. The engine looks at the run again."""


Stage = Callable[[Task], Outcome]


class StepRunner(Protocol):
    """Each method may be called again, after it has returned Waiting or after a crash."""

    def plan(self, task: Task, run: Run) -> Outcome:
        """Settle the run's steps, from its cursor on."""

    def is_repeatable(self, task: Task, step: PlannedStep) -> bool:
        """Whether `call` is safe after a crash in the middle of it."""

    def can_retry_busy_bmc(self, task: Task, step: PlannedStep) -> bool:
        """Whether `call` is safe after it has raised BMCBusy."""

    def needs_no_preparation(self, task: Task, step: PlannedStep) -> bool:
        """Whether the step is repeatable, and `prepare` would do nothing. It is asked inside a transaction."""

    def prepare(self, task: Task, run: Run, step: PlannedStep) -> Outcome | Rewound:
        """Get ready what the step needs."""

    def call(self, task: Task, step: PlannedStep) -> Outcome: ...


def _nothing(task: Task) -> None:
    """This flow has no such stage."""


def _done(task: Task) -> None:
    task.transition("done")


def _fail(task: Task, reason: str) -> None:
    # A held node has no "fail" event, since nothing runs on it.
    task.transition("abort" if task.node.is_held else "fail", reason=reason)


def _reraise(task: Task, run: Run, error: Exception) -> Outcome:
    raise error


@dataclass(frozen=True, kw_only=True)
class Flow:
    """A run goes through `set_up`, `steps` and `tear_down`. Each stage may be called again, as a StepRunner's."""

    name: FlowName
    # It opens a sentence: "Cleaning failed".
    noun: str
    # The kinds of interface that the node must have.
    needs: tuple[str, ...]
    set_up: Stage = _nothing
    steps: StepRunner | None = None
    tear_down: Stage = _nothing
    # Whether `tear_down` would do nothing after the last step. The run then ends in the same commit as that step.
    is_tidy: Callable[[Task], bool] = lambda task: False
    # It may turn an error of a stage or a step into a wait. If it raises, the run fails.
    handle_error: Callable[[Task, Run, Exception], Outcome | Rewound] = _reraise
    # Whether a stage that has raised BMCBusy may be called again.
    retries_busy_bmc: bool = True
    # Tidies the server up after a failure or an abort.
    recover: Callable[[Task], None] = _nothing
    # The option of [conductor] that limits each wait.
    timeout_option: str | None = None

    # These run inside the run's last transaction, so they touch no hardware.
    conclude: Callable[[Task], None] = _done
    report_failure: Callable[[Task, str], None] = _fail
    # In place of `recover`, for a run that is ended at once, or whose recovery fails.
    cut_off: Callable[[Task], None] = _nothing
