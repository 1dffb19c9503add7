"""The API as a deployment presents it: behind a proxy, to other sites' pages, with or without the agents' routes."""

import ipaddress
import logging
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

import webob
from oslo_config import cfg
from oslo_utils import netutils

from ironic_lite import errors
from ironic_lite.api import app, auth, routes, versions
from ironic_lite.api.resources import agent
from ironic_lite.conf import CONF
from ironic_lite.httpd.gateway import Application
from ironic_lite.runtime.settings import is_set

LOG = logging.getLogger(__name__)

_ORIGIN = re.compile(r"\*|https?://[^/\s]+")
_VERSION_HEADERS = [versions.HEADER, "OpenStack-API-Version"]
_REQUEST_HEADERS = [*_VERSION_HEADERS, "Authorization", "If-Match", "X-Auth-Token", "X-OpenStack-Request-Id"]
_REPLY_HEADERS = [*_VERSION_HEADERS, *dict(versions.RANGE_HEADERS), "ETag", "Location", "X-OpenStack-Request-Id"]


def build() -> Application:
    """A layer that is not configured is left out, and costs nothing."""
    check_configuration()
    application: Application = routes.build()
    if not CONF.api.enable_ramdisk_endpoints:
        for_agents = {route.handler for route in agent.ROUTES}
        application = app.Application([route for route in routes.ROUTES if route.handler not in for_agents])
    if CONF.cors.allowed_origin:
        application = _with_cors(application)
    if CONF.oslo_middleware.enable_proxy_headers_parsing:
        application = _with_proxy_headers(application)
    return application


def check_configuration() -> None:
    if CONF.api.unix_socket:
        require_login_choice("A proxy decides who can reach [api] unix_socket")
    if "*" in CONF.cors.allowed_origin:
        require_login_choice("[cors] allowed_origin lets every web page call the API")


def choose_address() -> None:
    """Upstream listens on every address by default. Bifrost counts on that, and names only the API's URL."""
    url = urlsplit(CONF.service_catalog.endpoint_override or "")
    has_proxy = CONF.api.unix_socket or CONF.api.public_endpoint or CONF.oslo_middleware.enable_proxy_headers_parsing
    if has_proxy or is_set("host_ip", "api") or not url.netloc.endswith(f":{CONF.api.port}"):
        return
    host = url.hostname or ""
    if host == "localhost" or (netutils.is_valid_ip(host) and ipaddress.ip_address(host).is_loopback):
        return
    if auth.strategy() in ("http_basic", "keystone"):
        CONF.set_default("host_ip", "::" if ":" in host else "0.0.0.0", "api")
    else:
        LOG.warning("Agents are sent to %s, but without a login the API listens on loopback. Set [api] host_ip", host)


def require_login_choice(exposure: str) -> None:
    if auth.strategy() is None:
        raise errors.ConfigurationError(
            f"{exposure}, but nobody would be asked to log in. Set auth_strategy to http_basic or keystone, "
            "or to noauth if anyone who can reach the API may control every server."
        )


def _with_proxy_headers(application: Application) -> Application:
    from oslo_middleware.http_proxy_to_wsgi import HTTPProxyToWSGI

    # The library declares its options anew, so it gets a configuration of its own.
    options = cfg.ConfigOpts()
    parser = HTTPProxyToWSGI(None, options)
    options.set_override("enable_proxy_headers_parsing", True, "oslo_middleware")

    def serve(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        environ.setdefault("SCRIPT_NAME", "")
        parser.process_request(webob.Request(environ))
        return application(environ, start_response)

    return serve


def _with_cors(application: Application) -> Application:
    from oslo_middleware.cors import CORS

    def without_origin(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        # The API refuses a request that another site's page has sent, and this site is allowed.
        origin = environ.pop("HTTP_ORIGIN")
        try:
            return application(environ, start_response)
        finally:
            environ["HTTP_ORIGIN"] = origin

    cors, allowed = CORS(without_origin, cfg.ConfigOpts()), set(CONF.cors.allowed_origin)
    for origin in sorted(allowed):
        if not _ORIGIN.fullmatch(origin):
            LOG.warning('[cors] allowed_origin "%s" matches no site. Write https://HOST, with no path.', origin)
    cors.add_origin(
        sorted(allowed),
        allow_credentials=CONF.cors.allow_credentials,
        expose_headers=[*_REPLY_HEADERS, *CONF.cors.expose_headers],
        max_age=CONF.cors.max_age,
        allow_methods=CONF.cors.allow_methods,
        allow_headers=[*_REQUEST_HEADERS, *CONF.cors.allow_headers],
    )

    def serve(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        is_allowed = "HTTP_ORIGIN" in environ and not allowed.isdisjoint(("*", environ["HTTP_ORIGIN"]))
        handler: Application = cors if is_allowed else application
        return handler(environ, start_response)

    return serve
