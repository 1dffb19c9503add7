"""Connections to other OpenStack services. Each has an option group, and this service logs in as itself."""

import functools
import os
import threading
from collections.abc import Callable
from typing import Any

from ironic_lite.conf import CONF

_SERVICE_TYPES = {"glance": "image", "neutron": "network", "nova": "compute"}
_registering = threading.Lock()


@functools.cache
def register_options(group: str) -> None:
    """Register keystoneauth's options in a group. It is done on first use, because the library is slow to import."""
    from keystoneauth1 import loading

    with _registering:
        loading.register_auth_conf_options(CONF, group)
        loading.register_session_conf_options(CONF, group)
        loading.register_adapter_conf_options(CONF, group, include_deprecated=False)


def is_mentioned(group: str) -> bool:
    """Whether a file or the environment has the group at all. Imports nothing."""
    return group in CONF.list_all_sections() or any(name.startswith(f"OS_{group.upper()}__") for name in os.environ)


def is_configured(group: str) -> bool:
    register_options(group)
    return bool(CONF[group].auth_type or CONF[group].endpoint_override)


def connect(group: str, timeout: float, transport: Callable[[], Any] | None = None) -> Any:
    """openstacksdk's proxy for the service. `transport` makes the requests session beneath it."""
    return getattr(_connection(group, CONF[group].endpoint_override, timeout, transport), _SERVICE_TYPES[group])


def is_login_failure(error: Exception) -> bool:
    from keystoneauth1 import exceptions

    return isinstance(error, exceptions.AuthPluginException) or 400 <= getattr(error, "http_status", 0) < 500


@functools.cache
def _connection(group: str, endpoint: str | None, timeout: float, transport: Callable[[], Any] | None) -> Any:
    import openstack.connection
    from keystoneauth1 import loading, noauth

    auth = loading.load_auth_from_conf_options(CONF, group) or noauth.NoAuth(endpoint)
    # keystoneauth would send the token along to wherever a redirect points.
    session = loading.load_session_from_conf_options(
        CONF, group, auth=auth, timeout=timeout, redirect=False, session=transport and transport()
    )
    service = _SERVICE_TYPES[group]
    settings: dict[str, Any] = {
        f"{service}_api_version": "2",
        f"{service}_endpoint_override": endpoint,
        f"{service}_interface": CONF[group].valid_interfaces or ["internal", "public"],
    }
    return openstack.connection.Connection(session=session, region_name=CONF[group].region_name, **settings)
