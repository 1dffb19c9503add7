"""Making an instance's project the lessee of its node. That lets it see the node, and use its private images."""

from oslo_context import context

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.objects import Node

# In driver_internal_info: the project that was made the lessee. In a node that came from upstream it is true.
_AUTOMATIC = "automatic_lessee"
_LONGEST = 255


def assign(node: Node) -> None:
    """Inside the transaction that accepts a deployment. A lessee that the node has already stays."""
    source = CONF.conductor.automatic_lessee_source if CONF.conductor.automatic_lessee else "none"
    if node.lessee or source == "none":
        return
    caller = context.get_current()
    project = node.instance_info.get("project_id") if source == "instance" else caller and caller.project_id
    if not project:
        return
    if not isinstance(project, str) or len(project) > _LONGEST or not project.isprintable():
        raise errors.Invalid(f"instance_info/project_id of node {node.label} must be the id of a project.")
    node.lessee = project
    node.driver_internal_info[_AUTOMATIC] = project


def release(node: Node) -> None:
    """A lessee that somebody has set since then stays."""
    if node.driver_internal_info.pop(_AUTOMATIC, None) in (True, node.lessee):
        node.lessee = None
