"""What a node can be asked."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from ironic_lite.objects.steps import PlannedStep


@dataclass(frozen=True)
class Verb:
    """A change of the provision state. `event` is one of states.VERBS."""

    event: str
    steps: Sequence[PlannedStep] = ()


@dataclass(frozen=True)
class Steps:
    """Steps that a run has planned for itself, now that the agent has said what they do."""

    steps: Sequence[PlannedStep]


@dataclass(frozen=True)
class StepAsChild:
    """A step of the parent's run, which is to run on this node."""

    step: PlannedStep
    # It has been admitted before, and is called again after a wait.
    has_begun: bool


@dataclass(frozen=True)
class Power:
    target: str


@dataclass(frozen=True)
class PowerCutByRun:
    """A run is about to cut this node's power, and with it that of its children."""


@dataclass(frozen=True)
class BootSettings:
    """A change of the boot mode, of secure boot or of the virtual media. Running work depends on them."""

    # It is carried out later, as a run.
    is_stored: bool = False


@dataclass(frozen=True)
class Interruption:
    """Something that may disturb the server in any way: an NMI, or a vendor's method that writes."""

    action: str


@dataclass(frozen=True)
class ForcedAbort:
    pass


@dataclass(frozen=True)
class Edit:
    """The situation's node already has the new values of the `changed` fields."""

    changed: Set[str]


@dataclass(frozen=True)
class Deletion:
    pass


@dataclass(frozen=True)
class Deallocation:
    pass


@dataclass(frozen=True)
class Rewiring:
    """A change to how the node's ports and port groups are connected."""


@dataclass(frozen=True)
class AddressChange:
    """A port or a port group gets another address, or moves to another node."""

    noun: str
    field: str


Request = (
    Verb
    | Steps
    | StepAsChild
    | Power
    | PowerCutByRun
    | BootSettings
    | Interruption
    | ForcedAbort
    | Edit
    | Deletion
    | Deallocation
    | Rewiring
    | AddressChange
)
