"""Volumes, allocations, deploy templates and runbooks."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME, UUID

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "deploy_templates",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("name", NAME, nullable=False),
        sa.Column("steps", TEXT, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="uq_deploy_templates_name"),
        sa.UniqueConstraint("uuid", name="uq_deploy_templates_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_table(
        "runbooks",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("name", NAME, nullable=False),
        sa.Column("description", NAME),
        sa.Column("owner", NAME),
        sa.Column("public", sa.Boolean(), nullable=False),
        sa.Column("disable_ramdisk", sa.Boolean(), nullable=False),
        sa.Column("steps", TEXT, nullable=False),
        sa.Column("traits", TEXT, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="uq_runbooks_name"),
        sa.UniqueConstraint("uuid", name="uq_runbooks_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_runbooks_owner", "runbooks", ["owner"])
    op.create_table(
        "allocations",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("name", NAME),
        sa.Column("node_uuid", UUID),
        sa.Column("state", sa.String(length=16), nullable=False),
        sa.Column("last_error", TEXT),
        sa.Column("owner", NAME),
        sa.Column("resource_class", NAME),
        sa.Column("traits", TEXT, nullable=False),
        sa.Column("candidate_nodes", TEXT, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["node_uuid"], ["nodes.uuid"], name="fk_allocations_node_uuid", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="uq_allocations_name"),
        sa.UniqueConstraint("node_uuid", name="uq_allocations_node_uuid"),
        sa.UniqueConstraint("uuid", name="uq_allocations_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_allocations_owner", "allocations", ["owner"])
    op.create_table(
        "volume_connectors",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("node_uuid", UUID, nullable=False),
        sa.Column("type", sa.String(length=32), nullable=False),
        sa.Column("connector_id", NAME, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], name="fk_volume_connectors_node_uuid", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("type", "connector_id", name="uq_volume_connectors_type_connector_id"),
        sa.UniqueConstraint("uuid", name="uq_volume_connectors_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_volume_connectors_node_uuid", "volume_connectors", ["node_uuid"])
    op.create_table(
        "volume_targets",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("node_uuid", UUID, nullable=False),
        sa.Column("volume_type", sa.String(length=64), nullable=False),
        sa.Column("volume_id", NAME, nullable=False),
        sa.Column("boot_index", sa.Integer(), nullable=False),
        sa.Column("properties", TEXT, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["node_uuid"], ["nodes.uuid"], name="fk_volume_targets_node_uuid", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("node_uuid", "boot_index", name="uq_volume_targets_node_uuid_boot_index"),
        sa.UniqueConstraint("uuid", name="uq_volume_targets_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_volume_targets_node_uuid", "volume_targets", ["node_uuid"])
