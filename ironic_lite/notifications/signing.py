"""Signatures as the Standard Webhooks specification has them: https://www.standardwebhooks.com."""

import base64
import hashlib
import hmac
import secrets
import time

from ironic_lite import errors

_PREFIX = "whsec_"
_SHORTEST_KEY = 12


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def key_of(secret: str) -> bytes:
    """Base64 is decoded, with or without the prefix, as the specification's libraries do. Other text is the key."""
    encoded = secret.removeprefix(_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        if secret.startswith(_PREFIX):
            raise errors.Invalid(f'Invalid secret: what follows "{_PREFIX}" must be base64.') from None
        key = secret.encode()
    if len(key) < _SHORTEST_KEY:
        raise errors.Invalid(f"Invalid secret: it must hold at least {_SHORTEST_KEY} bytes. Leave it out to get one.")
    return key


def headers(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    """For one attempt: the id stays the same in the next, and the time does not."""
    timestamp = int(time.time())
    digest = hmac.digest(key_of(secret), f"{message_id}.{timestamp}.".encode() + body, hashlib.sha256)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }
