"""`serve --paused`: a service that answers reads, and touches no hardware until it is resumed.

Nothing that works by itself is even started during a pause, so a new job or driver needs no check of its own.
"""

import logging
import threading
from collections.abc import Callable

from ironic_lite import errors

LOG = logging.getLogger(__name__)

# The calls that a paused conductor takes. None of them reaches a BMC, an agent or a switch.
HARMLESS_CALLS = frozenset(
    {
        *("ping", "wake", "get_metrics", "force_abort", "compose_driver", "get_driver_properties"),
        *("get_raid_properties", "list_passthru_methods", "list_steps", "preview_steps", "validate_node"),
    }
)


class Pause:
    """It is not stored: it lasts until `resume`, or until the process ends."""

    def __init__(self) -> None:
        self.is_on = False
        self._held_back: list[Callable[[], None]] = []
        self._lock = threading.Lock()

    def begin(self) -> None:
        """Call this before the conductor starts."""
        self.is_on = True

    def run_when_resumed(self, start: Callable[[], None]) -> None:
        """Call `start` now, unless the service is paused."""
        with self._lock:
            if self.is_on:
                self._held_back.append(start)
                return
        start()

    def resume(self) -> None:
        """If something cannot be started, the pause stays on, and this may be called again."""
        with self._lock:
            while self._held_back:
                self._held_back[0]()
                del self._held_back[0]
            if self.is_on:
                LOG.info("The service is resumed")
            self.is_on = False

    def require_off(self) -> None:
        if self.is_on:
            raise errors.Unavailable("The service is paused, and touches no hardware. Run: ironic-lite resume")


PAUSE = Pause()
