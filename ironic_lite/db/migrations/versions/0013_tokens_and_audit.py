"""Tokens, the audit trail, and the key of entity tags."""

import secrets

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME, UUID

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "api_tokens",
        sa.Column("id", COUNTER, primary_key=True),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("name", NAME, nullable=False),
        sa.Column("user", NAME, nullable=False),
        sa.Column("role", sa.String(32), nullable=False),
        sa.Column("project", NAME),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("token_hash", sa.String(64), nullable=False),
        sa.UniqueConstraint("uuid", name="uq_api_tokens_uuid"),
        sa.UniqueConstraint("token_hash", name="uq_api_tokens_token_hash"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_api_tokens_user", "api_tokens", ["user"])
    op.create_table(
        "audit_records",
        sa.Column("id", COUNTER, primary_key=True),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("time", TIME, nullable=False),
        sa.Column("request_id", sa.String(64)),
        sa.Column("user", NAME),
        sa.Column("user_name", NAME),
        sa.Column("project", NAME),
        sa.Column("token_uuid", UUID),
        sa.Column("address", NAME),
        sa.Column("method", sa.String(16), nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("node_uuid", UUID),
        sa.Column("node_name", NAME),
        sa.Column("body", TEXT, nullable=False),
        sa.Column("changes", TEXT, nullable=False),
        sa.UniqueConstraint("uuid", name="uq_audit_records_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    for column in ("time", "node_uuid"):
        op.create_index(f"ix_audit_records_{column}", "audit_records", [column])
    etag_key = op.create_table(
        "etag_key",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("value", sa.String(64), nullable=False),
        **TABLE_OPTIONS,
    )
    op.bulk_insert(etag_key, [{"id": 1, "value": secrets.token_hex(32)}])
