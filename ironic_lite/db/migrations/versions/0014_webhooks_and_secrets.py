"""Webhooks, and the record of which keys the stored secrets are encrypted with."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, TABLE_OPTIONS, TEXT, TIME, UUID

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
    op.create_table(
        "webhooks",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("secret", TEXT, nullable=False),
        sa.Column("events", TEXT, nullable=False),
        sa.Column("where", TEXT),
        sa.Column("last_success_at", TIME),
        sa.Column("last_error", TEXT),
        sa.Column("last_error_at", TIME),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uuid", name="uq_webhooks_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.add_column("outbox_consumers", sa.Column("dropped", COUNTER, nullable=False, server_default="0"))
