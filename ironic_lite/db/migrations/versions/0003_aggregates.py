"""Aggregates and pre-caching."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME, UUID

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "aggregates",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("name", NAME, nullable=False),
        sa.Column("availability_zone", NAME),
        sa.Column("hosts", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="uq_aggregates_name"),
        sa.UniqueConstraint("uuid", name="uq_aggregates_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_table(
        "precache_requests",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("request_id", sa.String(length=64), nullable=False),
        sa.Column("aggregate", TEXT, nullable=False),
        sa.Column("images", TEXT, nullable=False),
        sa.Column("hosts", TEXT, nullable=False),
        sa.Column("hosts_done", TEXT, nullable=False),
        sa.Column("runner", NAME),
        sa.Column("fence", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("request_id", name="uq_precache_requests_request_id"),
        sa.UniqueConstraint("uuid", name="uq_precache_requests_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_table(
        "precached_images",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("request_id", sa.String(length=64), nullable=False),
        sa.Column("host", NAME, nullable=False),
        sa.Column("fingerprint", sa.String(length=64), nullable=False),
        sa.Column("image", TEXT, nullable=False),
        sa.Column("status", sa.String(length=16), nullable=False),
        sa.Column("bytes_done", COUNTER, nullable=False),
        sa.Column("bytes_total", COUNTER),
        sa.Column("digest", sa.String(length=64)),
        sa.Column("expires_at", TIME),
        sa.Column("error", TEXT),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uuid", name="uq_precached_images_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_precached_images_host", "precached_images", ["host"])
    op.create_index("ix_precached_images_request_id", "precached_images", ["request_id"])
