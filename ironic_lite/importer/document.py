"""YAML and JSON as trees that remember where each value stands and how it was written."""

import bisect
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from ironic_lite import redaction
from ironic_lite.importer.report import Place, Unreadable

MAX_DEPTH = 32
MAX_VALUES = 1_000_000
MAX_CHARACTERS = 64 * 2**20
_TOO_DEEP = f"The file is nested more than {MAX_DEPTH} levels deep."
_KEYWORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}]++')
_YAML_HINTS = {
    "^```": "Remove the lines of backticks.",
    "^ *+(//|/\\*)": "JSON has no comments.",
    "^ *+\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the no-break spaces on or above this line with plain ones.",
}
_TEXT_TAGS = (None, "!", "tag:yaml.org,2002:str")


@dataclass(slots=True)
class Item:
    value: Any  # a dict or a list of items, or a scalar
    place: Place
    source_text: str | None = None  # how the file spells a scalar that is not text

    @property
    def text(self) -> str | None:
        return self.value if isinstance(self.value, str) else None if self.value is None else self.source_text

    def with_value(self, value: Any) -> "Item":
        return Item(value, self.place)

    def plain(self, key: str = "") -> Any:
        """As JSON data. A login stays text, even if it looks like a number."""
        if isinstance(self.value, dict):
            return {name: item.plain(name) for name, item in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        return self.text if self.source_text and key.endswith(("password", "username", "_key")) else self.value

    def walk(self) -> Iterator[tuple[str, "Item"]]:
        """Everything below this item, each with its key."""
        if isinstance(self.value, dict | list):
            for key, item in self.value.items() if isinstance(self.value, dict) else enumerate(self.value):
                yield str(key), item
                yield from item.walk()


def is_secret(key: str) -> bool:
    return bool(redaction.data({key: ""})[key] == redaction.MASK)


def _unquoted(text: str, place: Place) -> Item:
    """Text is a number only if it prints the same again. YAML 1.1 would also take 007, and some MAC addresses."""
    if text.lower() in _KEYWORDS:
        return Item(_KEYWORDS[text.lower()], place, text)
    if re.fullmatch("0|-?[1-9][0-9]{0,17}", text):
        return Item(int(text), place, text)
    if re.fullmatch(r"-?[0-9]{1,15}\.[0-9]{1,15}", text) and str(float(text)) == text:
        return Item(float(text), place, text)
    return Item(text, place)


class _Builder:
    """Makes trees of a stream of values, within the limits."""

    def __init__(self) -> None:
        self.documents: list[Item] = []
        self._open: list[tuple[Item, bool]] = []  # a mapping is a list of keys and values until it closes
        self._values = self._characters = 0

    def _count(self, item: Item, place: Place) -> None:
        self._values += 1
        self._characters += len(item.text or "")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise Unreadable(
                place, f"With its aliases expanded, the file has over {MAX_VALUES:,} values or 64 MiB. Split it."
            )

    def _attach(self, item: Item) -> Item:
        (self._open[-1][0].value if self._open else self.documents).append(item)
        return item

    def add(self, item: Item) -> Item:
        self._count(item, item.place)
        return self._attach(item)

    def open(self, place: Place, *, mapping: bool) -> Item:
        if len(self._open) >= MAX_DEPTH:
            raise Unreadable(place, _TOO_DEEP)
        item = self.add(Item([], place))
        self._open.append((item, mapping))
        return item

    def close(self) -> None:
        item, mapping = self._open.pop()
        if not mapping:
            return
        own: dict[str, Item] = {}
        merged: dict[str, Item] = {}
        for key, value in zip(item.value[::2], item.value[1::2], strict=True):
            if key.text is None:
                raise Unreadable(key.place, "A key must be text. Put a value that begins with a brace in quotes.")
            if key.text in own:
                raise Unreadable(key.place, f"This key was already given on line {own[key.text].place.line}.")
            if key.text != "<<":
                own[key.text] = value
                continue
            for base in value.value if isinstance(value.value, list) else [value]:
                if not isinstance(base.value, dict):
                    raise Unreadable(key.place, "Only mappings can be merged with <<.")
                merged = base.value | merged
        item.value = merged | own

    def add_alias(self, original: Item | None, place: Place) -> None:
        if original is None or any(original is item for item, _ in self._open):
            raise Unreadable(place, "This alias has no finished anchor. Put a value that begins with * in quotes.")
        self._attach(self._copy(original, place, len(self._open)))

    def _copy(self, item: Item, place: Place, depth: int) -> Item:
        if depth > MAX_DEPTH:
            raise Unreadable(place, _TOO_DEEP)
        self._count(item, place)
        value = item.value
        if isinstance(value, dict):
            self._characters += sum(map(len, value))
            value = {key: self._copy(part, place, depth + 1) for key, part in value.items()}
        elif isinstance(value, list):
            value = [self._copy(part, place, depth + 1) for part in value]
        return Item(value, item.place, item.source_text)


def _place(mark: Any) -> Place:
    return Place(mark.line + 1, mark.column + 1)


def read_yaml(text: str) -> list[Item]:
    builder, anchors = _Builder(), dict[str | None, Item]()
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            place = _place(event.start_mark)
            if isinstance(event, yaml.AliasEvent):
                builder.add_alias(anchors.get(event.anchor), place)
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.close()
            elif isinstance(event, yaml.CollectionStartEvent):
                anchors[event.anchor] = builder.open(place, mapping=isinstance(event, yaml.MappingStartEvent))
            elif isinstance(event, yaml.ScalarEvent):
                if event.tag not in _TEXT_TAGS or (event.anchor and not event.value and not event.style):
                    raise Unreadable(place, "Put a value that begins with ! or & in quotes; decrypt a !vault first.")
                exact = event.style or event.tag
                anchors[event.anchor] = builder.add(
                    Item(event.value, place) if exact else _unquoted(event.value, place)
                )
    except yaml.MarkedYAMLError as error:
        # The error's full text would quote the line, which may hold a password.
        place = _place(error.problem_mark)
        above = "\n".join(text.splitlines()[: place.line])
        hint = next((hint for sign, hint in _YAML_HINTS.items() if re.search(sign, above, re.MULTILINE)), "")
        raise Unreadable(place, f"This is not valid YAML: {error.problem}. {hint}".rstrip()) from None
    except yaml.reader.ReaderError as error:
        before = text[: max(text.find(chr(error.character)), 0)]
        raise Unreadable(place_after(before), "YAML does not allow this control character.") from None
    return [document for document in builder.documents if document.value is not None]


def read_json(text: str) -> list[Item]:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise Unreadable(Place(error.lineno, error.colno), f"This is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise Unreadable(Place(1, 1), _TOO_DEEP) from None
    builder = _Builder()
    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]
    for found in _JSON_TOKEN.finditer(text):
        token, line = found[0], bisect.bisect(starts, found.start())
        place = Place(line, found.start() - starts[line - 1] + 1)
        if token in ("{", "["):
            builder.open(place, mapping=token == "{")
        elif token in ("}", "]"):
            builder.close()
        elif not token.startswith('"'):
            builder.add(_unquoted(token, place))
        elif re.search("[\ud800-\udfff]", value := json.loads(token)):
            raise Unreadable(place, "This text has half of a surrogate pair.")
        else:
            builder.add(Item(value, place))
    return builder.documents


def place_after(text: str) -> Place:
    return Place(text.count("\n") + 1, len(text) - text.rfind("\n"))
