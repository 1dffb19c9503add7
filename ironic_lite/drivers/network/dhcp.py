"""A Neutron port's extra_dhcp_opts: what its server boots, and InfiniBand's client id."""

from typing import Any

from ironic_lite.drivers.boot.dnsmasq_files import DhcpOptions
from ironic_lite.objects import Port
from ironic_lite.objects.networking import Carrier

# By name and IP version. Both of Neutron's DHCP servers, dnsmasq and OVN, know these names.
_BOOT_OPTIONS = (
    *((name, 4) for name in ("tag:!ipxe,67", "tag:ipxe,67", "67", "60", "66", "150", "server-ip-address")),
    *((name, 6) for name in ("tag:!ipxe6,59", "tag:ipxe6,59", "59")),
)
_CLIENT_ID = ("61", 4)


def _options_of(port: dict[str, Any]) -> DhcpOptions:
    return {(opt["opt_name"], opt["ip_version"]): opt["opt_value"] for opt in port.get("extra_dhcp_opts", ())}


def has_boot_options(port: dict[str, Any]) -> bool:
    return not _options_of(port).keys().isdisjoint(_BOOT_OPTIONS)


def changes(port: dict[str, Any], carrier: Carrier, boot_options: DhcpOptions, *, bound: bool = True) -> dict[str, Any]:
    """What to send so that the port has these boot options, and the carrier's client id. Its other options stay."""
    has = _options_of(port)
    wanted = {key: boot_options.get(key) for key in _BOOT_OPTIONS}
    if isinstance(carrier, Port) and (client_id := carrier.extra.get("client-id")):
        wanted[_CLIENT_ID] = str(client_id) if bound else None
    options = [
        # Null removes one.
        {"opt_name": name, "ip_version": version, "opt_value": value}
        for (name, version), value in wanted.items()
        if has.get((name, version)) != value
    ]
    return {"extra_dhcp_opts": options} if options else {}
