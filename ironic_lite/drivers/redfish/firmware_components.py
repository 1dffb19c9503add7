"""The parts of a server whose firmware can be updated, and their versions."""

import re
from dataclasses import dataclass

from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import Document, identifier, link, objects, text

# The names under which the firmware inventory lists the running image of each.
_INVENTORY_NAMES = {"bios": r"(\w+[._])?(BIOS|UEFI)", "bmc": r"(FW_)?BMC([_-](\d+|Firmware|Primary))?"}
_SPARE_IMAGE = re.compile(r"backup|golden|staging|capsule|pending|recovery", re.IGNORECASE)


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    # The system, manager or network adapter.
    resource: Document


def read_all(client: Client) -> dict[str, Component]:
    found = [_bios(client), _bmc(client), *_nics(client)]
    return {component.name: component for component in found if component}


def read(client: Client, name: str) -> Component | None:
    if name.startswith("nic:"):
        return next((nic for nic in _nics(client) if nic.name == name), None)
    return _bios(client) if name == "bios" else _bmc(client)


def inventory_path(client: Client, name: str) -> str | None:
    """Of the component's entry in the firmware inventory, if exactly one fits."""
    if name not in _INVENTORY_NAMES:
        return None
    service = client.get_if_readable(link(client.root, "UpdateService"))
    paths = client.paths(service, "FirmwareInventory", read=client.get_if_readable)
    entries = {identifier({"@odata.id": path}): path for path in paths if not _SPARE_IMAGE.search(path)}
    fitting = [entry for entry in entries if re.fullmatch(_INVENTORY_NAMES[name], entry, re.IGNORECASE)]
    # A BMC with several systems puts each one's name in front.
    fitting = [entry for entry in fitting if entry.startswith(f"{identifier(client.system)}.")] or fitting
    return entries[fitting[0]] if len(fitting) == 1 else None


def _component(client: Client, name: str, resource: Document, key: str) -> Component | None:
    version = text(resource, key) or text(client.get_if_readable(inventory_path(client, name)), "Version")
    return Component(name, version, resource) if version else None


def _bios(client: Client) -> Component | None:
    return _component(client, "bios", client.system, "BiosVersion")


def _bmc(client: Client) -> Component | None:
    managers = client.managers()
    return _component(client, "bmc", managers[0], "FirmwareVersion") if managers else None


def _nics(client: Client) -> list[Component]:
    """Some BMCs know their adapters only while the server is on."""
    found = []
    for chassis in client.chassis():
        for adapter in client.readable_members(chassis, "NetworkAdapters"):
            versions = (text(controller, "FirmwarePackageVersion") for controller in objects(adapter, "Controllers"))
            if version := next(filter(None, versions), None):
                found.append(Component(f"nic:{identifier(adapter)}", version, adapter))
    return found
