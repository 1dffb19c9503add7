"""What Neutron reports of ports. It goes into the node's history; bindings are polled, so none depends on it."""

from contextlib import suppress

from ironic_lite import errors, schemas
from ironic_lite.api import values
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Param, Route
from ironic_lite.objects import Node, Port
from ironic_lite.objects.networking import Carrier, Portgroup, all_vifs

_TEXT = {"type": "string", "maxLength": 255}
_EVENT = schemas.record(
    {
        "event": {"enum": ["network.bind_port", "network.unbind_port", "network.delete_port"]},
        **dict.fromkeys(("port_id", "mac_address", "status"), _TEXT),
    },
    **{key: {"type": ["string", "null"]} for key in ("device_id", "binding:host_id", "binding:vnic_type")},
)
_EVENTS = values.Kind({"type": "array", "minItems": 1, "maxItems": 1000, "items": _EVENT})


def post(request: Request) -> None:
    events = [
        (event, values.UUID.parse(event["port_id"], "port_id"), values.MAC.parse(event["mac_address"], "mac_address"))
        for event in request.payload["events"]
    ]
    # Each history entry is a transaction of its own, so that a long list holds up no other writer.
    for event, vif, address in events:
        found: list[Carrier] = [*Port.find(address=address), *Portgroup.find(address=address)]
        for carrier in found:
            if vif in all_vifs(carrier):
                # The node may be deleted meanwhile, and its history with it.
                with suppress(errors.NotFound, errors.Conflict):
                    Node.get(uuid=carrier.node_uuid).note(
                        "network",
                        f"Neutron reports {event['event']} for its port {vif}, which is {event['status']}.",
                        "ERROR" if event["status"] == "ERROR" else "INFO",
                    )


ROUTES = [Route("POST", "/events", post, "events:post", 204, since=54, body={"events": Param(_EVENTS, required=True)})]
