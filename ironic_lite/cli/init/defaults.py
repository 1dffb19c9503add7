"""Default answers, from this host's addresses and from what its network says."""

from ironic_lite.cli import dhcp_probe
from ironic_lite.cli.init.answers import NONE, PROXY
from ironic_lite.drivers.boot import local_network
from ironic_lite.drivers.boot.local_network import LocalAddress

# The bridges of containers and virtual machines, on which no physical server boots.
_HOST_ONLY_INTERFACES = ("docker", "podman", "virbr", "lxcbr", "lxdbr", "cni")
_IPV6_RANGE = (0x1000, 0x1FFF)


def candidate_addresses() -> list[LocalAddress]:
    """The likeliest first."""
    usable = [
        each for each in local_network.addresses() if not (each.address.is_loopback or each.address.is_link_local)
    ]
    return sorted(usable, key=lambda each: (each.interface.startswith(_HOST_ONLY_INTERFACES), each.address.version))


def dhcp(address: str, *, is_confirmed: bool) -> str:
    """`is_confirmed` says that the operator will see the default before it is used."""
    local = local_network.find(address)
    if local is None or local.address.is_loopback:
        return NONE
    if local.address.version == 6:
        return _range(local, *_IPV6_RANGE)
    # A guessed IPv4 range may hold addresses that are in use, while a proxy can do no harm.
    if not is_confirmed or _has_dhcp_server(local):
        return PROXY
    size = local.address.network.num_addresses
    return _range(local, size // 2, size * 3 // 4 - 1)


def _has_dhcp_server(local: LocalAddress) -> bool:
    print(f"Looking for a DHCP server on {local.interface}...", flush=True)
    try:
        servers = [offer.server for offer in dhcp_probe.find_servers(local) if offer.gives_address]
    except OSError as error:
        print(f"That is not possible ({error.strerror}), so one is taken to be there.")
        return True
    print(f"There is one at {' and at '.join(servers)}." if servers else "None has answered.")
    return bool(servers)


def _range(local: LocalAddress, first: int, last: int) -> str:
    """Between these places in the network, or just below them if this host is in the way."""
    network = local.address.network
    if first <= int(local.address.ip) - int(network.network_address) <= last:
        first, last = first // 2, first - 1
    return f"{network[first]},{network[last]}" if 0 < first <= last < network.num_addresses else NONE
