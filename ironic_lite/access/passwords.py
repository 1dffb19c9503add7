"""The users of http_basic and their passwords, in a file as `htpasswd -B` writes it."""

import hashlib
import hmac
import secrets
from functools import lru_cache

from ironic_lite import errors
from ironic_lite.access import files
from ironic_lite.conf import CONF

# bcrypt reads no more, and htpasswd cuts a longer password there.
LONGEST_PASSWORD = 72

_DIGEST_KEY = secrets.token_bytes(32)
# bcrypt is slow on purpose, so a password that has passed is remembered by a keyed digest.
_verified_passwords: dict[bytes, bytes] = {}


def users() -> dict[str, bytes]:
    """Each user's hash."""
    try:
        return _parse_changed(files.current_text(CONF.http_basic_auth_user_file))
    except (OSError, ValueError) as error:
        raise errors.ConfigurationError(f"http_basic_auth_user_file cannot be used: {error}") from None


def is_right(user: str, password: bytes) -> bool:
    import bcrypt

    known = users()
    # An unknown user costs as much time as a known one.
    stored = known.get(user) or next(iter(known.values()))
    digest = hashlib.blake2b(password, key=_DIGEST_KEY).digest()
    is_remembered = hmac.compare_digest(_verified_passwords.get(stored, b""), digest)
    if not (is_remembered or bcrypt.checkpw(password[:LONGEST_PASSWORD], stored)) or user not in known:
        return False
    _verified_passwords[stored] = digest
    return True


def parse(text: str) -> dict[str, bytes]:
    found = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            name, _, hashed = line.partition(":")
            if not hashed.startswith(("$2a$", "$2b$", "$2y$")) or len(hashed) != 60:
                raise ValueError(f"line {number} is not name:bcrypt-hash, as `htpasswd -B` writes it")
            found[name] = hashed.encode()
    return found


@lru_cache(maxsize=1)
def _parse_changed(text: str) -> dict[str, bytes]:
    # The hashes that the file no longer has would stay for ever.
    _verified_passwords.clear()
    if not (found := parse(text)):
        raise ValueError("it names no user")
    return found
