import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import COUNTER, NAME, TEXT, TIME, flag, json, table


def _node_id() -> Column[int]:
    # Not the UUID: a node has hundreds of values, and the id is much shorter.
    return Column("node_id", COUNTER, sa.ForeignKey("nodes.id", ondelete="CASCADE"), primary_key=True)


# Apart from the nodes' rows, so that a reading which finds nothing new leaves those alone.
node_facts = table(
    "node_facts",
    _node_id(),
    json("readings"),
    # When all the facts were last asked for, with or without success.
    Column("refreshed_at", TIME),
    flag("needs_retry"),
    Column("bmc_reachable", sa.Boolean()),
    Column("bmc_changed_at", TIME),
    Column("bmc_error", TEXT),
)

# A copy of the values to filter nodes by, under names such as "model", "firmware.bmc" and "bios.BootMode".
# It holds no secret. Values are text, cut to the column's length; a boolean is "true" or "false".
fact_values = table(
    "node_fact_values",
    _node_id(),
    Column("name", NAME, primary_key=True),
    Column("value", NAME, nullable=False),
    sa.Index(None, "name", "value"),
    sqlite_with_rowid=False,
)
