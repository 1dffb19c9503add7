"""The one redactor: for replies, logs, error text and notifications."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

MASK = "******"

# A key that contains one of these holds a secret.
_SECRET_WORDS = (
    "passw|passphrase|pass(?<![a-z]pass)(?![a-z])|pwd|secret|token|credential|community|authorization|configdrive"
    "|image_url|(?:kg|priv|private|auth|api|access|encryption|ssh)[_-]?key"
)
_FLAGS = re.IGNORECASE | re.ASCII
_SECRET_KEY = re.compile(_SECRET_WORDS, _FLAGS)
# Whatever is masked contains one of these. Looking for them is many times quicker than any pattern.
_HINTS = (
    *("@", "pass", "pwd", "key", "secret", "token", "sig"),
    *("credential", "community", "authorization", "configdrive", "image_url"),
)

# Each keeps its first group and masks the rest. Every repeat is bounded, or consumes what it scans.
_FORMS = (
    # A URL's password with a bare "/" in it, but not a port and a path.
    re.compile(r'(://[^/\s:@"\[]*+:)(?!\d*+/)[^\s"]{1,128}(?=@)'),
    re.compile(r'(://(?:[^/\s:@"]*+:)?+)[^/\s"]*(?=@)'),
    re.compile(r"(authorization: ?(?:basic|bearer) |x-(?:auth|subject)-token: ?)[\w+/=.~-]++", _FLAGS),
    re.compile(r"(PRIVATE KEY-----)(?:\s|\\n)[\w\s+/=\\]{16,}+"),
)
_ASSIGNMENT = re.compile(
    rf"""((?:(?:{_SECRET_WORDS}|signature)[\w-]{{0,40}}+|[_?&]sig)
         (?:=|\\?["'](?:,\s?["']value["'])?\s*+:\s*+(?!null|true|false|None|True|False)))
        (?:(")(?:[^"\\]|\\.)*+|(')(?:[^'\\]|\\.)*+|(\\")(?:[^\\]|\\[^"])*+|[^\s&,;"']++)""",
    _FLAGS | re.VERBOSE,
)
_SHORTEST_LITERAL = 4
_COMMON_WORDS = ("password", "admin", "root", "user")


def suspect(text: str) -> bool:
    """False if `text`, which may be JSON, certainly has nothing to mask."""
    return any(map(text.lower().__contains__, _HINTS))


def text(message: str, *context: Any) -> str:
    """Mask secrets in free text: by their form, and wherever one that `context` holds is quoted."""
    if context:
        known = {secret for secret in _secrets(context) if _SHORTEST_LITERAL <= len(secret) <= len(message)}
        # Masking a word that every login error uses would spoil the message, and give the secret away.
        known = {secret for secret in known if secret.lower() not in _COMMON_WORDS}
        spellings = {form for secret in known for form in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1])}
        for secret in sorted(spellings, key=len, reverse=True):
            message = message.replace(secret, MASK)
    if not suspect(message):
        return message
    for form in _FORMS:
        message = form.sub(rf"\1{MASK}", message)
    return _ASSIGNMENT.sub(rf"\1\2\3\4{MASK}", message)


def data(value: Any) -> Any:
    """A copy of JSON data with its secrets masked."""
    if isinstance(value, dict):
        return {key: MASK if _is_secret(value, key) else data(item) for key, item in value.items()}
    if isinstance(value, list):
        return [data(item) for item in value]
    return text(value) if isinstance(value, str) else value


@lru_cache(maxsize=4096)
def _secret_name(name: str) -> bool:
    return _SECRET_KEY.search(name) is not None


def _is_secret(mapping: dict[str, Any], key: str) -> bool:
    if mapping[key] is None or isinstance(mapping[key], bool):
        return False
    # BIOS settings come as {"name": "AdminPassword", "value": ...}.
    name = mapping.get("name") if key == "value" else key
    return isinstance(name, str) and _secret_name(name[:256])


def _secrets(value: Any, inside_secret: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secrets(item, inside_secret or _is_secret(value, key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item, inside_secret)
    elif inside_secret and isinstance(value, str):
        yield value
