"""What a driver is handed: a node under a lease."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from ironic_lite.objects import Node, Port

if TYPE_CHECKING:
    from ironic_lite.drivers.loader import BareDriver


class Task(Protocol):
    node: Node
    driver: "BareDriver"

    @property
    def ports(self) -> list[Port]: ...

    @property
    def progress(self) -> dict[str, Any]:
        """JSON notes of the current step. They are saved with the node, and dropped when the step ends."""

    def check_lease(self) -> None:
        """Raise LeaseLost if another conductor has the node. Call it before acting on hardware."""

    def save(self) -> None:
        """Store the changes made to `node`, if the lease still holds."""

    def editing(self) -> AbstractContextManager[Node]:
        """A transaction that holds the lease, sees the current node, and saves it at the end."""
