"""Which nodes log in to the same account of the same BMC, as the blades of one chassis do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa
from oslo_utils import netutils

from ironic_lite import db
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.drivers import bmc_password

_USUAL_PORTS = {"ipmi": ("623",), "redfish": ("80", "443")}


@dataclass(frozen=True)
class Account:
    """One account often serves both protocols, so their usual ports count as one, which is None.

    The password is part of it. Otherwise anybody who may edit one node could have another's new password sent to it.
    """

    host: str
    port: tuple[str, str] | None
    username: str
    password: str = field(repr=False)


def account_of(driver_info: Mapping[str, Any], protocol: str) -> Account | None:
    def text(key: str) -> str:
        value = driver_info.get(key)
        return "" if value is None else str(value)

    address = text(f"{protocol}_address").strip()
    if netutils.is_valid_ipv6(address):
        address = f"[{address}]"
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = text("ipmi_port").strip() if protocol == "ipmi" else str(parts.port or "")
    except ValueError:
        return None
    if not parts.hostname:
        return None
    unusual_port = (protocol, port) if port and port not in _USUAL_PORTS[protocol] else None
    password = text(bmc_password.password_key(protocol))
    return Account(parts.hostname.rstrip("."), unusual_port, text(f"{protocol}_username"), password)


def protocols_for(driver_info: Mapping[str, Any], account: Account) -> Iterator[str]:
    """The protocols by which this driver_info logs in to `account`."""
    return (protocol for protocol in _USUAL_PORTS if account_of(driver_info, protocol) == account)


def nodes_using(account: Account) -> list[str]:
    """Their UUIDs. It reads the whole fleet, so call it outside a transaction."""
    rows = db.query(sa.select(nodes.c.uuid, nodes.c.driver_info).order_by(nodes.c.id))
    return [row.uuid for row in rows if any(protocols_for(row.driver_info, account))]
