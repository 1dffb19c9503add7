"""Steps that a node's run carries out on its child nodes, such as its smart NICs."""

from ironic_lite import errors, guard
from ironic_lite.conductor.runs import catalog
from ironic_lite.conductor.task import ParentStep, Task
from ironic_lite.drivers.steps import Outcome, Waiting
from ironic_lite.objects import Node
from ironic_lite.objects.steps import PlannedStep, RequestedStep

# These steer the parent's run, and mean nothing on a child.
_STEERING_STEPS = ("hold", "pause", "wait")


def chosen(parent: Node, step: RequestedStep) -> list[Node]:
    children = Node.find(parent_node=parent.uuid)
    if strangers := set(step.limit_child_node_execution) - {child.uuid for child in children}:
        raise errors.Invalid(f"{min(strangers)} is not the UUID of a child of node {parent.label}.")
    if not children:
        raise errors.Invalid(f"Node {parent.label} has no child nodes to run {step.step} on.")
    return [child for child in children if step.runs_on_child(child.uuid)]


def tasks_for(parent: Task, step: RequestedStep) -> list[Task]:
    """The chosen children, without their leases, to check the step against."""
    tasks = [parent.tasks.shared(child.uuid) for child in chosen(parent.node, step)]
    for child in tasks:
        child.parent_step = ParentStep(parent, step, {})
    return tasks


def definition(child: Task, step: RequestedStep) -> catalog.ConductorStep:
    found = catalog.find(child, child.flow, step)
    if found:
        found.spec.args.check(step.args, f"arguments of the {child.flow} step {step.title}")
    if not found or found.spec.runs_in_ramdisk(step.args) or step.step in _STEERING_STEPS:
        raise errors.Invalid(f"The child node {child.node.label} has no out-of-band {child.flow} step {step.title}.")
    return found


def run(parent: Task, step: PlannedStep) -> Outcome:
    """On one child after another. Their notes are kept with the parent's run."""
    for node in chosen(parent.node, step):
        notes = parent.progress.setdefault(node.uuid, {"progress": {}})
        if notes.get("done"):
            continue
        parent.check_lease()
        try:
            child = parent.tasks.acquire(node.uuid, guard.requests.StepAsChild(step, bool(notes.get("begun"))))
        except errors.NodeLocked:
            return Waiting(f"the child node {node.label} to be free", poll=1, quiet=True)
        try:
            child.parent_step = ParentStep(parent, step, notes["progress"])
            notes["begun"] = True
            outcome = _call(child, step)
            notes["done"] = not isinstance(outcome, Waiting)
            # This stores the parent's notes too.
            child.release()
        finally:
            child.abandon()
        if isinstance(outcome, Waiting):
            return outcome
    return None


def _call(child: Task, step: PlannedStep) -> Outcome:
    try:
        return definition(child, step).method(child, **step.args)
    except errors.Error as error:
        raise errors.portable(error, child.node.scrub(f"On the child node {child.node.label}: {error}")) from None
