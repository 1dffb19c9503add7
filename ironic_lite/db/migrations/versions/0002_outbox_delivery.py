"""Number the events, and record how far they have been sent."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("outbox", sa.Column("sequence", COUNTER))
    op.add_column("outbox", sa.Column("for_bus", sa.Boolean()))
    op.create_index("ix_outbox_sequence", "outbox", ["sequence"], unique=True)
    relay = op.create_table(
        "outbox_relay",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("holder", NAME),
        sa.Column("delivered", COUNTER, nullable=False),
        **TABLE_OPTIONS,
    )
    op.bulk_insert(relay, [{"id": 1, "delivered": 0}])
