"""Finding out who the caller is."""

import base64
import hmac
import ipaddress
import secrets
from functools import lru_cache
from pathlib import Path

from oslo_context.context import RequestContext

from ironic_lite import errors
from ironic_lite.access import strategy as strategies
from ironic_lite.api import policy
from ironic_lite.api.request import Request
from ironic_lite.conf import CONF

_DIGEST_KEY = secrets.token_bytes(32)
# bcrypt is slow on purpose, so a password that has passed is remembered by a keyed digest.
_verified_passwords: dict[bytes, bytes] = {}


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
        _users()
    if strategy() == "keystone":
        from ironic_lite.api import keystone

        keystone.middleware()
        policy.check_configuration()


def identify(request: Request) -> RequestContext:
    if strategy() == "keystone":
        from ironic_lite.api import keystone

        return keystone.identify(request)
    if strategy() == "http_basic":
        request.challenge = 'Basic realm="ironic-lite"'
        request.caller.user_id = _basic_user(request.environ.get("HTTP_AUTHORIZATION", ""))
    return request.caller


def _basic_user(header: str) -> str:
    import bcrypt

    refusal = errors.Unauthorized("A valid user name and password are needed, by HTTP basic authentication.")
    scheme, _, encoded = header.partition(" ")
    try:
        name, password = base64.b64decode(encoded.strip(), validate=True).split(b":", 1)
        user = name.decode()
    except ValueError:
        raise refusal from None
    users = _users()
    # An unknown user costs as much time as a known one.
    stored = users.get(user) or next(iter(users.values()))
    digest = hmac.digest(_DIGEST_KEY, password, "sha256")
    # bcrypt reads 72 bytes, and htpasswd cuts a longer password there.
    matches = hmac.compare_digest(_verified_passwords.get(stored, b""), digest) or bcrypt.checkpw(password[:72], stored)
    if scheme.lower() != "basic" or user not in users or not matches:
        raise refusal
    _verified_passwords[stored] = digest
    return user


def _users() -> dict[str, bytes]:
    path = Path(CONF.http_basic_auth_user_file)
    try:
        return _parse(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise errors.ConfigurationError(f"http_basic_auth_user_file cannot be used: {error}") from None


@lru_cache(maxsize=1)
def _parse(text: str) -> dict[str, bytes]:
    # The file has changed, and the hashes that it no longer has would stay for ever.
    _verified_passwords.clear()
    users = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            name, _, hashed = line.partition(":")
            if not hashed.startswith(("$2a$", "$2b$", "$2y$")) or len(hashed) != 60:
                raise ValueError(f"line {number} is not name:bcrypt-hash, as `htpasswd -B` writes it")
            users[name] = hashed.encode()
    if not users:
        raise ValueError("it names no user")
    return users
