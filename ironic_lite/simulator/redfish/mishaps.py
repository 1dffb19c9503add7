"""Requests that go wrong: at random, during an outage, or as a test has planned."""

import enum
import random
from typing import TYPE_CHECKING

from ironic_lite.simulator.redfish.protocol import Fault, Period, Reply

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server


class Mishap(enum.Enum):
    UNAVAILABLE = "is refused with 503"
    SERVER_ERROR = "gets 500"
    DROPPED = "loses its connection"
    ERROR_AFTERWARDS = "is carried out, and gets 500"
    ANSWER_LOST = "is carried out, and loses its connection"

    @property
    def is_carried_out(self) -> bool:
        return self in (Mishap.ERROR_AFTERWARDS, Mishap.ANSWER_LOST)

    def reply(self) -> Reply:
        if self in (Mishap.DROPPED, Mishap.ANSWER_LOST):
            raise ConnectionResetError
        if self is Mishap.UNAVAILABLE:
            return Fault(503, "ServiceTemporarilyUnavailable", "Try again later.").reply
        return Fault(500, "InternalError", "Something went wrong.").reply


class Mishaps:
    def __init__(self, server: "Server") -> None:
        self._options = server.options
        self._chance = random.Random(server.name if server.options.seed is None else server.options.seed)
        self._planned: list[tuple[str, str, Mishap]] = []
        self._outage, self._outage_mishap = Period(), Mishap.SERVER_ERROR
        self._unanswered: str | None = None
        self.happened: list[Mishap] = []
        # Each change that was carried out again right after its answer had been lost.
        self.repeated: list[str] = []

    def plan(self, method: str, path_end: str, *mishaps: Mishap) -> None:
        """The next requests with this method, to a path that ends so, meet these mishaps."""
        self._planned += [(method, path_end, mishap) for mishap in mishaps]

    def start_outage(self, seconds: float, mishap: Mishap = Mishap.SERVER_ERROR) -> None:
        self._outage_mishap = mishap
        self._outage.start(seconds)

    def draw(self, method: str, path: str) -> Mishap | None:
        planned = next((each for each in self._planned if each[0] == method and path.endswith(each[1])), None)
        if self._outage.is_running:
            mishap = self._outage_mishap
        elif planned:
            self._planned.remove(planned)
            mishap = planned[2]
        elif self._chance.random() < self._options.fault_rate:
            mishap = self._chance.choice(list(Mishap))
        else:
            return None
        self.happened.append(mishap)
        return mishap

    def note_change(self, request: str, is_answered: bool) -> None:
        if request == self._unanswered:
            self.repeated.append(request)
        self._unanswered = None if is_answered else request
