"""Declaring steps, and what a step returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ironic_lite import schemas

FLOWS = ("deploy", "clean", "service")


@dataclass(frozen=True)
class Done:
    """The step is over. Returning None says the same."""


@dataclass(frozen=True)
class Waiting:
    """Free the thread and the lock, and call the step again later; `task.progress` tells it where it was.

    A heartbeat of the node's agent always brings such a call. Times are as from `time.time()`.
    """

    reason: str  # completes "waiting for ..."
    poll: float | None = None  # call again with a back-off that grows to this many seconds
    until: float | None = None  # call again at this time
    alive_at: float | None = None  # the last sign of progress, from which the flow's time-out counts
    quiet: bool = False  # nothing is expected of the server yet, so the provision state stays


@dataclass(frozen=True)
class Held:
    """Park the node until an operator lets it go on."""


Outcome = Done | Waiting | Held | None


@dataclass(frozen=True)
class StepSpec:
    priorities: dict[str, int]
    args: schemas.Schema
    abortable: bool
    needs_ramdisk: bool | Callable[[dict[str, Any]], bool]
    repeatable: bool


Method = TypeVar("Method", bound=Callable[..., Outcome])


def step(
    *,
    deploy: int | None = None,
    clean: int | None = None,
    service: int | None = None,
    args: dict[str, Any] | None = None,
    abortable: bool = False,
    needs_ramdisk: bool | Callable[[dict[str, Any]], bool] = False,
    repeatable: bool = False,
) -> Callable[[Method], Method]:
    """Declare `method(self, task, **args)` a step of each flow that is given a priority.

    A step of priority 0 runs only on request; the others run by themselves, highest first.
    `args` is the JSON Schema of its arguments. `repeatable` says that it is safe to call again after
    a crash in the middle of a call; otherwise such a crash fails the node.
    """
    priorities = {flow: value for flow, value in zip(FLOWS, (deploy, clean, service), strict=True) if value is not None}
    spec = StepSpec(priorities, schemas.Schema(args or schemas.record()), abortable, needs_ramdisk, repeatable)

    def declare(method: Method) -> Method:
        method.step_spec = spec  # type: ignore[attr-defined]
        return method

    return declare


def declared(owner: type, marker: str) -> dict[str, Any]:
    """By method name, what a decorator left in the attribute `marker`. An override inherits it."""
    return {
        name: getattr(member, marker)
        for cls in reversed(owner.__mro__)
        for name, member in vars(cls).items()
        if hasattr(member, marker)
    }
