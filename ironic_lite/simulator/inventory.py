"""What the agent finds in a simulated server, and how it picks the disk to write to."""

import base64
import io
import operator
import re
import tarfile
import zlib
from typing import TYPE_CHECKING, Any

from ironic_lite.simulator.disk import GIB, Disk

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}


def describe_disk(disk: Disk) -> dict[str, Any]:
    port = ord(disk.name[-1]) - ord("a")
    wwn = f"0x5000c500{zlib.crc32(disk.serial.encode()):08x}"
    return {
        "name": disk.name,
        "model": "Simulated HDD" if disk.rotational else "Simulated SSD",
        "size": disk.size,
        "rotational": disk.rotational,
        "wwn": wwn,
        "serial": disk.serial,
        "vendor": "ATA",
        "wwn_with_extension": wwn,
        "wwn_vendor_extension": None,
        "hctl": f"{port}:0:0:0",
        "by_path": f"/dev/disk/by-path/pci-0000:00:1f.2-ata-{port + 1}",
    }


def collect(server: "Server") -> dict[str, Any]:
    return {
        "interfaces": [
            {
                "name": "eno1",
                "mac_address": server.mac,
                "ipv4_address": server.address,
                "ipv6_address": None,
                "has_carrier": True,
                "lldp": None,
                "client_id": None,
                "speed_mbps": 25000,
                "driver": "virtio_net",
            }
        ],
        "cpu": {
            "model_name": "Simulated CPU",
            "frequency": "2400.0000",
            "count": 16,
            "socket_count": 1,
            "architecture": "x86_64",
            "flags": ["fpu", "aes", "vmx", "pse", "pdpe1gb"],
        },
        "disks": [describe_disk(disk) for disk in server.disks],
        "memory": {"total": 63 * GIB, "physical_mb": 64 * 1024},
        "bmc_address": server.bmc_address,
        "bmc_v6address": None,
        "system_vendor": {
            "manufacturer": "ironic-lite",
            "product_name": "Simulated server",
            "serial_number": server.serial,
        },
        "boot": {"current_boot_mode": "uefi" if server.uefi else "bios", "pxe_interface": server.mac},
        "hostname": server.name,
    } | server.options.inventory


def logs(server: "Server") -> str:
    """The console so far, as the base64 of a gzipped tar file."""
    journal = "\n".join(server.console).encode()
    member = tarfile.TarInfo("journal")
    member.size = len(journal)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(member, io.BytesIO(journal))
    return base64.b64encode(archive.getvalue()).decode()


def root_disk(disks: list[Disk], hints: dict[str, Any]) -> Disk | None:
    """The first disk that meets every hint. Raises ValueError for a hint that makes no sense."""
    return next((disk for disk in disks if all(_meets(disk, *hint) for hint in hints.items())), None)


def _meets(disk: Disk, key: str, wanted: Any) -> bool:
    facts = describe_disk(disk) | {"size": disk.size / GIB}
    if key not in facts:
        raise ValueError(f"unknown hint {key!r}")
    expression = str(wanted).strip().lower()
    if key == "rotational":
        return disk.rotational == (expression in ("true", "t", "yes", "y", "on", "1"))
    convert: Any = float if key == "size" else str.strip
    actual: Any = facts[key] if key == "size" else str(facts[key] or "").lower()
    if "<or>" in expression:
        return actual in [convert(choice) for choice in expression.split("<or>") if choice.strip()]
    if expression.startswith("<in>"):
        return expression.removeprefix("<in>").strip() in str(actual)
    if match := re.fullmatch(r"s?(==|!=|>=|<=|>|<)(.+)", expression):
        return _COMPARISONS[match[1]](actual, convert(match[2]))
    if key == "size" and expression.startswith("="):
        return actual >= float(expression[1:])
    return actual == convert(expression)
