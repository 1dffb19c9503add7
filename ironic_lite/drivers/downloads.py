"""Getting files into the conductor's cache without holding a thread, and URLs for them."""

import re
import time
from typing import Any

from oslo_utils import netutils

from ironic_lite import errors, images
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.conf.provisioning import BASE_URL
from ironic_lite.drivers.parameters import DriverInfo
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


def url_of(
    image: images.Image, name: str, node: Node | None = None, seconds: float | None = None, *, base: str | None = None
) -> str:
    """An unguessable, expiring URL on the provisioning listener. Some BMCs go by the file's name.

    With `node`, the download shows in that node's history. For a BMC, `base` is from `base_for_bmc`.
    """
    whose = f"{node.uuid}/" if node else ""
    return f"{base or provisioning_url()}/images/{whose}{images.shared_cache().grant(image, seconds)}/{name}"


def base_for_bmc(node: Node) -> str | None:
    """Where the node's BMC reaches the provisioning listener. It may be on another network, or need HTTPS."""
    info = DriverInfo(node)
    if own := info.text("external_http_url", "").strip():
        if not re.fullmatch(BASE_URL, own):
            raise info.invalid("external_http_url", "an http or https URL with no login and no query")
        return own.rstrip("/")
    if CONF.deploy.external_http_url:
        return str(CONF.deploy.external_http_url).rstrip("/")
    if CONF.my_ip and CONF.provisioning.tls_port:
        return f"https://{netutils.escape_ipv6(CONF.my_ip)}:{CONF.provisioning.tls_port}"
    return provisioning_url()
