"""Neutron's extra_dhcp_opts that hand iPXE to PXE firmware, and our boot script to iPXE."""

import ipaddress
from typing import Any

from ironic_lite import errors
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.drivers.boot import kernels
from ironic_lite.objects import Node

# By IP version. Both of Neutron's DHCP servers, dnsmasq and OVN, know these names.
_NAMES = {
    4: ("tag:!ipxe,67", "tag:ipxe,67", "66", "150", "server-ip-address"),
    6: ("tag:!ipxe6,59", "tag:ipxe6,59"),
}

Options = dict[tuple[str, int], str]


def boot_options(node: Node) -> Options:
    if not provisioning_url():
        raise errors.Invalid("Servers can boot from the network only if my_ip is set.")
    server = ipaddress.ip_address(CONF.pxe.tftp_server or CONF.my_ip)
    by_mode = CONF.pxe.uefi_ipxe_bootfile_name if kernels.boot_mode(node) == "uefi" else CONF.pxe.ipxe_bootfile_name
    program = CONF.pxe.ipxe_bootfile_name_by_arch.get(str(node.properties.get("cpu_arch")), by_mode)
    script = f"{provisioning_url()}/boot.ipxe"
    values = (program, script, *[str(server)] * 3) if server.version == 4 else (f"tftp://[{server}]/{program}", script)
    return {(name, server.version): value for name, value in zip(_NAMES[server.version], values, strict=True)}


def changes(port: dict[str, Any], wanted: Options) -> dict[str, Any]:
    """What to send so that the port's boot options are `wanted`. Its other options stay."""
    has = {(opt["opt_name"], opt["ip_version"]): opt["opt_value"] for opt in port.get("extra_dhcp_opts", ())}
    options = [
        # Null removes one.
        {"opt_name": name, "ip_version": version, "opt_value": wanted.get((name, version))}
        for version, names in _NAMES.items()
        for name in names
        if has.get((name, version)) != wanted.get((name, version))
    ]
    return {"extra_dhcp_opts": options} if options else {}
