"""Baselines."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME, UUID

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "baselines",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("name", NAME, nullable=False),
        sa.Column("description", NAME),
        sa.Column("owner", NAME),
        sa.Column("where", TEXT, nullable=False),
        sa.Column("firmware", TEXT, nullable=False),
        sa.Column("bios", TEXT, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uuid", name="uq_baselines_uuid"),
        sa.UniqueConstraint("name", name="uq_baselines_name"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
