"""Allocations. Each is decided in the transaction that creates it, so none is ever left half done."""

import dataclasses
import random
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from ironic_lite import db, errors, guard, states
from ironic_lite.api import node_rules, values
from ironic_lite.api.collection import FIELDS_PARAM, Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param, Route
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.db.tables.resources import allocations
from ironic_lite.objects import Node
from ironic_lite.objects.instances import Allocation

_FIELDS = (
    *IDENTITY,
    Field("name", values.NAME, write=Write.ALWAYS),
    Field("resource_class", values.text(80), write=Write.CREATE, filter_since=1),
    Field("traits", values.TRAITS, write=Write.CREATE),
    Field("candidate_nodes", values.set_of(values.TEXT, 1000), write=Write.CREATE),
    Field("owner", values.TEXT, 60, Write.CREATE, filter_since=60),
    Field("state", values.one_of("allocating", "active", "error"), filter_since=1),
    Field("node_uuid", values.UUID),
    Field("last_error", values.LONG_TEXT),
    Field("extra", values.OBJECT, write=Write.ALWAYS),
)


class Allocations(Collection[Allocation]):
    record = Allocation
    path = "/allocations"
    key = "allocations"
    rule = "allocation"
    since = 52
    names_since = 52
    fields = tuple(dataclasses.replace(field, brief=True) for field in _FIELDS)
    filters = {"node": Param(values.TEXT)}
    create_keys = {"node": Param(values.TEXT)}

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {"allocation.owner": row["owner"]}

    def owned_by(self, project: str) -> Any:
        return allocations.c.owner == project

    def conditions(self, request: Request) -> list[Any]:
        found = super().conditions(request)
        if "node" in request.query:
            found.append(
                allocations.c.node_uuid == NODES.load_reference(request, request.query["node"], "node:get").uuid
            )
        return found

    def before_create(self, request: Request, record: Allocation) -> None:
        project = request.caller.project_id
        record.owner = record.owner or project
        super().before_create(request, record)
        if not project or record.owner != project:
            request.authorize("allocation:create_restricted")
        named = (NODES.load_reference(request, name, "node:get").uuid for name in record.candidate_nodes)
        record.candidate_nodes = list(dict.fromkeys(named))
        if request.payload.get("node"):
            if request.version < 58:
                raise errors.Invalid('The key "node" needs API version 1.58.')
            node = NODES.load_reference(request, request.payload["node"], "node:get")
            record.node_uuid = node.uuid
            record.resource_class = record.resource_class or node.resource_class
            if node.instance_uuid and not request.payload.get("uuid"):
                record.uuid = node.instance_uuid
        elif not record.resource_class:
            raise errors.Invalid("An allocation needs a resource_class, or the node that is already deployed for it.")

    def check(self, request: Request, record: Allocation, changed: set[str]) -> None:
        if not record.is_new:
            return
        node = _deployed_node(record) if request.payload.get("node") else _free_node(record)
        if node:
            record.take(node)
            node.save()
        else:
            record.update({"state": "error", "last_error": _no_match(record)})

    def show(self, request: Request, record: Allocation) -> dict[str, Any]:
        if request.method != "POST" or request.payload.get("node"):
            return super().show(request, record)
        # Clients expect a new allocation as it was accepted, and then ask for the outcome.
        accepted = {"state": "allocating", "node_uuid": None, "last_error": None}
        return super().show(request, record) | accepted

    def locked(self, record: Allocation) -> Allocation:
        if record.node_uuid:
            Node.get(uuid=record.node_uuid, lock=True)
        return super().locked(record)

    def before_delete(self, request: Request, record: Allocation) -> None:
        if record.node_uuid:
            node = Node.get(uuid=record.node_uuid)
            node_rules.require_admitted(node, guard.requests.Deallocation())
            record.leave(node)
            node.save()


def _node_conditions(allocation: Allocation) -> list[Any]:
    """As SQL, what the allocation asks of a node, except for traits."""
    conditions = [nodes.c.resource_class == allocation.resource_class]
    if allocation.candidate_nodes:
        conditions.append(nodes.c.uuid.in_(allocation.candidate_nodes))
    if allocation.owner:
        conditions.append(NODES.owned_by(allocation.owner))
    return conditions


