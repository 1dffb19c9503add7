"""The occasions on which facts are read: on request or by the job, at verification, and after a change."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime

from ironic_lite import clock, db, errors
from ironic_lite.conductor.facts import reading, recording
from ironic_lite.conductor.facts.reading import Observation
from ironic_lite.conductor.task import Task
from ironic_lite.objects import Node
from ironic_lite.objects.facts import Fact, NodeFacts
from ironic_lite.workers import waiting_for_hardware

# Fields of the node that steps write too, and base their decisions on.
_BOOT_FIELDS = (Fact.BOOT_MODE, Fact.SECURE_BOOT)


def refresh(task: Task, turn: AbstractContextManager[object] | None = None) -> None:
    """Read and store all facts, beside any work on the node. `task` has no lease.

    `turn` is entered once the BMC has proved to answer. If it does not answer, that is stored and then raised.
    """
    began = clock.now()
    failure = reading.probe(task)
    if failure:
        # A request that timed out says nothing about the time after it was sent.
        probed_at, observations = began, reading.failed(task, tuple(Fact), began, failure)
    else:
        probed_at = clock.now()
        with turn or nullcontext():
            observations = reading.read(task)

    def store() -> None:
        node = Node.get(uuid=task.node.uuid, lock=True)
        if (node.id, node.driver, node.driver_info) != (task.node.id, task.node.driver, task.node.driver_info):
            raise errors.Conflict(f"The driver_info of node {node.label} changed while its BMC was read. Try again.")
        facts = NodeFacts.of(node)
        was_retry = facts.needs_retry
        # With unusable driver_info, the BMC has not been asked.
        if not isinstance(failure, errors.Invalid):
            recording.record_contact(facts, probed_at, str(failure) if failure else None)
        _record_refresh(facts, began, observations, may_retry=not was_retry)
        if node.fence == task.node.fence and not (node.reservation or node.active_runs):
            node.update(_boot_fields(facts))
        elif any(getattr(node, name) != value for name, value in _boot_fields(facts).items()):
            facts.needs_retry = True
        facts.save()
        node.save()

    db.transaction(store)
    if failure:
        raise errors.portable(failure, task.scrub(f"The facts of node {task.node.label} cannot be read. {failure}"))


def read_at_verification(task: Task) -> None:
    """`task` has the lease, and has just read the power state."""
    began = clock.now()
    with waiting_for_hardware():
        observations = reading.read(task)

    def store() -> None:
        facts = NodeFacts.of(task.node)
        recording.record_contact(facts, began, None)
        _record_refresh(facts, began, observations, may_retry=True)
        task.node.update(_boot_fields(facts))
        facts.save()

    task.transaction(store)


def read_after_change(task: Task, fact: Fact) -> None:
    """`task` has the lease. A BMC may go on reporting the old value until the server's next boot."""
    observations = reading.read(task, [fact])

    def store() -> None:
        facts = NodeFacts.of(task.node)
        recording.record(facts, observations)
        facts.save()

    task.transaction(store)


def _record_refresh(facts: NodeFacts, began: datetime, observations: Sequence[Observation], *, may_retry: bool) -> None:
    recording.record(facts, observations)
    facts.refreshed_at = began
    # Only once in a row, since some BMCs have a resource that gives a server error for ever.
    facts.needs_retry = may_retry and any(seen.is_passing for seen in observations)


def _boot_fields(facts: NodeFacts) -> dict[str, str | bool | None]:
    return {fact.value: facts[fact].value for fact in _BOOT_FIELDS if facts[fact].read_at and not facts[fact].error}
