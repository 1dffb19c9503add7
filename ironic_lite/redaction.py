"""The one redactor: for replies, logs, error text and notifications."""

import hashlib
import json
import re
import sys
import threading
from functools import lru_cache
from typing import Any

import cachetools
import orjson

MASK = "******"

# A key that contains one of these holds a secret.
_SECRET_WORDS = (
    "passw|passphrase|pass(?<![a-z]pass)(?![a-z])|pwd|secret|token|credential|community|authorization|configdrive"
    "|image_url|(?:kg|priv|private|auth|api|access|encryption|ssh)[_-]?key"
)
_FLAGS = re.IGNORECASE | re.ASCII
_SECRET_KEY = re.compile(_SECRET_WORDS, _FLAGS)
# Whatever is masked contains one of these, or is a URL with a login. A search for them is far quicker than a pattern.
_HINTS = (
    *("pass", "pwd", "key", "secret", "token", "sig"),
    *("credential", "community", "authorization", "configdrive", "image_url"),
)

# A match of each pattern keeps its groups and masks the rest. Every repeat is bounded, or consumes what it scans.
_URL_LOGINS = (
    # A password with a bare "/" in it, but not a port and a path.
    re.compile(r'(://[^/\s:@"\[]*+:)(?!\d*+/)(?=[^\s"@]{0,128}+@)[^\s"]{1,128}(?=@)'),
    re.compile(r'(://(?:[^/\s:@"]*+:)?+)[^/\s"]*(?=@)'),
)
_AUTH_HEADER = re.compile(r"(authorization: ?(?:basic|bearer) |x-(?:auth|subject)-token: ?)[\w+/=.~-]++", _FLAGS)
_PRIVATE_KEY = re.compile(r"(PRIVATE KEY-----)(?:\s|\\n)[\w\s+/=\\]{16,}+")
_ASSIGNMENT = re.compile(
    rf"""((?:(?:{_SECRET_WORDS}|signature)[\w-]{{0,40}}+|[_?&]sig)
         (?:=|\\?["'](?:,\s?["']value["'])?\s*+:\s*+(?!null|true|false|None|True|False)))
        (?:(")(?:[^"\\]|\\.)*+|(')(?:[^'\\]|\\.)*+|(\\")(?:[^\\]|\\[^"])*+|[^\s&,;"']++)""",
    _FLAGS | re.VERBOSE,
)
_SHORTEST_LITERAL = 4
_LONGEST_NAME = 256
_LARGE_HOLDER_BYTES = 16 * 1024
_MEMO_BYTES = 32 * 2**20
_ENTRY_BYTES = 400
_COMMON_WORDS = ("password", "admin", "root", "user")


def suspect(text: str) -> bool:
    """False if `text`, which may be JSON, certainly has nothing to mask."""
    return ("@" in text and "://" in text) or any(map(text.lower().__contains__, _HINTS))


def text(message: str, *context: Any) -> str:
    """Mask secrets in free text: by their form, and wherever one that `context` holds is quoted."""
    if context:
        message = _mask_known(message, context)
    # Each pattern runs only on text that has the punctuation which it needs.
    if not (":" in message or "=" in message or "-----" in message) or not suspect(message):
        return message
    if "@" in message and "://" in message:
        for pattern in _URL_LOGINS:
            message = pattern.sub(_masked_match, message)
    if ":" in message:
        message = _AUTH_HEADER.sub(_masked_match, message)
    if "-----" in message:
        message = _PRIVATE_KEY.sub(_masked_match, message)
    if "=" in message or '"' in message or "'" in message:
        message = _ASSIGNMENT.sub(_masked_match, message)
    return message


def data(value: Any) -> Any:
    """A copy of JSON data with its secrets masked."""
    if isinstance(value, dict):
        return {key: MASK if _is_secret(value, key) else data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [data(item) for item in value]
    return text(value) if isinstance(value, str) else value


def is_secret_name(name: str) -> bool:
    """Whether a key of this name holds a secret."""
    return _has_secret_word(name[:_LONGEST_NAME])


@lru_cache(maxsize=4096)
def _has_secret_word(name: str) -> bool:
    return _SECRET_KEY.search(name) is not None


def _masked_match(match: re.Match[str]) -> str:
    return "".join(match.groups("")) + MASK


def _is_secret(mapping: dict[str, Any], key: str) -> bool:
    if mapping[key] is None or isinstance(mapping[key], bool):
        return False
    # BIOS settings come as {"name": "AdminPassword", "value": ...}.
    name = mapping.get("name") if key == "value" else key
    return isinstance(name, str) and is_secret_name(name)


def _mask_known(message: str, context: tuple[Any, ...]) -> str:
    spellings = [secret for holder in context for secret in _secrets_of(holder) if len(secret) <= len(message)]
    if "\\" in message:
        # The message may quote a secret with the escapes of Python or of JSON.
        spellings += [quote(secret)[1:-1] for secret in spellings for quote in (repr, json.dumps)]
    for secret in sorted(filter(message.__contains__, spellings), key=len, reverse=True):
        message = message.replace(secret, MASK)
    return message


def _secrets_of(holder: Any) -> tuple[str, ...]:
    """Each history entry is checked against its node's fields, inside a transaction. So a large one is read once."""
    try:
        encoded = orjson.dumps(holder)
    except TypeError:
        return _find_secrets(holder)
    if not suspect(encoded.decode()):
        return ()
    return _find_secrets(holder) if len(encoded) <= _LARGE_HOLDER_BYTES else _find_secrets_once(holder, encoded)


def _find_secrets(holder: Any) -> tuple[str, ...]:
    found: set[str] = set()
    _collect_secrets(holder, found)
    # Masking a word that every login error uses would spoil the message, and give the secret away.
    return tuple(secret for secret in found if len(secret) >= _SHORTEST_LITERAL and secret.lower() not in _COMMON_WORDS)


@cachetools.cached(
    cachetools.LRUCache(_MEMO_BYTES, getsizeof=lambda secrets: _ENTRY_BYTES + sum(map(sys.getsizeof, secrets))),
    key=lambda holder, encoded: hashlib.blake2b(encoded).digest(),
    lock=threading.Lock(),
)
def _find_secrets_once(holder: Any, encoded: bytes) -> tuple[str, ...]:
    return _find_secrets(holder)


def _collect_secrets(value: Any, found: set[str], inside_secret: bool = False) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _collect_secrets(item, found, inside_secret or _is_secret(value, key))
    elif isinstance(value, (list, tuple)):
        for item in value:
            _collect_secrets(item, found, inside_secret)
    elif inside_secret and isinstance(value, str):
        found.add(value)
