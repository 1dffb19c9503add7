"""What ports, port groups and volumes have in common. Each of them belongs to a node."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import sqlalchemy as sa

from ironic_lite import errors, guard, identifiers, notifications
from ironic_lite.access import policy
from ironic_lite.api import values
from ironic_lite.api.collection import Collection
from ironic_lite.api.request import Request
from ironic_lite.api.resources import vifs
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param, Route
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.objects import Node, Port
from ironic_lite.objects.instances import VolumeConnector, VolumeTarget
from ironic_lite.objects.networking import TENANT_VIF, Carrier, Portgroup, all_vifs
from ironic_lite.objects.nodes import when_unlocked

P = TypeVar("P", bound=Carrier | VolumeConnector | VolumeTarget)
C = TypeVar("C", bound=Carrier)


class NodePart(Collection[P]):
    """A resource that belongs to a node, and is seen and changed by those who may see and change that."""

    target_columns = ("node_uuid",)
    filters = {"node": Param(values.TEXT)}

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return NODES.target(Node.get(uuid=row["node_uuid"]).values()) if policy.applies() else {}

    def _node_matches(self, condition: Any) -> Any:
        return self.record.table.c.node_uuid.in_(sa.select(nodes.c.uuid).where(condition))

    def owned_by(self, project: str) -> Any:
        return self._node_matches(NODES.owned_by(project))

    def conditions(self, request: Request) -> list[Any]:
        query, found = request.query, super().conditions(request)
        for name in query.keys() & {"node", "node_uuid"}:
            found.append(self.record.table.c.node_uuid == NODES.load(request, query[name]).uuid)
        for name, column in (("shard", nodes.c.shard), ("conductor_groups", nodes.c.conductor_group)):
            if name in query:
                found.append(self._node_matches(column.in_(query[name])))
        return found

    def before_create(self, request: Request, record: P) -> None:
        record.node_uuid = NODES.load_reference(request, record.node_uuid, f"{self.rule}:create").uuid

    def check(self, request: Request, record: P, changed: set[str]) -> None:
        if "node_uuid" in changed and not record.is_new:
            record.node_uuid = NODES.load_reference(request, record.node_uuid, f"{self.rule}:create").uuid

    def below_node(self, suffix: str, since: int = 1) -> list[Route]:
        def index(request: Request, node: Node, *, detail: bool = False) -> dict[str, Any]:
            return self.index(request, self.record.table.c.node_uuid == node.uuid, detail=detail)

        def in_detail(request: Request, node: Node) -> dict[str, Any]:
            return index(request, node, detail=True)

        return [
            NODES.item("GET", path, handler, "node:get", since=since, query=self.list_query)
            for path, handler in ((suffix, index), (f"{suffix}/detail", in_detail))
        ]


class Carriers(NodePart[C]):
    """Ports and port groups, which carry VIFs. Their rules span a node's rows, so each write locks the node first."""

    def load(self, request: Request, identifier: str, rule: str | None = None) -> C:
        if not identifiers.uuid_or_none(identifier):
            values.NAME.parse(identifier, f"UUID or name of a {self.record.noun}")
        return super().load(request, identifier, rule)

    def apply_patch(self, request: Request, record: C, patch: Callable[[C], None], touched: set[str]) -> C:
        client_id = record.extra.get("client-id")
        edited = self.edit(request, record, patch)
        concerns_vif = "address" in touched or edited.extra.get("client-id") != client_id
        if concerns_vif and TENANT_VIF in edited.internal_info:
            try:
                node = Node.get(uuid=edited.node_uuid)
                vifs.conductor_of(node).vif_refresh(node_uuid=node.uuid, vif=edited.internal_info[TENANT_VIF])
            except errors.Error as error:
                message = f"The patch is stored, but the VIF may still have the old address or client id. {error}"
                raise errors.portable(error, message) from None
        return edited

    def locked(self, record: C) -> C:
        Node.get(uuid=record.node_uuid, lock=True)
        return super().locked(record)

    def check(self, request: Request, record: C, changed: set[str]) -> None:
        super().check(request, record, changed)
        node = Node.get(uuid=record.node_uuid, lock=True)
        if record.is_new:
            return
        if record.node_uuid == record.stored("node_uuid"):
            changed.discard("node_uuid")
        else:
            node = Node.get(uuid=record.stored("node_uuid"))
            self._require_no_vif(record)
        if moved := changed & {"address", "node_uuid"}:
            guard.require(guard.Situation.alone(node), guard.requests.AddressChange(record.noun, min(moved)))

    def _require_no_vif(self, record: C) -> None:
        if found := all_vifs(record):
            raise errors.Conflict(f"The {record.noun} {record.uuid} is in use by the VIF {found[0]}.")

    def delete(self, request: Request, record: C) -> None:
        node = Node.get(uuid=record.node_uuid)
        if node.maintenance and TENANT_VIF in record.internal_info:
            self.before_delete(request, record)
            # Detach first: once the record is gone, nothing would take the switch port off the tenant's network.
            vifs.conductor_of(node).vif_detach(node_uuid=node.uuid, vif=record.internal_info[TENANT_VIF])
            if request.watcher:
                # The conductor has checked If-Match, and has then changed the record itself.
                request.watcher.precondition = None

        def remove(start: notifications.Start) -> None:
            current = self.locked(record)
            node = Node.get(uuid=current.node_uuid)
            node.require_unlocked()
            start(current)
            self.before_delete(request, current)
            if not node.maintenance:
                self._require_no_vif(current)
            current.delete()

        when_unlocked(record.uuid, lambda: notifications.report_change("delete", remove, about=record))


def require_rewirable(node_uuid: str) -> None:
    guard.require(guard.Situation.alone(Node.get(uuid=node_uuid)), guard.requests.Rewiring())


def require_standalone_allowed(port: Port, group: Portgroup) -> None:
    if not group.standalone_ports_supported and (port.pxe_enabled or TENANT_VIF in port.internal_info):
        raise errors.Conflict(
            f"The port {port.uuid} has {'pxe_enabled' if port.pxe_enabled else 'a VIF of its own'}, "
            f"which needs standalone_ports_supported on its port group {group.name or group.uuid}."
        )


def pass_on_physical_network(source: Carrier, follower: Carrier) -> None:
    """Runs inside the transaction that changes `source`."""

    def store(start: notifications.Start) -> None:
        follower.physical_network = source.physical_network
        start(follower)
        follower.save()

    if follower.physical_network != source.physical_network:
        notifications.report_change("update", store)
