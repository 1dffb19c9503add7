"""Storing what was observed. All of it runs inside a transaction that has locked the node's row.

An event follows from a difference to what is stored, and is written with the change. So there is exactly one,
whichever conductor sees the change, and however many do.
"""

from collections.abc import Iterable
from datetime import datetime

from ironic_lite import clock, notifications
from ironic_lite.conductor.facts.reading import Observation
from ironic_lite.objects import Node
from ironic_lite.objects.facts import Fact, NodeFacts

# The fault of a node that the power sweep has put in maintenance.
POWER_FAULT = "power failure"
_SEVERITY_OF_HEALTH = {"OK": "INFO", "Warning": "WARNING", "Critical": "ERROR"}


def record(facts: NodeFacts, observations: Iterable[Observation]) -> None:
    for seen in observations:
        # A step or another refresh has read the fact meanwhile.
        if _is_after(facts[seen.fact].read_at, seen.asked_at):
            continue
        if seen.error is not None:
            facts.set_error(seen.fact, seen.error)
        elif seen.fact is Fact.BIOS:
            facts.set_bios(seen.value, seen.asked_at)
        elif seen.fact is Fact.FIRMWARE:
            facts.set_firmware(seen.value, seen.asked_at)
        elif seen.fact is Fact.HEALTH and seen.value not in _SEVERITY_OF_HEALTH:
            facts.set_error(seen.fact, f"The health must be one of: {', '.join(_SEVERITY_OF_HEALTH)}.")
        else:
            facts.set_value(seen.fact, seen.value, seen.asked_at)
            if seen.fact is Fact.HEALTH:
                _record_health(facts.node, seen.value)


def _record_health(node: Node, health: str) -> None:
    before, node.health = node.health, health
    # That a new server is well is no news.
    if health == (before or "OK"):
        return
    node.stamp()
    node.note("monitoring", f"The health went from {before or 'unknown'} to {health}.", _SEVERITY_OF_HEALTH[health])
    notifications.emit(node, "health_changed", "success", previous_health=before)


def record_contact(facts: NodeFacts, seen_at: datetime, error: str | None) -> None:
    """Store that the BMC answered at `seen_at`, or why it did not answer the request that was sent then."""
    node, is_reachable = facts.node, error is None
    if _is_after(facts.bmc_changed_at, seen_at):
        return
    # An older release kept only the fault.
    was_reachable = node.fault != POWER_FAULT if facts.bmc_reachable is None else facts.bmc_reachable
    if is_reachable != facts.bmc_reachable:
        facts.bmc_changed_at = clock.now()
    facts.bmc_reachable, facts.bmc_error = is_reachable, error and node.scrub(error)
    if is_reachable and not was_reachable:
        facts.needs_retry = True
        node.note("monitoring", "The BMC answers again.")
        notifications.emit(node, "bmc_reachable", "success", bmc_error=None)
    elif was_reachable and not is_reachable:
        node.note("monitoring", f"The BMC has stopped answering. {error}", "ERROR")
        notifications.emit(node, "bmc_unreachable", "error", bmc_error=facts.bmc_error)


def _is_after(stored: datetime | None, moment: datetime) -> bool:
    """A time in the future does not count: the clock was set back, and nothing would be stored until it catches up."""
    return stored is not None and moment < stored <= clock.now()
