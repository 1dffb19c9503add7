"""Images in Glance. The service logs in as itself, so it must apply Glance's visibility rules."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import openstack.exceptions
import requests
from keystoneauth1 import exceptions

from ironic_lite import cloud, errors
from ironic_lite.images import checksums, web
from ironic_lite.images.origin import Facts, Stream, Unreachable


@dataclass(frozen=True)
class GlanceFacts(Facts):
    partition: bool = False  # one file system, as opposed to a whole disk


class GlanceImage:
    def __init__(self, image_id: str) -> None:
        self.location = f"glance://{image_id}"
        self._path = f"/images/{image_id}"

    def describe(self, timeout: float) -> Facts:
        response = _get(self._path, timeout)
        if response.status_code in (403, 404):
            return Facts(projects=[])
        web.check_status(response)
        image = response.json()
        if image["status"] != "active":
            return Facts(projects=[])
        projects = None
        if image["visibility"] not in ("public", "community"):
            # A list that is never empty, since the operator may use an image that has no owner.
            projects = [image.get("owner") or ""]
        if projects and image["visibility"] == "shared":
            members = _get(f"{self._path}/members", timeout)
            if members.status_code != 403:
                web.check_status(members)
                projects += [member["member_id"] for member in members.json()["members"]]
        strong = image.get("os_hash_algo") in checksums.ALGORITHMS.values()
        checksum = image["os_hash_value"] if strong else image.get("checksum")
        kind = image.get("img_type")
        partition = kind == "partition" if kind else bool(image.get("kernel_id") or image.get("ramdisk_id"))
        return GlanceFacts(image.get("size"), None, checksum, image.get("disk_format"), projects, partition)

    @contextmanager
    def open(self, offset: int, timeout: float) -> Iterator[Stream]:
        with _get(f"{self._path}/file", timeout, headers=web.headers_from(offset), stream=True) as response:
            if not response.is_redirect:
                yield web.stream_of(response)
                return
        with web.WebFile(web.redirect_target(response, False), False).open(offset, timeout) as stream:
            yield stream


def register_options() -> None:
    cloud.register_options("glance")


def _get(path: str, timeout: float, **arguments: Any) -> requests.Response:
    if not cloud.is_configured("glance"):
        raise errors.ImageError("Glance is not configured: set [glance] auth_type or endpoint_override.")
    try:
        return cloud.connect("glance", timeout, web.Session).get(path, **arguments)
    except exceptions.DiscoveryFailure:
        # keystoneauth logs the cause, and does not pass it on.
        raise Unreachable("Glance or Keystone does not answer at the address in [glance].") from None
    except (exceptions.ClientException, openstack.exceptions.SDKException) as error:
        if cloud.is_login_failure(error):
            raise errors.ImageError(f"The login in [glance] failed: {type(error).__name__}.") from None
        raise web.failure(error) from None
