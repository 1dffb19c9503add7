"""Steps that a node's flow runs on its child nodes, such as its smart NICs."""

from collections.abc import Callable
from typing import Any

from ironic_lite import errors, states
from ironic_lite.conductor.task import Task
from ironic_lite.drivers.steps import Outcome, Waiting
from ironic_lite.objects import Node


def chosen(parent: Node, step: dict[str, Any]) -> list[Node]:
    children = Node.find(parent_node=parent.uuid)
    limit = set(step.get("limit_child_node_execution") or ())
    if strangers := limit - {child.uuid for child in children}:
        raise errors.Invalid(f"{min(strangers)} is not the UUID of a child of node {parent.label}.")
    if not children:
        raise errors.Invalid(f"Node {parent.label} has no child nodes to run {step['step']} on.")
    return [child for child in children if not limit or child.uuid in limit]


def run(task: Task, step: dict[str, Any], call: Callable[[Task], Outcome]) -> Outcome:
    """On one child after another. Their notes are kept with the parent, whose flow this is."""
    for child in chosen(task.node, step):
        notes = task.progress.setdefault(child.uuid, {"progress": {}})
        if notes.get("done"):
            continue
        task.check_lease()
        with task.leases.exclusive(child.uuid) as own:
            if own.node.provision_state in states.BUSY:
                raise errors.StepFailed(f'The child node {child.label} is busy in "{own.node.provision_state}".')
            own.keep_progress_in(notes["progress"], task.save)
            try:
                outcome = call(own)
            except errors.Error as error:
                raise errors.portable(error, own.node.scrub(f"On the child node {child.label}: {error}")) from None
        if isinstance(outcome, Waiting):
            return outcome
        notes["done"] = True
        task.save()
    return None
