"""Listing, creating, patching and deleting nodes. `api/node_fields.py` has their fields."""

import dataclasses
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from ironic_lite import composition, db, errors, guard, identifiers, states
from ironic_lite.access import policy
from ironic_lite.api import node_rules, values
from ironic_lite.api.node_scope import ScopedNodes
from ironic_lite.api.request import Request
from ironic_lite.api.resources.chassis import CHASSIS
from ironic_lite.api.routing import Param, Route
from ironic_lite.conf import CONF
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.kinds import DRIVER_FIELDS, INTERFACE_FIELDS
from ironic_lite.objects import Chassis, Node
from ironic_lite.objects.nodes import MAX_ANCESTORS, when_unlocked
from ironic_lite.rpc import client
from ironic_lite.rpc.ring import Ring


class Nodes(ScopedNodes):
    path = "/nodes"
    key = "nodes"
    names_since = 5
    links = {"ports": 1, "states": 14, "portgroups": 24, "volume": 32}
    update_query = {"reset_interfaces": Param(values.BOOLEAN, since=45)}
    filters = {
        "chassis_uuid": Param(values.UUID),
        "associated": Param(values.BOOLEAN),
        "conductor": Param(values.TEXT, since=49),
        "description_contains": Param(values.LONG_TEXT, since=51),
        "project": Param(values.TEXT, since=65),
        "shard": Param(values.comma_separated(values.TEXT), since=82),
        "sharded": Param(values.BOOLEAN, since=82),
        "parent_node": Param(values.TEXT, since=83),
        "include_children": Param(values.BOOLEAN, since=83),
    }

    def conditions(self, request: Request) -> list[Any]:
        query, column = request.query, nodes.c
        by_parameter: dict[str, Callable[[Any], Any]] = {
            "chassis_uuid": lambda uuid: column.chassis_uuid == CHASSIS.load(request, uuid).uuid,
            "associated": lambda yes: column.instance_uuid.is_not(None) if yes else column.instance_uuid.is_(None),
            "conductor": lambda host: _served_by(request, host),
            "description_contains": lambda text: column.description.icontains(text, autoescape=True),
            "project": self.owned_by,
            "shard": column.shard.in_,
            "sharded": lambda yes: column.shard.is_not(None) if yes else column.shard.is_(None),
            "parent_node": lambda name: column.parent_node == self.load(request, name).uuid,
        }
        found = [build(query[name]) for name, build in by_parameter.items() if name in query]
        if not (query.get("include_children") or "parent_node" in query or "instance_uuid" in query):
            found.append(column.parent_node.is_(None))
        return super().conditions(request) + found

    def before_create(self, request: Request, record: Node) -> None:
        if not request.may("node:create"):
            request.authorize("node:create:self_owned_node" if _projects_manage_nodes() else "node:create")
            if not request.caller.project_id or record.owner not in (None, request.caller.project_id):
                raise errors.Forbidden("A project may create only nodes that it owns.")
            record.owner = request.caller.project_id
        record.resource_class = record.resource_class or CONF.default_resource_class or None
        record.conductor_group = record.conductor_group or CONF.default_conductor_group.lower()
        record.provision_state = states.ENROLL if request.version >= 11 else states.AVAILABLE
        record.update(composition.compose(record.driver, client.conductor_of(record).offers, _interfaces(record)))

    def apply_patch(self, request: Request, record: Node, patch: Callable[[Node], None], touched: set[str]) -> Node:
        reset = request.query.get("reset_interfaces")
        if reset and "driver" not in touched:
            raise errors.Invalid("reset_interfaces goes only with a patch that sets the driver.")
        if not touched & DRIVER_FIELDS:
            return self.edit(request, record, patch)

        def patch_driver(node: Node) -> list[Any]:
            """Patch the node, and return the fields that decide its interfaces."""
            patch(node)
            if reset or ("driver" in touched and node.driver not in client.conductor_of(node).offers):
                node.update({name: None for name in INTERFACE_FIELDS if name not in touched})
            elif "driver" in touched and "vendor_interface" not in touched:
                # Older programs do not name it, since every node once had no-vendor, which all drivers support.
                offer = client.conductor_of(node).offers[node.driver].get("vendor")
                if offer and node.vendor_interface not in offer.enabled:
                    node.vendor_interface = None
            return [getattr(node, name) for name in ("driver", "conductor_group", *INTERFACE_FIELDS)]

        def attempt() -> Node:
            # The conductor is asked outside the transaction, about a trial copy.
            trial = Node.get(uuid=record.uuid)
            requested, composed = patch_driver(trial), _compose(trial)

            def change(node: Node) -> None:
                if patch_driver(node) != requested:
                    raise errors.NodeLocked(f"The driver of node {node.label} is being changed by another request.")
                node.update(composed)

            return self.edit_once(request, record, change)

        return when_unlocked(record.uuid, attempt)

    def check(self, request: Request, record: Node, changed: set[str]) -> None:
        if not record.is_new:
            node_rules.require_admitted(record, guard.requests.Edit(changed))
            node_rules.follow_allocation(record, changed)
            record.note_maintenance(changed)
            if "conductor_group" in changed:
                client.conductor_of(record)
        node_rules.check_values(request, record, changed)
        if changed & {"lessee", "instance_info"} and not request.may("node:list_all"):
            node_rules.check_tenants_images(request.caller.project_id, record, changed)
        if "automated_clean" in changed and record.automated_clean is False:
            self.authorize(request, "node:disable_cleaning", record)
        if (
            "owner" in changed
            and not record.is_new
            and record.stored("owner")
            and record.provision_state == states.ACTIVE
        ):
            request.authorize("node:update_owner_provisioned")
        if "chassis_uuid" in changed:
            if record.chassis_uuid:
                CHASSIS.load_reference(request, record.chassis_uuid, "chassis:get")
            else:
                request.require(25, "Taking a node out of its chassis")
        if "parent_node" in changed and record.parent_node:
            self._check_parent(request, record, record.parent_node)

    def _check_parent(self, request: Request, node: Node, parent_name: str) -> None:
        ancestor = self.load_reference(request, parent_name, "node:update:parent_node")
        node.parent_node = ancestor.uuid
        for _ in range(MAX_ANCESTORS):
            if ancestor.uuid == node.uuid:
                break
            # Locked, so that two requests cannot make a loop of parents between them.
            parent = Node.get(uuid=ancestor.uuid, lock=True).parent_node
            if parent is None:
                return
            ancestor = Node.get(uuid=parent)
        raise errors.Invalid(f"A node cannot be its own ancestor, nor have more than {MAX_ANCESTORS}.")

    def before_delete(self, request: Request, record: Node) -> None:
        node_rules.check_deletion(record)

    def delete(self, request: Request, record: Node) -> None:
        if policy.applies() and not request.may("node:delete", self.target(record.values())):
            self.authorize(
                request, "node:delete:self_owned_node" if _projects_manage_nodes() else "node:delete", record
            )
        super().delete(request, record)


