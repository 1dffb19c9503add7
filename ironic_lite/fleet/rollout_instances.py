"""What a rollout that deploys gives each node: its image, its host name and its config drive."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import structs

from ironic_lite import errors
from ironic_lite.objects.rollouts import Action, Deployment, Instance, Turn

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_HOSTNAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*", re.IGNORECASE | re.ASCII)
_LONGEST_HOSTNAME = 253
# As {extra.rack}, or {index:03} for a number with leading zeros.
_PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::0([1-9]))?\}")
# The node's place in the selection, from 1. Any other placeholder is a field of the node.
INDEX = "index"


def is_hostname(text: str) -> bool:
    return len(text) <= _LONGEST_HOSTNAME and _HOSTNAME.fullmatch(text) is not None


def placeholders(pattern: str) -> list[str]:
    return list(dict.fromkeys(match[1] for match in _PLACEHOLDER.finditer(pattern)))


def fill_hostname(pattern: str, values: Mapping[str, str | None], node_label: str) -> str:
    def fill(match: re.Match[str]) -> str:
        value = values[match[1]]
        if value is None:
            raise errors.Invalid(f"The host name needs {match[1]}, which node {node_label} does not have.")
        return value.rjust(int(match[2] or 0), "0")

    hostname = _PLACEHOLDER.sub(fill, pattern)
    if not is_hostname(hostname):
        raise errors.Invalid(f'Node {node_label} would get "{hostname[:300]}", which is not a host name.')
    return hostname


def hostname_of(turn: Turn) -> str:
    """The default is the node's name, without the "_" and "~" that no host name can have."""
    if turn.work.instance and turn.work.instance.hostname:
        return turn.work.instance.hostname
    name = re.sub("[_~]", "-", turn.label)
    return name if is_hostname(name) else turn.node_uuid


def instance_info(before: Mapping[str, Any], deployment: Deployment) -> dict[str, Any]:
    # What describes an earlier image, such as its hash, would be taken to describe this one.
    kept = {key: value for key, value in before.items() if not key.startswith("image_")}
    for key in ("kernel", "ramdisk"):
        kept.pop(key, None)
    checksum = {"image_checksum": deployment.checksum} if deployment.checksum else {}
    return kept | deployment.instance_info | {"image_source": deployment.image} | checksum


def config_drive(deployment: Deployment, turn: Turn, action: Action) -> dict[str, Any] | None:
    """A node's own values take the place of the shared ones. None leaves the node the drive that it has."""
    shared = {name: getattr(deployment, name) for name in Instance.__struct_fields__}
    own = {name: value for name, value in structs.asdict(turn.work.instance or Instance()).items() if value is not None}
    instance = Instance(**shared | own)
    if action == Action.REBUILD and instance == Instance():
        # A new drive would lack the keys of whoever logs in to the node.
        return None
    keys = {f"key-{number}": key for number, key in enumerate(instance.ssh_keys or ())}
    meta_data = {"hostname": hostname_of(turn)} | ({"public_keys": keys} if keys else {})
    return {"meta_data": meta_data, "user_data": instance.user_data, "network_data": instance.network_data}
