"""All that the guard may know: a node, its unfinished runs, and those of its family."""

from dataclasses import dataclass, field
from typing import Self

import sqlalchemy as sa

from ironic_lite import db
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.objects.nodes import MAX_ANCESTORS, Node
from ironic_lite.objects.runs import Run

_CHILDREN = db.PreparedSelect(
    sa.select(nodes.c.uuid, nodes.c.active_runs).where(nodes.c.parent_node == sa.bindparam("parent"))
)


@dataclass(frozen=True)
class Situation:
    node: Node
    runs: list[Run]
    # The parent comes first, then its parent, and so on.
    ancestors: list["Situation"] = field(default_factory=list)
    # Only those that have an unfinished run.
    busy_descendants: list["Situation"] = field(default_factory=list)

    @classmethod
    def alone(cls, node: Node) -> Self:
        return cls(node, Run.active_on(node))

    @classmethod
    def with_family(cls, node: Node, runs: list[Run] | None = None) -> Self:
        """Inside a transaction the ancestors are locked, so that a parent and its child are admitted in turn."""
        ancestors: list[Situation] = []
        # An edit may have moved the node, but what counts is the parent that it has had until now.
        parent_uuid = node.stored("parent_node")
        while parent_uuid and len(ancestors) < MAX_ANCESTORS:
            parent = Node.get(uuid=parent_uuid, lock=db.in_transaction())
            ancestors.append(cls.alone(parent))
            parent_uuid = parent.parent_node
        descendants = [cls.alone(found) for uuid in _busy_descendants(node.uuid) for found in Node.find(uuid=uuid)]
        return cls(node, Run.active_on(node) if runs is None else runs, ancestors, list(descendants))

    @property
    def provisioning(self) -> Run | None:
        return next((run for run in self.runs if not run.is_operation), None)

    @property
    def operation(self) -> Run | None:
        return next((run for run in self.runs if run.is_operation), None)


def _busy_descendants(node_uuid: str) -> list[str]:
    busy, generation = [], [node_uuid]
    for _ in range(MAX_ANCESTORS):
        rows = [row for parent in generation for row in _CHILDREN.rows({"parent": parent})]
        busy += [uuid for uuid, active_runs in rows if active_runs]
        generation = [uuid for uuid, _ in rows]
    return busy
