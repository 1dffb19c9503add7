"""The names that a selector may use, and where each one's value is kept."""

import difflib
import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson

from ironic_lite import errors, redaction
from ironic_lite.db.columns import Json
from ironic_lite.objects import Node
from ironic_lite.objects.facts import Fact

LONGEST_NAME = 255
MOST_KEYS = 8

# A name as it is written. A part with spaces or punctuation stands in quotes: extra."power feed".
NAME = re.compile(r"""(?:[^\s=!<>,()"'*\\]++|"[^"]*+"|'[^']*+')++""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")


class Source(enum.Enum):
    COLUMN = enum.auto()
    DOCUMENT = enum.auto()  # a JSON column, or a key inside one
    FACT = enum.auto()
    CONDUCTOR = enum.auto()
    AGGREGATE = enum.auto()  # those that the node's conductor is in


@dataclass(frozen=True)
class Field:
    """`extra.site.rack` has the root "extra", and the keys "site" and "rack"."""

    source: Source
    root: str
    keys: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return ".".join((self.root, *self.keys))

    @property
    def type(self) -> type | None:
        """The type of its values, or None if that may differ from node to node."""
        if self.source is Source.DOCUMENT:
            return None
        return Node.table.c[self.root].type.python_type if self.source is Source.COLUMN else str


_JSON_COLUMNS = {name for name in Node.field_types if isinstance(Node.table.c[name].type, Json)}
# The other JSON columns may hold secrets, which a series of selectors could guess letter by letter.
_DOCUMENTS = ("extra", "properties", "raid_config", "target_raid_config", "network_data")
_SECRET_COLUMNS = _JSON_COLUMNS - {*_DOCUMENTS, "traits"} - Node.internal
_COLUMNS = (Node.field_types.keys() - _JSON_COLUMNS - Node.internal) | {"reservation"}

WITHOUT_KEYS = {
    **dict.fromkeys(sorted(_COLUMNS), Source.COLUMN),
    **dict.fromkeys((Fact.MAKE.value, Fact.MODEL.value, Fact.SERIAL_NUMBER.value), Source.FACT),
    "traits": Source.DOCUMENT,
    "conductor": Source.CONDUCTOR,
    "aggregates": Source.AGGREGATE,
}
WITH_KEYS = {
    **dict.fromkeys(_DOCUMENTS, Source.DOCUMENT),
    **dict.fromkeys((Fact.FIRMWARE.value, Fact.BIOS.value), Source.FACT),
}
_ALIASES = {"trait": "traits", "aggregate": "aggregates"}
# Words that people try, and that are not spelled like the name which they mean.
_SYNONYMS = {"state": "provision_state", "status": "provision_state", "vendor": "make", "manufacturer": "make"}


def parse(written: str) -> Field:
    if len(written) > LONGEST_NAME:
        raise errors.Invalid(f"The name of a field has at most {LONGEST_NAME} characters.")
    if not NAME.fullmatch(written) or not written.isprintable():
        raise errors.Invalid(f'"{written}" is not the name of a field. Put a key with spaces or punctuation in quotes.')
    root, *keys = _QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", written).split(".")
    root = _ALIASES.get(root, root)
    if root in _SECRET_COLUMNS or (root == Fact.BIOS and redaction.is_secret_name(".".join(keys))):
        raise errors.Invalid(f'The field "{written}" may hold a secret, so nodes cannot be selected or counted by it.')
    if root in WITHOUT_KEYS:
        if keys:
            raise errors.Invalid(f'The field "{root}" has no keys inside it, so there is no "{written}".')
        return Field(WITHOUT_KEYS[root], root)
    if root not in WITH_KEYS:
        raise errors.Invalid(f'There is no field "{written}". {_suggestion(root, keys)}')
    if not keys or not all(keys):
        raise errors.Invalid(f'The field "{root}" needs a key after each dot, as in "{root}.NAME".')
    if len(keys) > MOST_KEYS:
        raise errors.Invalid(f'The field "{written}" is nested too deeply: the limit is {MOST_KEYS} keys.')
    return Field(WITH_KEYS[root], root, tuple(keys))


def nearest(word: str, known: Iterable[str], cutoff: float = 0) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    found = difflib.get_close_matches(word[:LONGEST_NAME].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[found[0]] if found else None


def _suggestion(root: str, keys: list[str]) -> str:
    if keys:
        return f'Did you mean "{".".join([nearest(root, WITH_KEYS) or "extra", *keys])}"?'
    known = [*WITHOUT_KEYS, *WITH_KEYS]
    guess = _SYNONYMS.get(root.lower()) or nearest(root, known, cutoff=0.6)
    if guess is None:
        return f'The nearest is "{nearest(root, known)}". A key of your own is written as "extra.{root}".'
    return f'Did you mean "{guess}{".NAME" if guess in WITH_KEYS else ""}"?'


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, datetime):
        return value.replace(tzinfo=UTC).isoformat()
    return orjson.dumps(value).decode()


def as_texts(value: Any) -> list[str]:
    """A field's value as keys to group nodes by: none if it has no value, and one for each item of a list."""
    items = value if isinstance(value, list) else [value]
    return list(dict.fromkeys(as_text(item) for item in items if item is not None))
