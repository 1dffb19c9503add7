"""The hooks about PCI devices. They need the agent's pci-devices collector."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.inspection.findings import Findings, objects_in

# A vendor's id and its id for the device.
DeviceKind = tuple[str, str]
# By how the PCI class code starts. A server's plain VGA controller, 0300, is no accelerator.
_ACCELERATOR_CLASSES = {"0302": "GPU", "1200": "Processing accelerator"}


class _Alias(msgspec.Struct, forbid_unknown_fields=True):
    vendor_id: str
    product_id: str
    name: str


def _kind(vendor_id: Any, device_id: Any) -> DeviceKind:
    return str(vendor_id).lower().removeprefix("0x"), str(device_id).lower().removeprefix("0x")


def _devices(findings: Findings) -> list[tuple[DeviceKind, dict[str, Any]]]:
    listed = objects_in(findings.plugin_data.get("pci_devices") or findings.inventory.get("pci_devices"))
    return [(_kind(device.get("vendor_id"), device.get("product_id")), device) for device in listed]


def aliases() -> dict[DeviceKind, str]:
    found = {}
    for entry in filter(None, CONF.inspector.pci_device_alias):
        try:
            alias = msgspec.json.decode(entry, type=_Alias)
            if not re.fullmatch(r"[^,:]+", alias.name):
                raise ValueError('the name must have neither "," nor ":"')
        except (msgspec.DecodeError, ValueError) as error:
            raise errors.ConfigurationError(f"[inspector] pci_device_alias has the entry {entry}: {error}.") from None
        found[_kind(alias.vendor_id, alias.product_id)] = alias.name
    return found


def pci_devices(findings: Findings) -> None:
    names = aliases()
    counts = Counter(names[kind] for kind, _ in _devices(findings) if kind in names)
    findings.capabilities |= {name: str(count) for name, count in counts.items()}


def known_accelerators() -> dict[DeviceKind, dict[str, Any]] | None:
    import yaml

    if not (path := CONF.inspector.known_accelerators):
        return None
    try:
        # This loader keeps every value as text, so an id such as 1234 needs no quotes.
        entries = yaml.load(Path(path).read_bytes(), yaml.BaseLoader)["pci_devices"]
        return {_kind(entry["vendor_id"], entry["device_id"]): entry for entry in entries}
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except (yaml.YAMLError, LookupError, TypeError):
        problem = "must be YAML with a list pci_devices, each with a vendor_id and a device_id"
    raise errors.ConfigurationError(f"The file {path} of [inspector] known_accelerators {problem}.")


def accelerators(findings: Findings) -> None:
    if not (devices := _devices(findings)):
        return
    known = known_accelerators()
    described = ((_by_class(kind, device) if known is None else known.get(kind), device) for kind, device in devices)
    findings.properties["accelerators"] = [
        description | {"pci_address": device.get("bus")} for description, device in described if description
    ]


def _by_class(kind: DeviceKind, device: dict[str, Any]) -> dict[str, Any] | None:
    name = _ACCELERATOR_CLASSES.get(str(device.get("class")).removeprefix("0x")[:4])
    return {"vendor_id": kind[0], "device_id": kind[1], "type": name} if name else None
