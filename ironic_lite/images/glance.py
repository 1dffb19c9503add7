"""Images in Glance. The service logs in as itself, so it must apply Glance's visibility rules."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import openstack.connection
import openstack.exceptions
import requests
from keystoneauth1 import exceptions, loading, noauth

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images import checksums, web
from ironic_lite.images.origin import Facts, Stream, Unreachable

_registering = threading.Lock()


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
        return Facts(image.get("size"), None, checksum, image.get("disk_format"), projects)

    @contextmanager
    def open(self, offset: int, timeout: float) -> Iterator[Stream]:
        with _get(f"{self._path}/file", timeout, headers=web.headers_from(offset), stream=True) as response:
            if not response.is_redirect:
                yield web.stream_of(response)
                return
        with web.WebFile(web.redirect_target(response, False), False).open(offset, timeout) as stream:
            yield stream


def register_options() -> None:
    with _registering:
        loading.register_auth_conf_options(CONF, "glance")
        loading.register_session_conf_options(CONF, "glance")
        loading.register_adapter_conf_options(CONF, "glance", include_deprecated=False)


def _get(path: str, timeout: float, **arguments: Any) -> requests.Response:
    register_options()
    if not (CONF.glance.auth_type or CONF.glance.endpoint_override):
        raise errors.ImageError("Glance is not configured: set [glance] auth_type or endpoint_override.")
    try:
        return _connection(CONF.glance.endpoint_override, timeout).image.get(path, **arguments)
    except exceptions.DiscoveryFailure:
        # keystoneauth logs the cause, and does not pass it on.
        raise Unreachable("Glance or Keystone does not answer at the address in [glance].") from None
    except (exceptions.ClientException, openstack.exceptions.SDKException) as error:
        if isinstance(error, exceptions.AuthPluginException) or 400 <= getattr(error, "http_status", 0) < 500:
            raise errors.ImageError(f"The login in [glance] failed: {type(error).__name__}.") from None
        raise web.failure(error) from None


@functools.cache
def _connection(endpoint: str | None, timeout: float) -> Any:
    auth = loading.load_auth_from_conf_options(CONF, "glance") or noauth.NoAuth(endpoint)
    # keystoneauth would send the token along to wherever a redirect points.
    session = loading.load_session_from_conf_options(
        CONF, "glance", auth=auth, timeout=timeout, redirect=False, session=web.Session()
    )
    return openstack.connection.Connection(
        session=session,
        image_api_version="2",
        image_endpoint_override=endpoint,
        image_interface=CONF.glance.valid_interfaces or ["internal", "public"],
        region_name=CONF.glance.region_name,
    )
