"""On whose behalf, and with which login, the images that a node names are fetched."""

from typing import Any

from ironic_lite import errors, images
from ironic_lite.objects import Node

_PULL_SECRET = "image_pull_secret"


def is_leased(node: Node) -> bool:
    """Whether the instance's user is another project than the one that looks after the server."""
    return node.lessee not in (None, node.owner)


def for_instance(node: Node, href: str, checksum: str | None = None, **details: Any) -> images.Source:
    """An image that the node's user has named."""
    project = node.lessee or node.owner or str(node.instance_info.get("project_id") or "") or None
    # A lessee could learn the secret in driver_info by naming a registry of its own.
    secret_fields = ("instance_info",) if is_leased(node) else ("instance_info", "driver_info")
    return _source(node, href, secret_fields, checksum=checksum, project=project, **details)


def for_operator(node: Node, href: str, checksum: str | None = None, *, trusted: bool = False) -> images.Source:
    """An image that driver_info or a step names, or with `trusted` the configuration. The user has no say in it."""
    project = None if trusted else node.owner
    return _source(node, href, ("driver_info",), checksum=checksum, project=project, trusted=trusted)


def _source(node: Node, href: str, secret_fields: tuple[str, ...], **details: Any) -> images.Source:
    source = images.Source(href.strip(), **details)
    if not source.is_oci:
        # Nodes that differ only in what a registry needs would no longer share one request.
        return source
    architecture = str(node.properties.get("cpu_arch") or "") or None
    return images.Source(
        source.href, pull_secret=_pull_secret(node, secret_fields), architecture=architecture, **details
    )


def _pull_secret(node: Node, fields: tuple[str, ...]) -> str | None:
    for field in fields:
        if secret := getattr(node, field).get(_PULL_SECRET):
            if not isinstance(secret, str):
                raise errors.Invalid(
                    f"{field}/{_PULL_SECRET} of node {node.label} must be user:password, that in base64, or a token."
                )
            return secret
    return None
