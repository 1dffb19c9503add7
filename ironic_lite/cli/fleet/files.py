"""Reading the files that the fleet's commands take. Most are YAML or JSON."""

import codecs
import sys
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ironic_lite import errors
from ironic_lite.importer import document
from ironic_lite.importer.document import Item
from ironic_lite.importer.report import Unreadable

_LARGEST_FILE = 2**20


def read(name: str) -> Item:
    """Values keep their spelling, so the version 2.10 does not become 2.1."""
    return parse(read_text(name), name)


def read_text(name: str) -> str:
    """The name "-" is standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise errors.Invalid(f"{name} cannot be read: {error.strerror}.") from None
    if len(data) > _LARGEST_FILE:
        raise errors.Invalid(f"{name} is over the limit of 1 MiB.")
    # Windows PowerShell saves text as UTF-16.
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise errors.Invalid(f"{name} is not UTF-8 text.") from None


def parse(text: str, name: str) -> Item:
    try:
        documents = _parse_json_or_yaml(text)
    except Unreadable as error:
        raise errors.Invalid(f"{name}, line {error.place.line}: {error}") from None
    if len(documents) != 1:
        raise errors.Invalid(f"{name} must hold one YAML document, and has {len(documents)}.")
    return documents[0]


def _parse_json_or_yaml(text: str) -> list[Item]:
    """YAML does not take all JSON: it refuses tabs, and some escapes."""
    try:
        return document.read_json(text)
    except Unreadable:
        return document.read_yaml(text)


def mapping(item: Item, name: str, text_keys: Collection[str]) -> dict[str, Any]:
    """The values of `text_keys` stay text even if they look like numbers."""
    if not isinstance(item.value, dict):
        raise errors.Invalid(
            f'{name}, line {item.place.line}: this must be a mapping, with lines such as "KEY: VALUE".'
        )
    return {
        key: value.text if key in text_keys and value.text is not None else value.plain(key)
        for key, value in item.value.items()
    }
