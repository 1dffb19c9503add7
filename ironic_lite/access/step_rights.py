"""Some steps need more than the right to start their flow, wherever the list came from."""

from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from ironic_lite import db
from ironic_lite.access import policy
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.objects import Node
from ironic_lite.objects.steps import RequestedStep

# A policy rule without "baremetal:", and what it is checked against.
Right = tuple[str, dict[str, Any]]


def needed(node: Node | None, steps: Sequence[RequestedStep]) -> Iterator[Right]:
    """A list that is stored for later has no node."""
    # check_condition is the agent's half of wait.
    if any(step.step in ("wait", "check_condition") and "command" in step.args for step in steps):
        yield "node:step:wait_command", policy.node_target(node.values()) if node else {}
    if node and any(step.execute_on_child_nodes for step in steps):
        tenants = sa.select(nodes.c.owner, nodes.c.lessee).where(nodes.c.parent_node == node.uuid).distinct()
        for child in db.query(tenants):
            yield "node:service", policy.node_target(child._asdict())
