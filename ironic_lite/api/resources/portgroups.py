"""Port groups: the bonds of a node's ports."""

from ironic_lite import errors
from ironic_lite.api import node_fields, values
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.api.resources import node_parts
from ironic_lite.api.routing import Param
from ironic_lite.conf import CONF
from ironic_lite.objects.networking import Portgroup

_ALWAYS = Write.ALWAYS
# Linux takes a mode's number too, and the CLI's `set` may send it as one.
_MODE = values.Kind(
    {"type": ["string", "integer"], "description": "a bonding mode, such as 802.3ad"},
    lambda mode: values.text(255, 1).parse(str(mode), "mode"),
)


class Portgroups(node_parts.Carriers[Portgroup]):
    record = Portgroup
    path = "/portgroups"
    key = "portgroups"
    rule = "portgroup"
    since = names_since = 23
    links = {"ports": 23}
    fields = (
        *IDENTITY,
        Field("address", values.MAC, 1, _ALWAYS, brief=True, filter_since=1),
        Field("name", values.NAME, 1, _ALWAYS, brief=True),
        Field("node_uuid", values.TEXT, 1, _ALWAYS, required=True),
        Field("standalone_ports_supported", values.BOOLEAN, 1, _ALWAYS),
        Field("mode", _MODE, 26, _ALWAYS),
        Field("properties", values.OBJECT, 26, _ALWAYS),
        Field("physical_network", values.text(64, 1), 102, _ALWAYS),
        Field("category", values.text(80), 103, _ALWAYS),
        Field("dynamic_portgroup", values.BOOLEAN, 111),
        Field("internal_info", values.OBJECT),
        Field("extra", values.OBJECT, 1, _ALWAYS),
    )
    filters = {
        "node": Param(values.TEXT),
        "conductor_groups": Param(values.comma_separated(node_fields.GROUP), since=99),
        "shard": Param(values.comma_separated(values.TEXT), since=106),
    }

    def check(self, request: Request, record: Portgroup, changed: set[str]) -> None:
        super().check(request, record, changed)
        if record.is_new:
            record.mode = record.mode or CONF.default_portgroup_mode
            return
        if record.mode is None:
            raise errors.Invalid("A port group's mode can be replaced, but not removed.")
        if "node_uuid" in changed:
            node_parts.require_rewirable(record.node_uuid)
            self.before_delete(request, record)
        for port in record.members():
            if "standalone_ports_supported" in changed:
                node_parts.require_standalone_allowed(port, record)
            if "physical_network" in changed:
                node_parts.pass_on_physical_network(record, port)

    def before_delete(self, request: Request, record: Portgroup) -> None:
        if record.members():
            raise errors.Invalid(f"The port group {record.name or record.uuid} still has ports. Take them out first.")


PORTGROUPS = Portgroups()
ROUTES = [*PORTGROUPS.routes(), *PORTGROUPS.below_node("/portgroups", since=24)]
