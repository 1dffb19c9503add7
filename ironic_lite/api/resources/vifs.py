"""A node's virtual interfaces: the tenant's network ports, each carried by a port or a port group."""

from typing import Any

from ironic_lite import errors, identifiers
from ironic_lite.api import values
from ironic_lite.api.request import Request
from ironic_lite.api.resources.nodes import NODES
from ironic_lite.conf import CONF
from ironic_lite.objects import Node
from ironic_lite.objects.networking import tenant_vifs
from ironic_lite.rpc import calls, client

# Other keys are allowed, and mean nothing.
_BODY = values.Kind({"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]})


def conductor_of(node: Node) -> calls.NetworkingCalls:
    timeout = CONF.conductor.node_lock_wait + CONF.neutron.request_timeout + CONF.neutron.port_binding_timeout
    return client.for_node(node, timeout=timeout)


def _vif_id(given: str) -> str:
    return identifiers.uuid_or_none(given) or values.NAME.parse(given, "VIF id")


def index(request: Request, node: Node) -> dict[str, Any]:
    return {"vifs": [{"id": vif} for vif in tenant_vifs(node.uuid)]}


def attach(request: Request, node: Node) -> None:
    chosen = {}
    for key in ("port_uuid", "portgroup_uuid"):
        if request.payload.get(key) is not None:
            request.require(67, f'The key "{key}"')
            chosen[key] = values.UUID.parse(request.payload[key], key)
    if len(chosen) > 1:
        raise errors.Invalid("A VIF goes on either a port or a port group, not both.")
    # The conductor talks to Neutron as itself, so it must be told whose ports this caller may use.
    project = None if request.may("port:list_all") else request.caller.project_id or ""
    vif, carrier = _vif_id(request.payload["id"]), next(iter(chosen.values()), None)
    try:
        conductor_of(node).vif_attach(node_uuid=node.uuid, vif=vif, on=carrier, project=project)
    except (errors.NodeLocked, errors.LeaseLost) as error:
        # Nova takes every 409 to mean that the VIF is attached.
        raise errors.Unavailable(str(error)) from None


def detach(request: Request, node: Node, vif: str = "") -> None:
    conductor_of(node).vif_detach(node_uuid=node.uuid, vif=_vif_id(vif))


ROUTES = [
    NODES.item("GET", "/vifs", index, "node:vif:list", since=28),
    NODES.item("POST", "/vifs", attach, "node:vif:attach", 204, since=28, body=_BODY),
    NODES.item("DELETE", "/vifs/{vif}", detach, "node:vif:detach", 204, since=28),
    # Clients expect an empty id to be a bad one, not a wrong method.
    NODES.item("DELETE", "/vifs", detach, "node:vif:detach", 204, since=28),
]
