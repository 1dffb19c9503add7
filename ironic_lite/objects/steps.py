"""Steps as data: those that a user asks for, and those that a run has planned."""

import enum
from collections.abc import Sequence
from typing import Any, Self

from msgspec import Struct, structs


class StepEffects(Struct, frozen=True, omit_defaults=True):
    """What a step does to the server, for the arguments that it was given."""

    destroys_data: bool = False
    stops_instance: bool = False
    # A power cut in the middle of the step could damage the server.
    must_finish: bool = False

    @classmethod
    def combined(cls, several: Sequence["StepEffects"]) -> Self:
        return cls(*(any(getattr(each, name) for each in several) for name in cls.__struct_fields__))

    def as_dict(self) -> dict[str, bool]:
        return structs.asdict(self)


class RequestedStep(Struct, kw_only=True, omit_defaults=True):
    """The field names are those of the API."""

    interface: str
    step: str
    args: dict[str, Any] = {}
    priority: int | None = None
    execute_on_child_nodes: bool = False
    limit_child_node_execution: list[str] = []

    @property
    def title(self) -> str:
        return f"{self.interface}.{self.step}"

    def runs_on_child(self, child_uuid: str) -> bool:
        chosen = self.limit_child_node_execution
        return self.execute_on_child_nodes and (not chosen or child_uuid in chosen)


class StepStatus(enum.StrEnum):
    PENDING = "pending"
    # A conductor is inside the step's method. If nobody holds the node, that call was interrupted.
    RUNNING = "running"
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    ABORTED = "aborted"
    SKIPPED = "skipped"


class DiskOutcome(enum.StrEnum):
    # The agent's answer names the disk.
    REPORTED_DONE = "reported done"
    # Its answer names other disks only.
    LEFT_OUT = "left out"
    # The step succeeded while the disk was there, but the answer names no disks.
    NOT_ITEMIZED = "not itemized"


class ErasedDisk(Struct, kw_only=True):
    name: str
    outcome: DiskOutcome
    serial: str | None
    wwn: str | None
    model: str | None
    size: int | None


class Erasure(Struct, kw_only=True):
    """What is known of a step that has erased disks. The field names are those of the API."""

    extent: str
    allowed_methods: list[str]
    skips_read_only: bool
    agent_version: str | None
    disks: list[ErasedDisk]
    lists_all_disks: bool


class PlannedStep(RequestedStep, kw_only=True, omit_defaults=True):
    # The agent runs it, and not the conductor.
    in_band: bool = False
    # It runs by its own priority, and not because somebody asked for it.
    automatic: bool = False
    abortable: bool = False
    reboot_requested: bool = False
    effects: StepEffects = StepEffects()
    status: StepStatus = StepStatus.PENDING
    # Times are as from time.time().
    started_at: float | None = None
    finished_at: float | None = None
    # The arguments of a finished run are dropped if they are large.
    args_dropped: bool = False
    erasure: Erasure | None = None

    @property
    def is_in_progress(self) -> bool:
        return self.status in (StepStatus.RUNNING, StepStatus.WAITING)

    def as_requested(self) -> RequestedStep:
        return RequestedStep(**{name: getattr(self, name) for name in RequestedStep.__struct_fields__})

    def as_dict(self) -> dict[str, Any]:
        """The form that clients read in a node's clean_step, deploy_step and service_step, and that agents take."""
        shown: dict[str, Any] = {
            "interface": self.interface,
            "step": self.step,
            "args": self.args,
            "priority": self.priority or 0,
            "abortable": self.abortable,
            "automatic": self.automatic,
        }
        if self.in_band:
            shown |= {"in_band": True, "reboot_requested": self.reboot_requested}
        if self.execute_on_child_nodes:
            shown |= {"execute_on_child_nodes": True, "limit_child_node_execution": self.limit_child_node_execution}
        return shown
