from ironic_lite.notifications.payloads.base import CRUD, Payload
from ironic_lite.objects.networking import Portgroup


class PortgroupCRUDPayload(
    Payload,
    of=Portgroup,
    actions=CRUD,
    columns=(
        *("address", "category", "dynamic_portgroup", "extra", "mode", "name", "node_uuid", "physical_network"),
        *("properties", "standalone_ports_supported"),
    ),
):
    VERSION = "1.3"
