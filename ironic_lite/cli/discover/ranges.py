"""Reading ranges of addresses and of numbers, as an operator writes them."""

import ipaddress
import re
from collections.abc import Iterable

from ironic_lite import errors

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

MOST_ADDRESSES = 4096
_NUMBERS = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


def addresses(ranges: Iterable[str]) -> list[Address]:
    """In order, and each only once. Several ranges may also be joined by commas."""
    found: set[Address] = set()
    for text in (part.strip() for joined in ranges for part in joined.split(",")):
        first, last = _ends(text)
        # One more than the limit is enough to refuse a range, however large it is.
        found |= {first + offset for offset in range(min(int(last) - int(first), MOST_ADDRESSES) + 1)}
        if len(found) > MOST_ADDRESSES:
            raise errors.Invalid(f"One run looks at no more than {MOST_ADDRESSES} addresses. Give a smaller range.")
    for address in found:
        if address.is_multicast or address.is_unspecified or str(address) == "255.255.255.255":
            raise errors.Invalid(f"{address} is not the address of one machine.")
        if isinstance(address, ipaddress.IPv6Address) and (address.is_link_local or address.ipv4_mapped):
            raise errors.Invalid(f"{address} is link-local or IPv4-mapped, so a node cannot use it for its BMC.")
    return sorted(found, key=lambda address: (address.version, int(address)))


def _ends(text: str) -> tuple[Address, Address]:
    wrong = errors.Invalid(
        f'"{text}" is not an address or a range. Write 10.0.0.5, 10.0.0.0/24 or 10.0.0.10-10.0.0.50.'
    )
    if "%" in text:
        raise wrong
    try:
        if "/" in text:
            network = ipaddress.ip_network(text, strict=False)
            if network.num_addresses <= 2:
                return network[0], network[-1]
            # Its first address is no host's, and in IPv4 its last one would reach all hosts at once.
            return network[1], network[-2 if network.version == 4 else -1]
        start, dash, end = map(str.strip, text.partition("-"))
        first = ipaddress.ip_address(start)
        separator = "." if first.version == 4 else ":"
        if end and separator not in end:
            # As in 10.0.0.10-50, only the last part is given.
            end = f"{first.exploded.rpartition(separator)[0]}{separator}{end}"
        last = ipaddress.ip_address(end) if dash else first
    except ValueError:
        raise wrong from None
    if first.version != last.version or int(last) < int(first):
        raise errors.Invalid(f'The range "{text}" must go from a lower address to a higher one of the same kind.')
    return first, last


def numbers(text: str, highest: int, what: str) -> list[int]:
    """Such as "443,8000-8003"."""
    found: set[int] = set()
    for part in text.split(","):
        written = _NUMBERS.fullmatch(part)
        first, last = (int(written[1]), int(written[2] or written[1])) if written else (0, 0)
        if not 1 <= first <= last <= highest:
            raise errors.Invalid(f"{what} takes numbers from 1 to {highest}, as in 1,3-5.")
        found.update(range(first, last + 1))
    return sorted(found)
