"""Host and option files for a dnsmasq that someone else runs, as Bifrost does."""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers import web_root

# Values by an option's name and IP version. The names are Neutron's, such as "66" and "tag:ipxe,67".
DhcpOptions = dict[tuple[str, int], str]


def is_used() -> bool:
    return CONF.dhcp.dhcp_provider == "dnsmasq" and not (CONF.dhcp.dhcp_range or CONF.dhcp.proxy)


def check() -> None:
    for option in ("dhcp_hostsdir", "dhcp_optsdir"):
        if not web_root.is_writable(Path(CONF.dnsmasq[option])):
            raise errors.ConfigurationError(
                f"dhcp_provider = dnsmasq, but [dnsmasq] {option} ({CONF.dnsmasq[option]}) is not a directory that "
                "can be written. Name your dnsmasq's, or set [dhcp] dhcp_range or proxy to have the conductor run one."
            )


def for_node(node_uuid: str, macs: Sequence[str], options: DhcpOptions) -> dict[Path, str]:
    """dnsmasq forgets no option until it is reloaded. So changed options get a new tag, and unchanged ones keep it."""
    options_file = Path(CONF.dnsmasq.dhcp_optsdir, f"ironic-{node_uuid}.conf")
    before = web_root.read_text(options_file) or ""
    tag = found[1] if (found := re.match(r"tag:([\w-]+),", before)) else ""
    if _lines(tag, options) != re.sub(r"(?m)^#.*\n", "", before):
        tag = f"ironic-{secrets.token_hex(8)}"
    hosts = {Path(CONF.dnsmasq.dhcp_hostsdir, f"ironic-{mac}.conf"): f"{mac},set:{tag},set:ironic\n" for mac in macs}
    return {options_file: _lines(tag, options), **hosts}


def _lines(tag: str, options: DhcpOptions) -> str:
    lines = []
    for (name, version), value in options.items():
        *conditions, option = name.split(",")
        prefix = "option6:" if version == 6 else "" if option.isdecimal() else "option:"
        lines.append(",".join([f"tag:{tag}", *conditions, prefix + option, value]) + "\n")
    return "".join(lines)
