"""TripleO's instackenv.json."""

from ironic_lite.importer import native
from ironic_lite.importer.document import Item
from ironic_lite.importer.fleet import Fleet

_PATHS = {
    **{key: key for key in ("name", "uuid", "resource_class", "conductor_group")},
    "pm_type": "driver",
    "pm_addr": "bmc.address",
    "pm_port": "bmc.port",
    "pm_system_id": "bmc.system_id",
    "pm_user": "bmc.username",
    "pm_password": "bmc.password",
    "cpu": "properties.cpus",
    "memory": "properties.memory_mb",
    "disk": "properties.local_gb",
    "arch": "properties.cpu_arch",
    "root_device": "properties.root_device",
    "capabilities": "properties.capabilities",
    "kernel_id": "driver_info.deploy_kernel",
    "ramdisk_id": "driver_info.deploy_ramdisk",
}


def read(documents: list[Item], fleet: Fleet) -> None:
    for document in documents:
        top = {"nodes": document} if isinstance(document.value, list) else fleet.mapping(document, "The file")
        for item in fleet.sequence(top.pop("nodes", None), "nodes"):
            given, node = fleet.mapping(item, "A node"), fleet.add_node(item.place)
            fleet.move(given, node, _PATHS)
            fleet.move(given, node, {key: key for key in given if key.endswith("_interface")})
            fleet.move(
                given, node, {key: f"driver_info.{key}" for key in given if key.startswith(("ipmi_", "redfish_"))}
            )
            node.ports = native.ports(given.pop("ports", None), None, fleet)
            for address in fleet.sequence(given.pop("mac", None), "mac"):
                node.add_port(address)
            fleet.note_unused(given)
        fleet.note_unused(top)
