from collections.abc import Mapping
from typing import Any

import pecan
import sqlalchemy as sa

from ironic_lite import errors, schemas, states
from ironic_lite.api import node_fields, policy, values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.api.routing import Param, Route
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.objects import Node, Port

_ALWAYS = Write.ALWAYS
_LINK_TEXT = {"type": "string", "maxLength": 255}
_LINK = values.Kind(
    schemas.record(
        port_id=_LINK_TEXT,
        switch_id=_LINK_TEXT,
        switch_info=_LINK_TEXT,
        hostname=_LINK_TEXT,
        network_type={"enum": ["managed", "unmanaged"]},
    )
)
_WIRING = frozenset(
    {"node_uuid", "address", "pxe_enabled", "local_link_connection", "physical_network", "portgroup_uuid"}
)
_REWIRABLE = (
    states.ENROLL,
    states.MANAGEABLE,
    states.AVAILABLE,
    states.INSPECTING,
    states.INSPECT_WAIT,
    states.INSPECT_FAILED,
)


class NodePart(Collection):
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

    def before_create(self, request: Request, record: Any) -> None:
        record.node_uuid = NODES.referred(request, record.node_uuid, f"{self.rule}:create").uuid

    def check(self, request: Request, record: Any, changed: set[str]) -> None:
        if "node_uuid" in changed and record.id is not None:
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


class Ports(NodePart):
    record = Port
    path = "/ports"
    key = "ports"
    rule = "port"
    names_since = 88
    fields = (
        *IDENTITY,
        Field("address", values.MAC, 1, _ALWAYS, required=True, brief=True, filter_since=1),
        # A name is taken too: the CLI sends one here.
        Field("node_uuid", values.TEXT, 1, _ALWAYS, required=True),
        Field("name", values.NAME, 88, _ALWAYS),
        Field("description", values.TEXT, 97, _ALWAYS),
        Field("portgroup_uuid", values.UUID, 24),
        Field("pxe_enabled", values.BOOLEAN, 19, _ALWAYS),
        Field("local_link_connection", _LINK, 19, _ALWAYS),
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
        "shard": Param(values.comma_separated(values.TEXT), since=82),
        "conductor_groups": Param(values.comma_separated(node_fields.GROUP), since=99),
    }

    def create(self, request: Request) -> pecan.Response:
        if (node := request.payload.pop("node_ident", None)) is not None:
            request.require(94, 'The field "node_ident"')
            request.payload["node_uuid"] = node
        return super().create(request)

    def check(self, request: Request, record: Port, changed: set[str]) -> None:
        super().check(request, record, changed)
        if record.id is None or not changed & _WIRING:
            return
        node = Node.get(uuid=record.stored("node_uuid"))
        if not node.maintenance and node.provision_state not in _REWIRABLE:
            raise errors.Conflict(
                f'Node {node.label} is "{node.provision_state}". Put it in maintenance to rewire its ports.'
            )


PORTS = Ports()
ROUTES = [*PORTS.routes(), *PORTS.below_node("/ports")]
