"""Parsing a selector: terms joined by commas, as in `name=web-*,extra.rack in (r1,r2),firmware.bios<2.10`."""

import re
from dataclasses import dataclass
from typing import NoReturn

from ironic_lite import errors
from ironic_lite.fleet import fields
from ironic_lite.fleet.terms import Operator, Pattern, Term

LONGEST_SELECTOR = 4096
MOST_TERMS = 32
MOST_WILDCARDS = 64

_SPACE = re.compile(r"\s*")
_SYMBOL = re.compile(r"!=|<=|>=|==?|<|>")
_LIST_WORD = re.compile(r"(not\s+)?in\b", re.IGNORECASE)
_QUOTED_VALUE = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""", re.DOTALL)
# Spaces may stand inside it, as in `power_state=power on`, but not at its ends.
_BARE_VALUE = re.compile(r"""(?:[ ]*+(?:[^\s,()=<>"'\\]|\\.))++""", re.DOTALL)
_VALUE_PART = re.compile(r"\\(.)|(\*)|([^\\*]+)", re.DOTALL)
_UNUSABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Selector:
    """A node is selected if all the terms hold for it."""

    text: str
    terms: tuple[Term, ...]


EVERY_NODE = Selector("uuid=*", ())


def parse(text: str) -> Selector:
    if len(text) > LONGEST_SELECTOR:
        raise errors.Invalid(f"A selector has at most {LONGEST_SELECTOR} characters.")
    if _UNUSABLE.search(text):
        raise errors.Invalid("A selector must be valid Unicode, without NUL.")
    if not text.strip():
        # An unset variable in a script must not select the whole fleet.
        raise errors.Invalid(f'The selector is empty. To select every node, write "{EVERY_NODE.text}".')
    terms = _Parser(text).terms()
    if sum(len(pattern.pieces) - 1 for term in terms for pattern in term.patterns) > MOST_WILDCARDS:
        raise errors.Invalid(f"A selector has at most {MOST_WILDCARDS} wildcards.")
    return Selector(text, terms)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0

    def terms(self) -> tuple[Term, ...]:
        terms = [self._term()]
        while self._skip(","):
            if len(terms) == MOST_TERMS:
                raise errors.Invalid(f"A selector has at most {MOST_TERMS} terms.")
            terms.append(self._term())
        if self._position < len(self._text):
            self._fail('a comma. A value that contains one of , ( ) = < > " must stand in quotes')
        return tuple(terms)

    def _term(self) -> Term:
        field = fields.parse(self._take(fields.NAME) or self._fail("the name of a field"))
        if symbol := self._take(_SYMBOL):
            return Term(field, Operator("=" if symbol == "==" else symbol), (self._value(),))
        word = self._take(_LIST_WORD) or self._fail(f"one of the operators {', '.join(Operator)}")
        if not self._skip("("):
            self._fail("a list in parentheses, such as (a,b)")
        patterns = [self._value()]
        while self._skip(","):
            patterns.append(self._value())
        if not self._skip(")"):
            self._fail('a comma or ")"')
        return Term(field, Operator.IN if word.lower() == "in" else Operator.NOT_IN, tuple(patterns))

    def _value(self) -> Pattern:
        if quoted := self._take(_QUOTED_VALUE):
            written = quoted[1:-1]
        elif self._text.startswith(("'", '"'), self._position):
            self._fail("a closing quote for the value that begins there")
        else:
            written = self._take(_BARE_VALUE) or self._fail('a value. Empty text is written as ""')
        pieces = [""]
        for escaped, wildcard, plain in _VALUE_PART.findall(written):
            if wildcard:
                pieces.append("")
            else:
                pieces[-1] += escaped or plain
        return Pattern(tuple(pieces))

    def _take(self, pattern: re.Pattern[str]) -> str:
        """What the pattern matches after any spaces, or empty text."""
        self._skip_spaces()
        found = pattern.match(self._text, self._position)
        if found is None:
            return ""
        self._position = found.end()
        return found.group()

    def _skip(self, character: str) -> bool:
        return bool(self._take(re.compile(re.escape(character))))

    def _skip_spaces(self) -> None:
        if spaces := _SPACE.match(self._text, self._position):
            self._position = spaces.end()

    def _fail(self, expected: str) -> NoReturn:
        rest = self._text[self._position :]
        place = f'At character {self._position + 1}, before "{rest[:20]}",' if rest else "At its end"
        raise errors.Invalid(f"{place} the selector needs {expected}.")
