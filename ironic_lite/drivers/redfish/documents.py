"""Reading Redfish JSON. BMCs leave out, put null for, and give the wrong type to nearly anything.

Each reader takes a path of keys, and treats a value of another type as a missing one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

ROOT = "/redfish/v1/"

Document = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    status: int
    # The names are in lower case.
    headers: Mapping[str, str]
    # Empty if the body is not a JSON object.
    document: Document

    @property
    def location(self) -> str | None:
        """Only the path: a BMC may call itself by another name than we do."""
        try:
            return urlsplit(self.headers.get("location", "")).path or None
        except ValueError:
            return None


def dig(document: Any, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def text(document: Any, *keys: str) -> str | None:
    """Without the padding of fixed-width firmware tables. None if nothing is left."""
    found = dig(document, *keys)
    return found.replace("\0", "").strip() or None if isinstance(found, str) else None


def number(document: Any, *keys: str) -> float | None:
    """A size or a count."""
    found = dig(document, *keys)
    return found if type(found) in (int, float) and 0 <= found < 2**63 else None


def flag(document: Any, *keys: str) -> bool | None:
    found = dig(document, *keys)
    return found if isinstance(found, bool) else None


def section(document: Any, *keys: str) -> Document:
    found = dig(document, *keys)
    return found if isinstance(found, dict) else {}


def objects(document: Any, *keys: str) -> list[Document]:
    found = dig(document, *keys)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def strings(document: Any, *keys: str) -> list[str] | None:
    """None if there is no list, which says less than an empty one."""
    found = dig(document, *keys)
    return [each for each in found if isinstance(each, str)] if isinstance(found, list) else None


def link(document: Any, *keys: str) -> str | None:
    """A link is an object with @odata.id, or with href on early BMCs. Some properties hold the bare URI."""
    found = dig(document, *keys)
    return text(found, "@odata.id") or text(found, "href") or text(found)


def identifier(resource: Document) -> str:
    return text(resource, "Id") or (link(resource) or "").rstrip("/").rpartition("/")[2]


def canonical(path: str) -> str:
    """For comparing links. One BMC spells the same link in several ways."""
    _, marker, rest = unquote(path).lower().partition("/redfish/")
    return (marker + rest or path).rstrip("/")


def is_present(resource: Document) -> bool:
    return text(resource, "Status", "State") != "Absent"


def takes(resource: Document, method: str) -> bool:
    """False only if the resource came with an Allow header that lacks the HTTP method."""
    return method in (text(resource, "@allow") or method).upper()


def describe_messages(messages: list[Document]) -> str:
    found = (text(each, "Message") or text(each, "MessageId") for each in messages)
    return " ".join(filter(None, found))[-1000:]