def _projects_manage_nodes() -> bool:
    return bool(CONF.api.project_admin_can_manage_own_nodes)


def _interfaces(node: Node) -> dict[str, str | None]:
    return {name: getattr(node, name) for name in INTERFACE_FIELDS}


def _compose(node: Node) -> dict[str, str | None]:
    """A changed node's interfaces, checked first against the stored offers and then by its conductor."""
    conductor, wanted = client.conductor_of(node), _interfaces(node)
    composition.compose(node.driver, conductor.offers, wanted)
    return client.for_conductor(conductor).compose_driver(driver=node.driver, wanted=wanted)


def _served_by(request: Request, host: str) -> Any:
    request.authorize("conductor:get")
    ring = Ring.current()
    with db.reading() as connection:
        rows = connection.execute(sa.select(nodes.c.id, nodes.c.uuid, nodes.c.driver, nodes.c.conductor_group))
        ids = [row.id for row in rows if ring.host_of(*row[1:]) == host]
    # The ids are written into the statement: there may be more of them than a database takes as parameters.
    return nodes.c.id.in_(sa.bindparam("served", ids, expanding=True, literal_execute=True))


def in_chassis(request: Request, chassis: Chassis, *, detail: bool = False) -> dict[str, Any]:
    return NODES.index(request, nodes.c.chassis_uuid == chassis.uuid, detail=detail)


def children(request: Request, node: Node) -> dict[str, Any]:
    query = sa.select(nodes.c.uuid).where(*NODES.scope(request), nodes.c.parent_node == node.uuid)
    found = db.query(query.order_by(nodes.c.id))
    return {
        "children": [child.uuid for child in found],
        "links": request.links(f"nodes?parent_node={node.uuid}"),
    }


def validate(request: Request) -> Any:
    """The older spelling of /nodes/{node}/validate."""
    name = request.query.get("node_uuid") or request.query.get("node")
    if not name:
        raise errors.Invalid('The parameter "node" is required.')
    if not identifiers.uuid_or_none(name):
        request.require(5, "A node's name")
    node = NODES.load(request, name, "node:validate")
    return client.for_node(node).validate_node(node_uuid=node.uuid)


def shards(request: Request) -> dict[str, Any]:
    count = sa.func.count()
    query = sa.select(nodes.c.shard, count).where(*NODES.scope(request)).group_by(nodes.c.shard)
    with db.reading() as connection:
        rows = connection.execute(query.order_by(count.desc(), nodes.c.shard)).all()
    # Clients know the nodes without a shard by the name "None".
    return {"shards": [{"name": str(name), "count": size} for name, size in rows]}


NODES = Nodes()
ROUTES = [
    *(dataclasses.replace(route, rule=None) if route.method == "DELETE" else route for route in NODES.routes()),
    Route(
        "GET", "/nodes/validate", validate, None, query={"node": Param(values.TEXT), "node_uuid": Param(values.UUID)}
    ),
    Route("GET", "/shards", shards, "shards:get", since=82),
    NODES.item("GET", "/children", children, "node:get", since=83),
    CHASSIS.item("GET", "/nodes", in_chassis, "chassis:get", query=NODES.list_query),
    CHASSIS.item(
        "GET",
        "/nodes/detail",
        lambda request, chassis: in_chassis(request, chassis, detail=True),
        "chassis:get",
        query=NODES.list_query,
    ),
]
