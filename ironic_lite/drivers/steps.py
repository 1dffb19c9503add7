"""Declaring steps, and what a step returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from ironic_lite import schemas
from ironic_lite.objects.runs import WaitKind
from ironic_lite.objects.steps import StepEffects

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
    kind: WaitKind = WaitKind.OTHER
    advice: str | None = None  # what to check if the wait times out
    gives_up_at: float | None = None  # when the step will fail by a time-out of its own; only shown to users


@dataclass(frozen=True)
class Held:
    """Park the node until an operator lets it go on."""


Outcome = Done | Waiting | Held | None


# True, False, or a function that says so for the step's arguments.
ByArguments = bool | Callable[[dict[str, Any]], bool]
# A step of these interfaces is taken to reboot the server, unless it says that it does not.
_KINDS_THAT_REBOOT = ("bios", "firmware", "raid")


@dataclass(frozen=True)
class StepSpec:
    priorities: dict[str, int]
    args: schemas.Schema
    abortable: bool
    needs_ramdisk: ByArguments
    repeatable: bool
    destroys_data: ByArguments | None
    stops_instance: ByArguments | None
    must_finish: ByArguments | None
    retry_on_busy_bmc: bool

    def runs_in_ramdisk(self, args: dict[str, Any]) -> bool:
        return _holds(self.needs_ramdisk, args)

    def effects(self, interface_kind: str | None, args: dict[str, Any] | None) -> StepEffects:
        """For `args`; or, given None, the most that any arguments could make the step do."""
        return StepEffects(
            destroys_data=_holds(self.destroys_data, args, default=interface_kind == "raid"),
            stops_instance=_holds(self.needs_ramdisk, args)
            or _holds(self.stops_instance, args, default=interface_kind in _KINDS_THAT_REBOOT),
            must_finish=_holds(self.must_finish, args, default=not self.abortable),
        )

    @property
    def effects_depend_on_args(self) -> bool:
        return any(map(callable, (self.needs_ramdisk, self.destroys_data, self.stops_instance, self.must_finish)))


def _holds(declaration: ByArguments | None, args: dict[str, Any] | None, default: bool = False) -> bool:
    if callable(declaration):
        return args is None or bool(declaration(args))
    return default if declaration is None else declaration


Method = TypeVar("Method", bound=Callable[..., Outcome])


def step(
    *,
    deploy: int | None = None,
    clean: int | None = None,
    service: int | None = None,
    verify: int | None = None,
    args: dict[str, Any] | None = None,
    abortable: bool = False,
    needs_ramdisk: ByArguments = False,
    repeatable: bool = False,
    destroys_data: ByArguments | None = None,
    stops_instance: ByArguments | None = None,
    must_finish: ByArguments | None = None,
    retry_on_busy_bmc: bool = False,
) -> Callable[[Method], Method]:
    """Declare `method(self, task, **args)` a step of each flow that is given a priority.

    A step of priority 0 runs only on request; the others run by themselves, highest first.
    A verify step cannot be requested, and has no ramdisk. The configuration can give it a priority.
    `args` is the JSON Schema of its arguments. `repeatable` says that it is safe to call again after
    a crash in the middle of a call; otherwise such a crash fails the node. A repeatable step that raises BMCBusy is
    called again for a while. `retry_on_busy_bmc` asks that for a step which is not repeatable.

    The guard goes by `destroys_data`, `stops_instance` and `must_finish`. If they are left out, a RAID step destroys
    data; a BIOS, firmware or RAID step, and any that needs the ramdisk, stops the instance; and a step that is not
    abortable must finish.
    """
    given = {"deploy": deploy, "clean": clean, "service": service, "verify": verify}
    priorities = {flow: priority for flow, priority in given.items() if priority is not None}
    schema = schemas.Schema(args or schemas.record())
    spec = StepSpec(
        priorities,
        schema,
        abortable,
        needs_ramdisk,
        repeatable,
        destroys_data,
        stops_instance,
        must_finish,
        retry_on_busy_bmc,
    )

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
