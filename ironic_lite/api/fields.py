"""Field tables. Validation, rendering, patching and filtering all derive from them."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ironic_lite.api import values
from ironic_lite.api.request import Request


class Write(enum.Flag):
    NEVER = 0
    CREATE = enum.auto()
    PATCH = enum.auto()
    ALWAYS = CREATE | PATCH


@dataclass(frozen=True)
class Field:
    name: str
    kind: values.Kind
    since: int = 1
    write: Write = Write.NEVER
    required: bool = False
    brief: bool = False  # shown in a list without detail
    filter_since: int | None = None  # lists can be filtered by it from this version on
    secret: bool = False  # secrets inside it are masked
    write_rule: str | None = None  # the policy rule for changing it, if not the resource's
    read_rule: str | None = None  # the policy rule without which it is withheld
    # For a value that is not simply a column's: (request, row) -> value, and the columns that it reads.
    compute: Callable[[Request, dict[str, Any]], Any] | None = None
    reads: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return self.reads or (self.name,)


IDENTITY = (
    Field("uuid", values.UUID, write=Write.CREATE, brief=True),
    Field("created_at", values.TIME),
    Field("updated_at", values.TIME),
)
