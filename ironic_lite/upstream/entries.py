"""The rows of the tables in this package."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from oslo_utils import strutils

# Stands for every name of a section that no other entry has.
EVERY_OTHER = "*"


class Support(StrEnum):
    CARRIED_OUT = "carried out"
    NEEDLESS = "needless"
    REFUSED = "refused"


@dataclass(frozen=True)
class Entry:
    support: Support
    names: tuple[str, ...]
    # Why it is needless, what to do instead of it, or how it differs although it is carried out.
    explanation: str = ""
    # Of a refused setting: the values that ask for what happens anyway.
    harmless_values: tuple[str, ...] = ()
    # Of a refused option: to run without it would expose or destroy something, so the service does not start.
    is_unsafe: bool = False
    # Of a refused key: the kind of interface whose validation fails.
    interface: str | None = None
    # The library that reads it, if this package does not.
    library: str | None = None

    def refuses(self, value: object) -> bool:
        text = "" if value is None else str(value).strip().lower()
        if self.support is not Support.REFUSED or not text or text in self.harmless_values:
            return False
        is_flag = strutils.is_valid_boolstr(text)
        return not (is_flag and str(strutils.bool_from_string(text)).lower() in self.harmless_values)


def carried_out(names: str, difference: str = "", *, library: str | None = None) -> Entry:
    return Entry(Support.CARRIED_OUT, tuple(names.split()), difference, library=library)


def needless(names: str, why: str) -> Entry:
    return Entry(Support.NEEDLESS, tuple(names.split()), why)


def refused(names: str, instead: str, *, unless: str = "", unsafe: bool = False, interface: str | None = None) -> Entry:
    return Entry(Support.REFUSED, tuple(names.split()), instead, tuple(unless.split()), unsafe, interface)


def find(entries: Iterable[Entry], name: str) -> Entry | None:
    by_name = {listed: entry for entry in entries for listed in entry.names}
    return by_name.get(name) or by_name.get(EVERY_OTHER)
