"""The one policy for a BMC that says "not now", whatever its protocol.

Drivers decide which answers pass, and raise BMCBusy for them. They raise it only when calling them again is safe,
because they read the state before they send an action. This module decides for how long they are called again.
"""

import time
from collections.abc import Callable
from typing import TypeVar

import tenacity

from ironic_lite import errors
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF
from ironic_lite.drivers.steps import Waiting
from ironic_lite.objects.runs import Run, WaitKind
from ironic_lite.workers import waiting_for_hardware

T = TypeVar("T")

_LONGEST_PAUSE = 5
# A BMC whose power state is unknown has never answered, or was given up. Its address is probably wrong.
_SECONDS_FOR_UNKNOWN_BMC = 5
# Clients and load balancers often give a request up after a minute.
_SECONDS_FOR_A_REQUEST = 30


def _timeout(task: Task, error: errors.BMCBusy) -> float:
    own = task.driver.power.retry_timeout() if task.driver.power else None
    timeout = CONF.conductor.bmc_retry_timeout if own is None else own
    never_answered = task.node.power_state is None and not error.bmc_answered
    return min(timeout, _SECONDS_FOR_UNKNOWN_BMC) if never_answered else timeout


def waiting(task: Task, run: Run, error: errors.BMCBusy) -> Waiting:
    """For a run: a wait that holds no thread. Raises `error` once the BMC has had its time."""
    earlier = run.state.waiting
    if earlier and earlier.kind is WaitKind.BMC_BUSY:
        waited = time.time() - earlier.since
        if waited >= _timeout(task, error):
            raise errors.portable(error, f"{error} It was tried again for {waited:.0f} s.")
    elif not _timeout(task, error):
        raise error
    reason = task.scrub(f"the BMC to be ready ({str(error).rstrip('.')})")
    return Waiting(reason, poll=_LONGEST_PAUSE, quiet=True, kind=WaitKind.BMC_BUSY)


def is_waiting(task: Task) -> bool:
    return any(run.state.waiting and run.state.waiting.kind is WaitKind.BMC_BUSY for run in task.runs)


def call(task: Task, action: Callable[[], T]) -> T:
    """For a request whose caller waits for the answer, and so holds a thread in any case."""

    def has_had_its_time(state: tenacity.RetryCallState) -> bool:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, errors.BMCBusy)
        return (state.seconds_since_start or 0) >= min(_timeout(task, error), _SECONDS_FOR_A_REQUEST)

    with waiting_for_hardware():
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(errors.BMCBusy),
            wait=tenacity.wait_exponential(multiplier=0.1, max=2),
            stop=has_had_its_time,
            reraise=True,
        )(action)
