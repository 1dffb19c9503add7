"""Choosing a node's interfaces from those that a conductor offers for its driver."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ironic_lite import errors
from ironic_lite.kinds import INTERFACE_FIELDS, INTERFACE_KINDS


@dataclass
class Offer:
    """The interfaces of one kind that a hardware type has on a conductor."""

    enabled: list[str] = field(default_factory=list)
    default: str | None = None


# By hardware type, and then by kind of interface. A classic driver has no entry.
Offers = dict[str, dict[str, Offer]]


def compose(driver: str, offers: Offers, wanted: Mapping[str, str | None]) -> dict[str, str | None]:
    """The value of every `<kind>_interface` field. None in `wanted` asks for the default."""
    if driver not in offers:
        if named := [name for name in INTERFACE_FIELDS if wanted.get(name)]:
            raise errors.Invalid(f"{driver} is a classic driver with fixed interfaces: {named[0]} cannot be set.")
        return dict.fromkeys(INTERFACE_FIELDS)
    chosen: dict[str, str | None] = {}
    for kind, name in zip(INTERFACE_KINDS, INTERFACE_FIELDS, strict=True):
        offer = offers[driver].get(kind, Offer())
        if not offer.enabled:
            raise errors.Invalid(
                f"None of the {kind} interfaces that {driver} supports is enabled. See enabled_{kind}_interfaces."
            )
        choice = chosen[name] = wanted.get(name) or offer.default
        if choice not in offer.enabled:
            problem = (
                f'The {kind} interface "{choice}" is not enabled, or {driver} does not support it.'
                if choice
                else f"{driver} does not support the configured default_{name}."
            )
            raise errors.Invalid(f"{problem} Set {name} to one of: {', '.join(offer.enabled)}.")
    return chosen
