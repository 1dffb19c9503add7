"""The one redactor: for replies, logs, error text and notifications."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

MASK = "******"

# A key that contains one of these holds a secret.
_SECRET_WORDS = (
    "passw|passphrase|secret|token|credential|community|authorization|configdrive|image_url"
    "|(?:kg|priv|private|auth|api|access|encryption|ssh)_?key"
)
_SECRET_KEY = re.compile(_SECRET_WORDS, re.IGNORECASE)
_SUSPECT = re.compile(rf"{_SECRET_WORDS}|@|sig", re.IGNORECASE)
_URL_USER = re.compile(r"(?<=://)([^/\s:@]*:)?[^/\s]*@")
_ASSIGNMENT = re.compile(
    rf"""((?:{_SECRET_WORDS}|signature|_sig)[\w-]{{0,40}}(?:=|["']\s*:\s*))("(?:[^"\\]|\\.)*"|'[^']*'|[^\s&,;"']+)""",
    re.IGNORECASE,
)
_SHORTEST_LITERAL = 4


def suspect(text: str) -> bool:
    """False if `text`, which may be JSON, certainly has nothing to mask."""
    return _SUSPECT.search(text) is not None


def text(message: str, *context: Any) -> str:
    """Mask secrets in free text: by their form, and wherever one that `context` holds is quoted."""
    for secret in sorted(set(_secrets(context)), key=len, reverse=True):
        if len(secret) >= _SHORTEST_LITERAL:
            message = message.replace(secret, MASK)
    if not suspect(message):
        return message
    message = _URL_USER.sub(rf"\1{MASK}@", message)
    return _ASSIGNMENT.sub(rf"\1{MASK}", message)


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
