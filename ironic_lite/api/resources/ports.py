"""Ports: the network interfaces of a node."""

import re
from typing import Any

import orjson
import pecan

from ironic_lite import errors, identifiers, schemas
from ironic_lite.api import node_fields, values
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.api.resources.node_parts import (
    Carriers,
    pass_on_physical_network,
    require_rewirable,
    require_standalone_allowed,
)
from ironic_lite.api.resources.portgroups import PORTGROUPS
from ironic_lite.api.routing import Param
from ironic_lite.objects import Port
from ironic_lite.objects.networking import Portgroup

_ALWAYS = Write.ALWAYS
_VTEP_KEYS = ("vtep-logical-switch", "vtep-physical-switch")
_VTEP_VERSIONS = range(90, 105)
_LINK_TEXT = {"type": "string", "maxLength": 255}
_LINK = values.Kind(
    schemas.record(
        network_type={"enum": ["managed", "unmanaged"]},
        **dict.fromkeys(("port_id", "switch_id", "switch_info", "hostname", *_VTEP_KEYS), _LINK_TEXT),
    )
    | {"dependentRequired": {key: list(_VTEP_KEYS) for key in _VTEP_KEYS}}
)
_WIRING_FIELDS = frozenset({"pxe_enabled", "local_link_connection", "physical_network", "portgroup_uuid"})


def _shown_link(request: Request, row: dict[str, Any]) -> Any:
    link = row["local_link_connection"]  # a list's rows hold JSON as text
    if _VTEP_KEYS[0] in link and request.version not in _VTEP_VERSIONS:
        return {}
    return orjson.Fragment(link) if isinstance(link, str) else link


def _check_link(request: Request, link: dict[str, str]) -> None:
    if "network_type" in link:
        request.require(64, "network_type in local_link_connection")
    if _VTEP_KEYS[0] in link and request.version not in _VTEP_VERSIONS:
        raise errors.NotAcceptable("VTEP switches in local_link_connection need an API version from 1.90 to 1.104.")
    complete = "port_id" in link and link.keys() & {"switch_id", "hostname", *_VTEP_KEYS}
    if link and not complete and link.get("network_type") != "unmanaged":
        raise errors.Invalid(
            'local_link_connection needs port_id with switch_id or hostname, or network_type "unmanaged".'
        )
    if "switch_id" in link:
        switch = identifiers.mac_or_none(link["switch_id"])
        if not switch and not re.fullmatch("[0-9a-fA-F]{16}", link["switch_id"]):
            raise errors.Invalid("switch_id must be a MAC address, or an OpenFlow datapath id of 16 hex digits.")
        link["switch_id"] = switch or link["switch_id"].lower()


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
            found.append(column.portgroup_uuid == PORTGROUPS.load(request, query["portgroup"]).uuid)
        if "description_contains" in query:
            found.append(column.description.icontains(query["description_contains"], autoescape=True))
        return found

    def check(self, request: Request, record: Port, changed: set[str]) -> None:
        super().check(request, record, changed)
        if "local_link_connection" in changed:
            _check_link(request, record.local_link_connection)
        check_smart_nic = record.is_smartnic and changed & {"is_smartnic", "local_link_connection"}
        if check_smart_nic and not record.local_link_connection.keys() >= {"port_id", "hostname"}:
            raise errors.Invalid("A smart NIC needs port_id and hostname in local_link_connection.")
        if record.portgroup_uuid and changed & {"portgroup_uuid", "node_uuid", "physical_network", "pxe_enabled"}:
            self._check_group(request, record, changed)
        if not record.is_new and record.changes().keys() & _WIRING_FIELDS:
            require_rewirable(record.node_uuid)

    def _check_group(self, request: Request, port: Port, changed: set[str]) -> None:
        rule = "portgroup:update" if "portgroup_uuid" in changed else None
        group = PORTGROUPS.load_reference(request, str(port.portgroup_uuid), rule)
        port.portgroup_uuid = group.uuid
        if group.node_uuid != port.node_uuid:
            raise errors.Invalid(f"The port group {group.name or group.uuid} belongs to another node than the port.")
        if port.is_new and "pxe_enabled" not in changed:
            port.pxe_enabled = group.standalone_ports_supported
        require_standalone_allowed(port, group)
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


def members(request: Request, group: Portgroup, *, detail: bool = False) -> dict[str, Any]:
    return PORTS.index(request, Port.table.c.portgroup_uuid == group.uuid, detail=detail)


def members_in_detail(request: Request, group: Portgroup) -> dict[str, Any]:
    return members(request, group, detail=True)


PORTS = Ports()
ROUTES = [
    *PORTS.routes(),
    *PORTS.below_node("/ports"),
    *(
        PORTGROUPS.item("GET", path, handler, "portgroup:get", since=24, query=PORTS.list_query)
        for path, handler in (("/ports", members), ("/ports/detail", members_in_detail))
    ),
]