def _free_node(allocation: Allocation) -> Node | None:
    """Only one node is ever locked, so rival allocations cannot deadlock."""
    traits = set(allocation.traits)
    conditions = [
        *_node_conditions(allocation),
        *([] if allocation.candidate_nodes else [nodes.c.parent_node.is_(None)]),
        nodes.c.provision_state == states.AVAILABLE,
        nodes.c.instance_uuid.is_(None),
        nodes.c.power_state.is_not(None),
        ~nodes.c.maintenance,
    ]
    with db.reading() as connection:
        rows = connection.execute(sa.select(nodes.c.uuid, nodes.c.name, nodes.c.traits).where(*conditions))
        suitable = [row for row in rows if traits.issubset(row.traits)]
    if not suitable:
        return None
    same_name = [row for row in suitable if allocation.name and row.name == allocation.name]
    chosen = random.choice(same_name or suitable).uuid
    # Locked by its key alone: with the conditions, MariaDB might lock along another index.
    for node in Node.find(uuid=chosen, lock=True):
        if traits.issubset(node.traits) and Node.find(*conditions, uuid=chosen):
            return node
    # Another request was quicker. The transaction is run again, and chooses anew.
    raise errors.NodeLocked("Other requests keep taking the nodes that suit this allocation. Try again.")


def _deployed_node(allocation: Allocation) -> Node:
    node = Node.get(uuid=allocation.node_uuid, lock=True)
    if node.allocation_uuid or node.instance_uuid not in (None, allocation.uuid):
        raise errors.Conflict(f"Node {node.label} already belongs to the instance {node.instance_uuid}.")
    if node.provision_state != states.ACTIVE:
        raise errors.Invalid(f'Node {node.label} is "{node.provision_state}". Name it in candidate_nodes instead.')
    if not set(allocation.traits).issubset(node.traits) or not Node.find(*_node_conditions(allocation), uuid=node.uuid):
        raise errors.Invalid(f"Node {node.label} does not have {_requirements(allocation)}.")
    return node


def _requirements(allocation: Allocation) -> str:
    requirements = {
        f"the resource class {allocation.resource_class}": True,
        f"the traits {', '.join(allocation.traits)}": allocation.traits,
        f"the owner or lessee {allocation.owner}": allocation.owner,
        "a place in candidate_nodes": allocation.candidate_nodes,
    }
    return " and ".join(text for text, applies in requirements.items() if applies)


def _no_match(allocation: Allocation) -> str:
    return (
        f"No free node has {_requirements(allocation)}. A free node is available, out of maintenance, "
        "without an instance, and in a known power state."
    )


def _of_node(request: Request, node: Node, rule: str) -> Allocation:
    if not node.allocation_uuid:
        raise errors.NotFound(f"Node {node.label} has no allocation.")
    return ALLOCATIONS.load(request, node.allocation_uuid, rule)


def show_of_node(request: Request, name: str) -> dict[str, Any]:
    # Here clients expect 400 for an unknown node. A project gets 404, as for a node that is hidden from it.
    node = (NODES.load if NODES.scope(request) else NODES.load_reference)(request, name, "node:get")
    shown = ALLOCATIONS.show(request, _of_node(request, node, "allocation:get"))
    # A DELETE of this path compares If-Match with the node's tag.
    request.tagged = node
    return shown


def delete_of_node(request: Request, node: Node) -> None:
    ALLOCATIONS.delete(request, _of_node(request, node, "allocation:delete"))


ALLOCATIONS = Allocations()
ROUTES = [
    *(
        dataclasses.replace(route, since=57) if route.method == "PATCH" else route
        for route in ALLOCATIONS.routes(detail_path=False, too_old_to_write=errors.MethodNotAllowed)
    ),
    Route("GET", "/nodes/{node}/allocation", show_of_node, None, since=52, query=FIELDS_PARAM),
    NODES.item("DELETE", "/allocation", delete_of_node, "node:get", 204, since=52),
]
