"""Getting files into the conductor's cache without holding a thread, and URLs for them."""

import re
import shutil
import time
from typing import Any

from oslo_utils import netutils

from ironic_lite import errors, images
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.conf.provisioning import BASE_URL
from ironic_lite.drivers import node_images, web_root
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.steps import Waiting
from ironic_lite.objects import Node
from ironic_lite.objects.runs import WaitKind

# Long enough for a cached file to be confirmed, so that the common case needs no second call.
_MOMENT = 0.2
# The secret part of a URL.
GRANT = re.compile(r"[0-9a-f]{64}-(?P<expiry>[0-9]{1,12})-[0-9a-f]{32}")


def instance_source(node: Node, key: str, checksum: Any = None, **details: Any) -> images.Source:
    """The file that instance_info names under `key`, fetched on behalf of the node's user."""
    href = node.instance_info.get(key)
    if not href or not isinstance(href, str):
        raise errors.Invalid(f"instance_info/{key} of node {node.label} must be set to a URL or an image's UUID.")
    return node_images.for_instance(node, href, None if checksum is None else str(checksum), **details)


def fetch(source: images.Source, *, disk: bool = False) -> images.Image | Waiting:
    image = images.shared_cache().request(source, disk=disk).wait(_MOMENT)
    # The cache has time-outs of its own.
    return image or Waiting(
        "a download to the conductor", poll=1, alive_at=time.time(), quiet=True, kind=WaitKind.DOWNLOAD
    )


def wait_for(source: images.Source) -> images.Image:
    """Immediate after `fetch`. It holds the thread, so it is only for work that cannot wait in any other way."""
    image = images.shared_cache().request(source, disk=False).wait(CONF.image_cache.download_timeout)
    if image is None:
        raise errors.ImageError(f"Image {source} is still being downloaded. Try again later.")
    return image


def can_serve() -> bool:
    """Whether this conductor has URLs to give: on the operator's web server, or on its own listener."""
    return bool(web_root.url() or provisioning_url())


def url_of(image: images.Image, name: str, node: Node | None = None, *, base: str | None = None) -> str:
    """An unguessable, expiring URL. For a BMC, `base` is from `base_for_bmc`. Some BMCs go by the file's name."""
    if not web_root.url():
        return listener_url_of(image, name, node, base=base)
    directory = web_root.BMC_DIRECTORY if base else CONF.deploy.http_image_subdir
    relative = f"{directory}/{images.shared_cache().grant(image)}/{name}"
    web_root.hide_listing(web_root.path() / directory)
    web_root.place(image, web_root.path() / relative, (CONF.redfish if base else CONF.pxe).file_permission)
    return f"{base or web_root.url()}/{relative}"


def listener_url_of(image: images.Image, name: str, node: Node | None, *, base: str | None = None) -> str:
    """With `node`, the download shows in that node's history."""
    whose = f"{node.uuid}/" if node else ""
    return f"{base or provisioning_url()}/images/{whose}{images.shared_cache().grant(image)}/{name}"


def remove_expired() -> None:
    """A web server knows nothing of a URL's expiry, so the file has to go."""
    if not web_root.url():
        return
    for directory in (web_root.BMC_DIRECTORY, CONF.deploy.http_image_subdir):
        for granted in (web_root.path() / directory).glob("*-*-*"):
            # The time is in hundredths of a second.
            if (grant := GRANT.fullmatch(granted.name)) and int(grant["expiry"]) < time.time() * 100:
                shutil.rmtree(granted, ignore_errors=True)


def base_for_bmc(node: Node) -> str | None:
    """Where the node's BMC reaches this conductor's files. It may be on another network, or need HTTPS."""
    info = DriverInfo(node)
    if own := info.text("external_http_url", "").strip():
        if not re.fullmatch(BASE_URL, own):
            raise info.invalid("external_http_url", "an http or https URL with no login and no query")
        return own.rstrip("/")
    if CONF.deploy.external_http_url:
        return str(CONF.deploy.external_http_url).rstrip("/")
    if web_root.url():
        return web_root.url()
    if CONF.my_ip and CONF.provisioning.tls_port:
        return f"https://{netutils.escape_ipv6(CONF.my_ip)}:{CONF.provisioning.tls_port}"
    return provisioning_url()
