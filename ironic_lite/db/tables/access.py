import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import COUNTER, NAME, TEXT, TIME, UUID, json, resource_table, table

tokens = resource_table(
    "api_tokens",
    Column("name", NAME, nullable=False),
    Column("user", NAME, nullable=False, index=True),
    Column("role", sa.String(32), nullable=False),
    # NULL means system scope.
    Column("project", NAME),
    Column("expires_at", TIME, nullable=False),
    Column("token_hash", sa.String(64), nullable=False, unique=True),
)

audit_records = table(
    "audit_records",
    Column("id", COUNTER, primary_key=True),
    Column("uuid", UUID, nullable=False, unique=True),
    Column("time", TIME, nullable=False, index=True),
    Column("request_id", sa.String(64)),
    Column("user", NAME),
    Column("user_name", NAME),
    Column("project", NAME),
    Column("token_uuid", UUID),
    Column("address", NAME),
    Column("method", sa.String(16), nullable=False),
    Column("path", TEXT, nullable=False),
    Column("status", sa.Integer(), nullable=False),
    # It is no foreign key, because a record outlives its node.
    Column("node_uuid", UUID, index=True),
    Column("node_name", NAME),
    json("body"),
    json("changes", list),
    sqlite_autoincrement=True,
)

# One row, with the random key that all processes use for entity tags.
etag_key = table(
    "etag_key",
    Column("id", sa.Integer(), primary_key=True, autoincrement=False),
    Column("value", sa.String(64), nullable=False),
)
