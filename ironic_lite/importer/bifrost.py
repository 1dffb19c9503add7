"""A Bifrost inventory: hosts by name."""

from ironic_lite.importer.document import Item
from ironic_lite.importer.fleet import Entry, Fleet

_COPIED_KEYS = (
    "uuid",
    "name",
    "driver",
    "resource_class",
    "conductor_group",
    "instance_info",
    "extra",
    "traits",
    "owner",
)
_PROPERTIES = {"ram": "memory_mb", "disk_size": "local_gb"}
_OLD_SECTIONS = ("power", "deploy", "management", "console")


def read(documents: list[Item], fleet: Fleet) -> None:
    for document in documents:
        for name, item in fleet.mapping(document, "The inventory").items():
            host, node = fleet.mapping(item, "A host"), fleet.add_node(item.place)
            node.set("name", item.with_value(name))
            fleet.move(host, node, {key: key for key in host if key in _COPIED_KEYS or key.endswith("_interface")})
            info = fleet.mapping(host.pop("driver_info", None), "driver_info")
            for section in _OLD_SECTIONS:
                info |= fleet.mapping(info.pop(section, None), f"driver_info.{section}")
            if info:
                node.set("driver_info", item.with_value(info))
            for key, value in fleet.mapping(host.pop("properties", None), "properties").items():
                node.set(f"properties.{_PROPERTIES.get(key, key)}", value)
            for nic in fleet.sequence(host.pop("nics", None), "nics"):
                port = Entry(nic.place, fleet.mapping(nic, "A NIC"))
                port.set("address", port.fields.pop("mac", None))
                node.ports.append(port)
            fleet.note_unused(host)
