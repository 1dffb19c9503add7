"""Values of calls between services that are too large for a broker."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import TABLE_OPTIONS, TEXT, TIME, UUID

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "rpc_values",
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("part", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("content", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("uuid", "part"),
        **TABLE_OPTIONS,
    )
