"""UUIDs and MAC addresses, in the one spelling that is stored."""

import re
from typing import Any

_UUID = re.compile(
    r"(?:urn:)?(?:uuid:)?\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?"
)
_MAC = re.compile(r"[0-9a-f]{2}([:-]?)(?:[0-9a-f]{2}\1){4}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}")


def uuid_or_none(value: Any) -> str | None:
    match = _UUID.fullmatch(value.lower()) if isinstance(value, str) else None
    return "-".join(match.groups()) if match else None


def mac_or_none(value: Any) -> str | None:
    """Takes colon, dash, dotted and bare spellings."""
    if not isinstance(value, str) or not _MAC.fullmatch(value.lower()):
        return None
    return bytes.fromhex(re.sub("[:.-]", "", value)).hex(":")
