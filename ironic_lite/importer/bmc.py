"""From a BMC's address and login to a driver and its driver_info."""

import ipaddress
import re
from typing import Any
from urllib.parse import SplitResult, urlsplit

from ironic_lite.importer.fleet import Entry
from ironic_lite.importer.report import Report

_IPMI_SCHEMES = ("ipmi", "libvirt")
_REDFISH_SCHEME = re.compile(
    r"https?|((idrac|ilo5)-(redfish|virtualmedia)|redfish(-virtualmedia|-uefihttp)?)(\+https?)?"
)
_HOST = re.compile(r"(?![0-9.]+$)[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?")


def identity(driver_info: dict[str, Any]) -> tuple[str, ...] | None:
    """The address and the system or port, which tell one server's BMC from another's."""
    for address, detail, default in (("redfish_address", "redfish_system_id", ""), ("ipmi_address", "ipmi_port", 623)):
        if driver_info.get(address):
            host = str(driver_info[address]).lower().removeprefix("https://").rstrip("/")
            return host, str(driver_info.get(detail) or default)
    return None


def parse_address(address: str) -> SplitResult | None:
    bare = f"[{address}]" if address.count(":") > 1 and not {"[", "/"} & set(address) else address
    try:
        parts = urlsplit(bare if "://" in bare else f"//{bare}")
        if not _HOST.fullmatch(parts.hostname or ""):
            ipaddress.ip_address(parts.hostname or "")
        return None if parts.port == 0 or "@" in parts.netloc or parts.query else parts
    except ValueError:
        return None


def implied_driver(node: Entry) -> str | None:
    """The driver that the form of the address asks for, if any."""
    address = node.bmc["address"].text or "" if "address" in node.bmc else ""
    scheme, separator, _ = address.strip().lower().partition("://")
    if separator:
        return "ipmi" if scheme in _IPMI_SCHEMES else "redfish"
    info = node.get("driver_info")
    if "system_id" in node.bmc or (isinstance(info, dict) and "redfish_address" in info):
        return "redfish"
    return "ipmi" if isinstance(info, dict) and "ipmi_address" in info else None


def fill_driver_info(node: Entry, driver: str, report: Report) -> None:
    """Turn `node.bmc` into driver_info."""
    family = driver if driver in ("ipmi", "redfish") else implied_driver(node) or "ipmi"
    given = {key: item for key, item in node.bmc.items() if item.value != ""}
    for key, item in list(given.items()):
        if key != "verify_ca" and item.text is None:
            report.problem(given.pop(key).place, f"The BMC's {key} must be text.")
        elif key != "verify_ca":
            given[key] = item.with_value(item.text if key == "password" else (item.text or "").strip())
    port = given.pop("port", None)
    if port and not (re.fullmatch("[0-9]{1,5}", port.value) and 0 < int(port.value) < 65536):
        report.problem(port.place, "The BMC's port must be a number from 1 to 65535.")
    elif address := given.get("address"):
        parts = parse_address(address.value)
        scheme = parts.scheme if parts else ""
        if not parts:
            report.problem(address.place, "The BMC's address must be a host, host:port or a URL, without a login.")
        elif scheme and not (scheme in _IPMI_SCHEMES if family == "ipmi" else _REDFISH_SCHEME.fullmatch(scheme)):
            report.problem(address.place, f'The driver {driver} cannot use an address that begins with "{scheme}".')
        elif port and parts.port not in (None, int(port.value)):
            report.problem(port.place, "The BMC's address has another port.")
        elif family == "ipmi":
            if parts.path.strip("/"):
                report.problem(address.place, "An IPMI address has no path. For Redfish, begin it with https://.")
            given["address"] = address.with_value(parts.hostname)
            given["port"] = address.with_value(int(port.value) if port else parts.port)
        else:
            suffix = f":{port.value}" if port and not parts.port else ""
            transport = "http" if scheme.rpartition("+")[2] == "http" else "https"
            given["address"] = address.with_value(f"{transport}://{parts.netloc}{suffix}")
            if parts.path.rstrip("/") not in ("", "/redfish/v1"):
                given.setdefault("system_id", address.with_value(parts.path.rstrip("/")))
            if "virtualmedia" in scheme:
                node.fields.setdefault("boot_interface", address.with_value("redfish-virtual-media"))
            if "uefihttp" in scheme:
                report.note(address.place, "UEFI HTTP boot is not offered, so the default boot interface is used")
    elif port:
        report.problem(port.place, "The BMC has a port but no address.")
    for key, item in given.items():
        if family == "ipmi" and key in ("system_id", "verify_ca"):
            report.note(item.place, f"IPMI has no use for the BMC's {key}, which is not imported")
        else:
            node.set(f"driver_info.{family}_{key}", item)
