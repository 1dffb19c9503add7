"""Which nodes a caller may see. Both the node resource and selectors go by this."""

from collections.abc import Mapping
from typing import Any

from ironic_lite.access import policy
from ironic_lite.api import node_fields
from ironic_lite.api.collection import Collection
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.objects import Node


class ScopedNodes(Collection[Node]):
    record = Node
    rule = "node"
    fields = node_fields.FIELDS
    target_columns = ("owner", "lessee")

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return policy.node_target(row)

    def owned_by(self, project: str) -> Any:
        return (nodes.c.owner == project) | (nodes.c.lessee == project)
