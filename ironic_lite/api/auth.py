"""Finding out who the caller is."""

import base64
import ipaddress

from ironic_lite import errors
from ironic_lite.access import passwords, policy, roles, tokens
from ironic_lite.access import strategy as strategies
from ironic_lite.access.principals import Principal
from ironic_lite.api.request import Request
from ironic_lite.conf import CONF


def strategy() -> strategies.Strategy | None:
    return strategies.current()


def check_configuration() -> None:
    strategies.check_configuration()
    if strategy() is None and not ipaddress.ip_address(CONF.api.host_ip).is_loopback:
        raise errors.ConfigurationError(
            f"[api] host_ip is {CONF.api.host_ip}, but nobody would be asked to log in. Set auth_strategy to "
            "http_basic or keystone, or to noauth if anyone who can reach the API may control every server."
        )
    if strategy() == "http_basic":
        passwords.users()
        if CONF.http_basic_roles_file:
            roles.roles_file()
            policy.check_configuration()
    if strategy() == "keystone":
        from ironic_lite.api import keystone

        keystone.middleware()
        policy.check_configuration()


def identify(request: Request) -> None:
    """Set the request's `caller` and `principal`, or refuse it."""
    if strategy() == "keystone":
        from ironic_lite.api import keystone

        request.caller = keystone.identify(request)
        request.principal = Principal.of_keystone(request.caller)
    elif strategy() == "http_basic":
        request.challenge = 'Basic realm="ironic-lite"'
        header, secret = request.environ.get("HTTP_AUTHORIZATION", ""), request.environ.get("HTTP_X_AUTH_TOKEN")
        # Some clients send a made-up token beside a password.
        by_token = secret and header[:6].lower() != "basic "
        request.principal = _by_token(request, secret) if by_token else _by_password(request, header)
        request.principal.describe_in(request.caller)


def _by_password(request: Request, header: str) -> Principal:
    refusal = errors.Unauthorized(
        "A valid user name and password are needed, by HTTP basic authentication, or a token in X-Auth-Token."
    )
    scheme, _, encoded = header.partition(" ")
    try:
        name, password = base64.b64decode(encoded.strip(), validate=True).split(b":", 1)
        user = name.decode()
    except ValueError:
        raise refusal from None
    if scheme.lower() != "basic" or not passwords.is_right(user, password):
        # A name that no user has may be a password that was typed in the wrong place.
        request.claimed_user = user if user in passwords.users() else None
        raise refusal
    request.claimed_user = user
    return Principal.of_user(user)


def _by_token(request: Request, secret: str) -> Principal:
    grant = tokens.by_secret(secret)
    if grant is None or grant.user not in passwords.users():
        raise errors.Unauthorized("The token in X-Auth-Token is unknown, has expired, or has been ended.")
    request.claimed_user = grant.user
    return Principal.of_token(grant)
