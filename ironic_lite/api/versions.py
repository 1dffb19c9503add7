"""Microversions. Inside the API a version is its minor number: 87 for 1.87."""

import re
from functools import lru_cache

import microversion_parse

from ironic_lite import errors

OLDEST, NEWEST = 1, 115
HEADER = "X-OpenStack-Ironic-API-Version"
RANGE_HEADERS = [
    ("X-OpenStack-Ironic-API-Minimum-Version", f"1.{OLDEST}"),
    ("X-OpenStack-Ironic-API-Maximum-Version", f"1.{NEWEST}"),
]


@lru_cache(maxsize=256)
def negotiate(own_header: str | None, standard_header: str | None) -> int:
    headers = {HEADER: own_header, "OpenStack-API-Version": standard_header}
    present = {name: value for name, value in headers.items() if value is not None}
    asked = microversion_parse.get_version(present, service_type="baremetal") or own_header
    if asked is None:
        return OLDEST
    if asked.strip().lower() == "latest":
        return NEWEST
    match = re.fullmatch(r"1\.([0-9]{1,4})", asked.strip())
    if not match or not OLDEST <= int(match[1]) <= NEWEST:
        raise errors.NotAcceptable(f'The API version "{asked[:20]}" is not one of 1.{OLDEST} to 1.{NEWEST}.')
    return int(match[1])
