"""Webhooks, and the record of which keys the stored secrets are encrypted with."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import TABLE_OPTIONS, TIME

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "secret_keys",
        sa.Column("key_id", sa.String(16), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("in_use", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key_id"),
        **TABLE_OPTIONS,
    )
