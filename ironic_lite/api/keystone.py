"""Checking a caller's token with keystonemiddleware. Only routes that need a login ask Keystone."""

import logging
from functools import cache
from typing import Any

import webob
from keystoneauth1.exceptions import ClientException
from keystonemiddleware import auth_token
from oslo_context.context import RequestContext

from ironic_lite import errors
from ironic_lite.api.request import Request
from ironic_lite.conf import CONF

LOG = logging.getLogger(__name__)

_GROUP = "keystone_authtoken"
# Without these, the library would wait for ever, and refuse every application credential that has access rules.
DEFAULTS = {"http_connect_timeout": 10, "http_request_max_retries": 1, "service_type": "baremetal"}


@cache
def middleware() -> Any:
    for name, value in DEFAULTS.items():
        CONF.set_default(name, value, _GROUP)
    if not (CONF[_GROUP].auth_type or CONF[_GROUP].auth_section):
        raise errors.ConfigurationError(
            f"Callers log in by Keystone, so [{_GROUP}] needs auth_type and a login. "
            "To do without Keystone, set auth_strategy to http_basic or noauth."
        )
    # A delayed decision would turn an outage of Keystone into 401.
    options = {"oslo_config_config": CONF, "delay_auth_decision": False}
    try:
        return auth_token.AuthProtocol(webob.Response(status=204), options)
    except ClientException as error:
        raise errors.ConfigurationError(f"[{_GROUP}] cannot be used: {error}") from None


def identify(request: Request) -> RequestContext:
    token_request = webob.Request(dict(request.environ))
    unavailable = errors.Unavailable("Keystone cannot check the token now. The service's log says why.")
    try:
        response = token_request.get_response(middleware())
    except ClientException as error:
        LOG.error("Keystone cannot check a token: %s", error)
        raise unavailable from None
    if response.status_code == 401:
        request.challenge = response.headers["WWW-Authenticate"]
        raise errors.Unauthorized("A valid Keystone token is needed, in X-Auth-Token.")
    if response.status_code != 204:
        raise unavailable
    # Not from the headers that the middleware sets: there, a service token's system scope replaces the user's.
    token = token_request.environ["keystone.token_auth"].user
    return RequestContext(
        request_id=request.caller.request_id,
        global_request_id=request.caller.global_request_id,
        user_id=token.user_id,
        user_name=token.username,
        user_domain_id=token.user_domain_id,
        project_id=token.project_id,
        project_name=token.project_name,
        project_domain_id=token.project_domain_id,
        domain_id=token.domain_id,
        system_scope="all" if token.system_scoped else None,
        is_admin_project=token.is_admin_project,
        roles=token.role_names,
    )
