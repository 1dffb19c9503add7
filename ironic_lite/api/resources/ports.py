import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import orjson
import pecan
import sqlalchemy as sa

from ironic_lite import errors, identifiers, notifications, schemas, states
from ironic_lite.api import node_fields, policy, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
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

_ALWAYS = Write.ALWAYS
_VTEP = ("vtep-logical-switch", "vtep-physical-switch")
_VTEP_VERSIONS = range(90, 105)
_LINK_TEXT = {"type": "string", "maxLength": 255}
_LINK = values.Kind(
    schemas.record(
        network_type={"enum": ["managed", "unmanaged"]},
        **dict.fromkeys(("port_id", "switch_id", "switch_info", "hostname", *_VTEP), _LINK_TEXT),
    )
    | {"dependentRequired": {key: list(_VTEP) for key in _VTEP}}
)
_WIRING = frozenset({"pxe_enabled", "local_link_connection", "physical_network", "portgroup_uuid"})
_REWIRABLE = (states.ENROLL, states.MANAGEABLE, states.INSPECTING, states.INSPECT_WAIT)


class NodePart(Collection[P]):
    """A resource that belongs to a node, and is seen and changed by those who may see and change that."""

    target_columns = ("node_uuid",)
    filters = {"node": Param(values.TEXT)}

    def target(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return NODES.target(Node.get(uuid=row["node_uuid"]).values()) if policy.applies() else {}

    def _of_nodes(self, condition: Any) -> Any:
        return self.record.table.c.node_uuid.in_(sa.select(nodes.c.uuid).where(condition))

    def owned_by(self, project: str) -> Any:
        return self._of_nodes(NODES.owned_by(project))

    def conditions(self, request: Request) -> list[Any]:
        query, found = request.query, super().conditions(request)
        for name in query.keys() & {"node", "node_uuid"}:
            found.append(self.record.table.c.node_uuid == NODES.load(request, query[name]).uuid)
        for name, column in (("shard", nodes.c.shard), ("conductor_groups", nodes.c.conductor_group)):
            if name in query:
                found.append(self._of_nodes(column.in_(query[name])))
        return found

    def before_create(self, request: Request, record: P) -> None:
        record.node_uuid = NODES.referred(request, record.node_uuid, f"{self.rule}:create").uuid

    def check(self, request: Request, record: P, changed: set[str]) -> None:
        if "node_uuid" in changed and not record.is_new:
            record.node_uuid = NODES.referred(request, record.node_uuid, f"{self.rule}:create").uuid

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
    """Ports and port groups. Their rules span a node's rows, so each write locks the node's row first."""

    def load(self, request: Request, identifier: str, rule: str | None = None) -> C:
        if not identifiers.uuid_or_none(identifier):
            values.NAME.parse(identifier, f"UUID or name of a {self.record.noun}")
        return super().load(request, identifier, rule)

    def apply_patch(self, request: Request, record: C, patch: Callable[[C], None], touched: set[str]) -> C:
        edited = self.edit(request, record, patch)
        if "address" in touched and TENANT_VIF in edited.internal_info:
            try:
                vifs.call(Node.get(uuid=edited.node_uuid), "vif_refresh", edited.internal_info[TENANT_VIF])
            except errors.Error as error:
                message = f"The patch is stored, but the VIF may still have the old address. {error}"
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
        if changed & {"address", "node_uuid"}:
            node.require_unlocked()
            if not node.maintenance and (node.instance_uuid or node.provision_state == states.ACTIVE):
                name = min(changed & {"address", "node_uuid"})
                raise errors.Conflict(
                    f"Node {node.label} has an instance. Put it in maintenance to change a {record.noun}'s {name}."
                )

    def _require_no_vif(self, record: C) -> None:
        if found := all_vifs(record):
            raise errors.Conflict(f"The {record.noun} {record.uuid} is in use by the VIF {found[0]}.")

    def delete(self, request: Request, record: C) -> None:
        node = Node.get(uuid=record.node_uuid)
        if node.maintenance and TENANT_VIF in record.internal_info:
            self.before_delete(request, record)
            # Afterwards nothing would remember to take the switch port off the tenant's network.
            vifs.call(node, "vif_detach", record.internal_info[TENANT_VIF])

        def remove(start: notifications.Start) -> None:
            current = self.locked(record)
            node = Node.get(uuid=current.node_uuid)
            node.require_unlocked()
            start(current)
            self.before_delete(request, current)
            if not node.maintenance:
                self._require_no_vif(current)
            current.delete()

        when_unlocked(lambda: notifications.report_change("delete", remove, about=record))


def require_rewirable(node_uuid: str) -> None:
    node = Node.get(uuid=node_uuid)
    if not node.maintenance and node.provision_state not in _REWIRABLE:
        raise errors.Conflict(
            f'Node {node.label} is "{node.provision_state}". Make it manageable, or put it in maintenance, '
            "to change how it is wired."
        )
    node.require_unlocked()


def require_bonded_only(port: Port, group: Portgroup) -> None:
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


def _shown_link(request: Request, row: dict[str, Any]) -> Any:
    link = row["local_link_connection"]  # still text, in a list
    if _VTEP[0] in link and request.version not in _VTEP_VERSIONS:
        return {}
    return orjson.Fragment(link) if isinstance(link, str) else link


def _check_link(request: Request, link: dict[str, str]) -> None:
    if "network_type" in link:
        request.require(64, "network_type in local_link_connection")
    if _VTEP[0] in link and request.version not in _VTEP_VERSIONS:
        raise errors.NotAcceptable("VTEP switches in local_link_connection need an API version from 1.90 to 1.104.")
    complete = "port_id" in link and link.keys() & {"switch_id", "hostname", *_VTEP}
    if link and not complete and link.get("network_type") != "unmanaged":
        raise errors.Invalid(
            'local_link_connection needs port_id with switch_id or hostname, or network_type "unmanaged".'
        )
    if "switch_id" in link:
        switch = identifiers.mac_or_none(link["switch_id"])
        if not switch and not re.fullmatch("[0-9a-fA-F]{16}", link["switch_id"]):
            raise errors.Invalid("switch_id must be a MAC address, or an OpenFlow datapath id of 16 hex digits.")
        link["switch_id"] = switch or link["switch_id"].lower()


def _groups() -> Collection[Portgroup]:
    # That module builds on this one.
    from ironic_lite.api.resources.portgroups import PORTGROUPS

    return PORTGROUPS


class Ports(Carriers[Port]):
    record = Port
    path = "/ports"
    key = "ports"
    rule = "port"
    names_since = 88
    fields = (
        *IDENTITY,
        Field("address", values.MAC, 1, _ALWAYS, required=True, brief=True, filter_since=1),
        # Names are taken too, here and for the group: the CLI sends what it was given.
        Field("node_uuid", values.TEXT, 1, _ALWAYS, required=True),
        Field("name", values.NAME, 88, _ALWAYS),
        Field("description", values.TEXT, 97, _ALWAYS),
        Field("portgroup_uuid", values.TEXT, 24, _ALWAYS),
        Field("pxe_enabled", values.BOOLEAN, 19, _ALWAYS),
        Field("local_link_connection", _LINK, 19, _ALWAYS, compute=_shown_link),
        Field("physical_network", values.text(64, 1), 34, _ALWAYS),
        Field("is_smartnic", values.BOOLEAN, 53, _ALWAYS),
        Field("vendor", values.text(32), 100, _ALWAYS),
        Field("category", values.text(80), 101, _ALWAYS),
        Field("available_for_dynamic_portgroup", values.BOOLEAN, 111, _ALWAYS),
        Field("internal_info", values.OBJECT, 18),
        Field("extra", values.OBJECT, 1, _ALWAYS),
    )
    filters = {
        "node": Param(values.TEXT),
        "node_uuid": Param(values.UUID),
        "portgroup": Param(values.TEXT, since=24),
        "description_contains": Param(values.TEXT, since=97),
        "shard": Param(values.comma_separated(values.TEXT), since=82),
        "conductor_groups": Param(values.comma_separated(node_fields.GROUP), since=99),
    }

    def create(self, request: Request) -> pecan.Response:
        if (node := request.payload.pop("node_ident", None)) is not None:
            request.require(94, 'The field "node_ident"')
            if request.payload.get("node_uuid"):
                raise errors.Invalid("A port has either node_ident or node_uuid, not both.")
            request.payload["node_uuid"] = node
        return super().create(request)

    def conditions(self, request: Request) -> list[Any]:
        query, column, found = request.query, Port.table.c, super().conditions(request)
        if "portgroup" in query:
            found.append(column.portgroup_uuid == _groups().load(request, query["portgroup"]).uuid)
        if "description_contains" in query:
            found.append(column.description.icontains(query["description_contains"], autoescape=True))
        return found

    def check(self, request: Request, record: Port, changed: set[str]) -> None:
        super().check(request, record, changed)
        if "local_link_connection" in changed:
            _check_link(request, record.local_link_connection)
        smart = record.is_smartnic and changed & {"is_smartnic", "local_link_connection"}
        if smart and not record.local_link_connection.keys() >= {"port_id", "hostname"}:
            raise errors.Invalid("A smart NIC needs port_id and hostname in local_link_connection.")
        if record.portgroup_uuid and changed & {"portgroup_uuid", "node_uuid", "physical_network", "pxe_enabled"}:
            self._check_group(request, record, changed)
        if not record.is_new and record.changes().keys() & _WIRING:
            require_rewirable(record.node_uuid)

    def _check_group(self, request: Request, port: Port, changed: set[str]) -> None:
        rule = "portgroup:update" if "portgroup_uuid" in changed else None
        group = _groups().referred(request, str(port.portgroup_uuid), rule)
        port.portgroup_uuid = group.uuid
        if group.node_uuid != port.node_uuid:
            raise errors.Invalid(f"The port group {group.name or group.uuid} belongs to another node than the port.")
        if port.is_new and "pxe_enabled" not in changed:
            port.pxe_enabled = group.standalone_ports_supported
        require_bonded_only(port, group)
        if port.physical_network == group.physical_network:
            return
        joining = port.stored("portgroup_uuid") != group.uuid
        if not joining and request.version >= 102:
            raise errors.Invalid("The port is in a port group. Change the group's physical_network instead.")
        if any(member.uuid != port.uuid for member in group.members()) or (joining and group.physical_network):
            raise errors.Conflict(
                f"The port group {group.name or group.uuid} has the physical_network "
                f"{group.physical_network or 'null'}, and the port has {port.physical_network or 'null'}."
            )
        pass_on_physical_network(port, group)


PORTS = Ports()
ROUTES = [*PORTS.routes(), *PORTS.below_node("/ports")]
