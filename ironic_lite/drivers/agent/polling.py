"""When to ask an agent again whether its command has ended.

An agent reports the end with a heartbeat, but it leaves several seconds between two heartbeats. Asking is quicker.
Each question costs two commits, so all the nodes of a conductor share a budget of questions.
"""

import math
import threading
import time

import cachetools

_POLLS_A_SECOND = 40
_SHORTEST_GAP = 0.1
# A long command is asked about less often: the gap adds at most this share to its time.
_SHARE_OF_RUNNING_TIME = 0.01
_LONGEST_GAP_FOR_AGE = 5


class PollBudget:
    def __init__(self) -> None:
        # By node, the time of its next poll. An entry goes when that time has come.
        self._planned: cachetools.TLRUCache[str, float] = cachetools.TLRUCache(
            math.inf, ttu=lambda _node_uuid, due, _now: due, timer=time.time
        )
        self._lock = threading.Lock()

    def plan(self, node_uuid: str, running_since: float) -> float:
        """The time of the node's next poll."""
        now = time.time()
        for_age = min((now - running_since) * _SHARE_OF_RUNNING_TIME, _LONGEST_GAP_FOR_AGE)
        with self._lock:
            self._planned.pop(node_uuid, None)
            due = now + max(_SHORTEST_GAP, for_age, (len(self._planned) + 1) / _POLLS_A_SECOND)
            self._planned[node_uuid] = due
        return due

    def cancel(self, node_uuid: str) -> None:
        with self._lock:
            self._planned.pop(node_uuid, None)


POLLS = PollBudget()
