"""The copy of the facts' values by which nodes can be filtered in SQL."""

from collections.abc import Mapping

import sqlalchemy as sa

from ironic_lite.db.retry import execute, query
from ironic_lite.db.tables.facts import fact_values

LONGEST_TEXT = 255

_OF_NODE = fact_values.c.node_id == sa.bindparam("node")
_SELECT = sa.select(fact_values.c.name, fact_values.c.value).where(_OF_NODE)
_DELETE = fact_values.delete().where(_OF_NODE, fact_values.c.name == sa.bindparam("old_name"))
_INSERT = fact_values.insert()


def as_text(value: object) -> str:
    """A value in the form that the table holds, which every database takes."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.replace("\0", "").encode(errors="replace").decode()[:LONGEST_TEXT]


def replace(node_id: int, by_fact: Mapping[str, Mapping[str, object]]) -> None:
    """Inside a transaction: give these facts new values, and write only the rows that differ.

    The fact "model" has one value of the same name. The fact "bios" has all those that begin with "bios.".
    """
    wanted = {as_text(name): as_text(value) for values in by_fact.values() for name, value in values.items()}
    stored = {name: value for name, value in query(_SELECT, {"node": node_id}) if name.partition(".")[0] in by_fact}
    if outdated := [name for name, value in stored.items() if wanted.get(name) != value]:
        execute(_DELETE, [{"node": node_id, "old_name": name} for name in outdated])
    if new := [name for name, value in wanted.items() if stored.get(name) != value]:
        execute(_INSERT, [{"node_id": node_id, "name": name, "value": wanted[name]} for name in new])
