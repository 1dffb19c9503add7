"""What was read from each node's BMC, and when."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "node_facts",
        sa.Column("node_id", COUNTER, nullable=False, autoincrement=False),
        sa.Column("readings", TEXT, nullable=False),
        sa.Column("refreshed_at", TIME),
        sa.Column("needs_retry", sa.Boolean(), nullable=False),
        sa.Column("bmc_reachable", sa.Boolean()),
        sa.Column("bmc_changed_at", TIME),
        sa.Column("bmc_error", TEXT),
        sa.PrimaryKeyConstraint("node_id"),
        sa.ForeignKeyConstraint(["node_id"], ["nodes.id"], name="fk_node_facts_node_id", ondelete="CASCADE"),
        **TABLE_OPTIONS,
    )
    op.create_table(
        "node_fact_values",
        sa.Column("node_id", COUNTER, nullable=False, autoincrement=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("value", NAME, nullable=False),
        sa.PrimaryKeyConstraint("node_id", "name"),
        sa.ForeignKeyConstraint(["node_id"], ["nodes.id"], name="fk_node_fact_values_node_id", ondelete="CASCADE"),
        sqlite_with_rowid=False,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_node_fact_values_name_value", "node_fact_values", ["name", "value"])
