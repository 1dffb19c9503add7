"""A rollout's order and limits, as plain functions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from ironic_lite.fleet import windows
from ironic_lite.objects.rollouts import Rollout, State

# Nobody plans by an estimate that is further off than this much open time, and finding it would be slow.
_LONGEST_ESTIMATE = timedelta(days=90)


def parallelism(wanted: int | str, nodes: int) -> int:
    """A percentage, such as "10%", is rounded down, but never to nothing."""
    if isinstance(wanted, str) and wanted.endswith("%"):
        return max(int(wanted[:-1]) * nodes // 100, 1)
    return int(wanted)


def order(spread_values: Sequence[str]) -> list[int]:
    """The indexes of the nodes, in the order of their turns.

    The nodes of each value are spaced evenly, so that a large rack is not left to be done one by one at the end.
    """
    sizes, seen = Counter(spread_values), Counter[str]()
    places = []
    for index, value in enumerate(spread_values):
        places.append((seen[value] / sizes[value], -sizes[value], index))
        seen[value] += 1
    return [index for *_, index in sorted(places)]


def needs_canaries(rollout: Rollout) -> bool:
    """Whichever nodes start first are the canaries. So another takes the place of one that is skipped."""
    return rollout.succeeded < rollout.canary


def has_too_many_failures(rollout: Rollout) -> bool:
    return rollout.failed - rollout.accepted_failures > rollout.max_failures


def may_start_work(rollout: Rollout, now: datetime) -> bool:
    return rollout.state == State.RUNNING and windows.is_open(rollout.start_window, now)


def free_slots(rollout: Rollout, now: datetime) -> int:
    """How many more nodes may begin their turn now, if their spread allows."""
    if not may_start_work(rollout, now):
        return 0
    most = rollout.max_parallel
    if needs_canaries(rollout):
        most = min(most, rollout.canary - rollout.succeeded)
    return max(most - rollout.running, 0)


class Spread:
    """How many nodes are being worked on, for each value of a rollout's spread_by field."""

    def __init__(self, rollout: Rollout, values_in_work: Iterable[str]) -> None:
        """The values are those of every rollout's running nodes."""
        self._limit = rollout.spread_limit if rollout.spread_by else None
        self._in_work = Counter(values_in_work)

    def has_room_for(self, value: str) -> bool:
        return self._limit is None or self._in_work[value] < self._limit

    def add(self, value: str) -> None:
        self._in_work[value] += 1

    @property
    def full_values(self) -> list[str]:
        return [value for value in self._in_work if not self.has_room_for(value)]


def estimate_end(
    rollout: Rollout, now: datetime, started: Sequence[datetime], most_pending_of_one_value: int
) -> datetime | None:
    """From the mean time of the nodes that have succeeded. `started` says when each running node began."""
    if rollout.state != State.RUNNING or not rollout.succeeded:
        return None
    each = timedelta(seconds=rollout.succeeded_seconds / rollout.succeeded)
    left_of_running = [max(each - (now - moment), timedelta()) for moment in started]
    end_of_running = now + max(left_of_running, default=timedelta())
    if not rollout.pending:
        return end_of_running
    needed = sum(left_of_running, each * rollout.pending) / rollout.max_parallel
    if rollout.spread_by:
        needed = max(needed, each * most_pending_of_one_value / rollout.spread_limit)
    if needed > _LONGEST_ESTIMATE:
        return None
    # The window limits only when the last node starts.
    last_start = windows.after_open_time(rollout.start_window, now, max(needed - each, timedelta()))
    return max(last_start + each, end_of_running)
