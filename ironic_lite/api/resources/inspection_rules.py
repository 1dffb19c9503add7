"""Inspection rules. `ironic_lite.rules` has their language."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson
import sqlalchemy as sa

from ironic_lite import db, errors, rules
from ironic_lite.api import values
from ironic_lite.api.collection import Collection
from ironic_lite.api.fields import IDENTITY, Field, Write
from ironic_lite.api.request import Request
from ironic_lite.api.routing import Route
from ironic_lite.objects.inspection_rules import InspectionRule

# Every inspection loads all the rules.
MOST_RULES = 1000
MOST_CHARACTERS = 16 * 2**20


def _check_room(rule: InspectionRule) -> None:
    """Rules that were stored beyond the limits can still be changed, as long as they do not grow."""
    column = InspectionRule.table.c
    size = sa.func.char_length(column.conditions) + sa.func.char_length(column.actions)
    own_size = sa.case((column.uuid == rule.uuid, size), else_=0)
    with db.reading() as connection:
        count, total, before = connection.execute(
            sa.select(sa.func.count(), sa.func.sum(size), sa.func.sum(own_size))
        ).one()
    growth = sum(len(orjson.dumps(part).decode()) for part in (rule.conditions, rule.actions)) - (before or 0)
    if (not before and count >= MOST_RULES) or (growth > 0 and (total or 0) + growth > MOST_CHARACTERS):
        raise errors.Conflict(f"There can be {MOST_RULES} inspection rules, of 16 MiB in all. Delete some first.")


def _clauses(name: str, schema: dict[str, Any], required: bool = False) -> Field:
    def unless_sensitive(request: Request, row: dict[str, Any]) -> Any:
        if row["sensitive"]:
            return None
        # A list's rows hold JSON as text.
        return orjson.Fragment(row[name]) if isinstance(row[name], str) else row[name]

    reads = (name, "sensitive")
    return Field(
        name, values.Kind(schema), write=Write.ALWAYS, required=required, compute=unless_sensitive, reads=reads
    )


class InspectionRules(Collection[InspectionRule]):
    record = InspectionRule
    path = "/inspection_rules"
    key = "inspection_rules"
    rule = "inspection_rule"
    since = 96
    # Checking even a short rule runs its regular expressions, which may be slow.
    quick_patch_bytes = 0
    fields = (
        *IDENTITY,
        Field("description", values.TEXT, write=Write.ALWAYS, brief=True),
        Field("priority", values.integer(0, 9999), write=Write.ALWAYS, brief=True),
        Field("phase", values.one_of("main"), write=Write.ALWAYS, brief=True, filter_since=96),
        Field("sensitive", values.BOOLEAN, write=Write.ALWAYS),
        _clauses("conditions", rules.CONDITIONS_SCHEMA),
        _clauses("actions", rules.ACTIONS_SCHEMA, required=True),
    )

    def check_values(self, given: Mapping[str, Any]) -> None:
        rules.check(given.get("conditions", []), given.get("actions", []))

    def check(self, request: Request, record: InspectionRule, changed: set[str]) -> None:
        if record.stored("sensitive") and not record.sensitive:
            raise errors.Invalid("A sensitive inspection rule stays sensitive. Delete it and create another.")
        _check_room(record)

    def delete_all(self, request: Request) -> None:
        """Each rule has a transaction of its own, because one for all of them could be long."""
        for rule in InspectionRule.find():
            with suppress(errors.NotFound):
                self.delete(request, rule)


_RULES = InspectionRules()
ROUTES = [
    *_RULES.routes(detail_path=False, too_old_to_write=errors.MethodNotAllowed),
    Route("DELETE", _RULES.path, _RULES.delete_all, "inspection_rule:delete", 204, 96, errors.MethodNotAllowed),
]
