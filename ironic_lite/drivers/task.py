"""What a driver is handed: a node under a lease."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ironic_lite.objects import Node, Port
from ironic_lite.objects.runs import Run
from ironic_lite.objects.steps import RequestedStep

if TYPE_CHECKING:
    from ironic_lite.drivers.loader import BareDriver

T = TypeVar("T")


class Task(Protocol):
    node: Node
    driver: "BareDriver"
    # The node's own run that is being worked on. It is internal.
    run: Run | None

    @property
    def ports(self) -> list[Port]: ...

    @property
    def flow(self) -> str:
        """The kind of work that the driver is called for, such as "clean"; empty for a direct request."""

    @property
    def requested_steps(self) -> list[RequestedStep]:
        """The steps that this work was asked to run on the node. They are known when `validate` is called."""

    @property
    def progress(self) -> dict[str, Any]:
        """JSON notes of the current step. They are saved with the node, and dropped when the step ends."""

    def check_lease(self) -> None:
        """Raise LeaseLost if another conductor has the node. Call it before acting on hardware."""

    def before_power_cut(self) -> None:
        """Raise Conflict if a step that must finish is running on a child, which would lose its power too."""

    def save(self) -> None:
        """Store the changes made to `node` and `progress`, if the lease still holds."""

    def transaction(self, work: Callable[[], T]) -> T:
        """Call `work` while `node` is locked and current, and store what it writes together with `node`.

        After a database fault, `node` and `progress` are put back and `work` is called again. So it must do no I/O.
        """

    def editing(self) -> AbstractContextManager[Node]:
        """A block that sees the current node, and saves it at the end if the lease still holds."""
