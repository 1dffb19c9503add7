"""What a node holds for its instance."""

from ironic_lite.db import attachments
from ironic_lite.objects.nodes import Node


def release(node: Node) -> None:
    """Drop all of it, inside the transaction that saves the node."""
    attachments.put(node.uuid, "configdrive", None)
    node.update({"instance_uuid": None, "instance_name": None, "instance_info": {}})
