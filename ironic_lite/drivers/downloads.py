"""Getting files into the conductor's cache without holding a thread, and URLs for them."""

import time
from typing import Any

from ironic_lite import errors, images
from ironic_lite.conf import provisioning_url
from ironic_lite.drivers.steps import Waiting
from ironic_lite.objects import Node
from ironic_lite.objects.runs import WaitKind

# Long enough for a cached file to be confirmed, so that the common case needs no second call.
_MOMENT = 0.2


def instance_source(node: Node, key: str, checksum: Any = None, **details: Any) -> images.Source:
    """The file that instance_info names under `key`, fetched on behalf of the node's user."""
    href = node.instance_info.get(key)
    if not href or not isinstance(href, str):
        raise errors.Invalid(f"instance_info/{key} of node {node.label} must be set to a URL or an image's UUID.")
    project = node.instance_info.get("project_id") if not (node.lessee or node.owner) else node.lessee or node.owner
    return images.Source(href.strip(), None if checksum is None else str(checksum), project=project, **details)


def fetch(source: images.Source, *, disk: bool = False) -> images.Image | Waiting:
    image = images.shared_cache().request(source, disk=disk).wait(_MOMENT)
    # The cache has time-outs of its own.
    return image or Waiting(
        "a download to the conductor", poll=1, alive_at=time.time(), quiet=True, kind=WaitKind.DOWNLOAD
    )


def url_of(image: images.Image, name: str, node: Node | None = None, seconds: float | None = None) -> str:
    """An unguessable, expiring URL on the provisioning listener. Some BMCs go by the file's name.

    With `node`, the download shows in that node's history.
    """
    whose = f"{node.uuid}/" if node else ""
    return f"{provisioning_url()}/images/{whose}{images.shared_cache().grant(image, seconds)}/{name}"
