"""Add port groups."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME, UUID

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "portgroups",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("node_uuid", UUID, nullable=False),
        sa.Column("address", sa.String(length=18)),
        sa.Column("name", NAME),
        sa.Column("mode", NAME),
        sa.Column("standalone_ports_supported", sa.Boolean(), nullable=False),
        sa.Column("dynamic_portgroup", sa.Boolean(), nullable=False),
        sa.Column("physical_network", sa.String(length=64)),
        sa.Column("category", sa.String(length=80)),
        sa.Column("properties", TEXT, nullable=False),
        sa.Column("internal_info", TEXT, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["node_uuid"], ["nodes.uuid"], name="fk_portgroups_node_uuid", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("address", name="uq_portgroups_address"),
        sa.UniqueConstraint("name", name="uq_portgroups_name"),
        sa.UniqueConstraint("uuid", name="uq_portgroups_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_portgroups_node_uuid", "portgroups", ["node_uuid"])
