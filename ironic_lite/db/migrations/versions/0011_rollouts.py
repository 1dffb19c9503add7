"""Rollouts, and each node's turn in them."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME, UUID

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "rollouts",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("name", NAME, nullable=False),
        sa.Column("selector", TEXT, nullable=False),
        sa.Column("work", TEXT, nullable=False),
        sa.Column("creator", TEXT, nullable=False),
        sa.Column("owner", NAME),
        sa.Column("request_id", sa.String(length=64)),
        sa.Column("max_parallel", sa.Integer(), nullable=False),
        sa.Column("spread_by", TEXT),
        sa.Column("spread_limit", sa.Integer(), nullable=False),
        sa.Column("canary", sa.Integer(), nullable=False),
        sa.Column("max_failures", sa.Integer(), nullable=False),
        sa.Column("start_window", TEXT, nullable=False),
        sa.Column("state", sa.String(length=16), nullable=False),
        sa.Column("pause_cause", sa.String(length=16)),
        sa.Column("paused_reason", TEXT),
        sa.Column("finished_at", TIME),
        sa.Column("pending", sa.Integer(), nullable=False),
        sa.Column("running", sa.Integer(), nullable=False),
        sa.Column("succeeded", sa.Integer(), nullable=False),
        sa.Column("failed", sa.Integer(), nullable=False),
        sa.Column("skipped", sa.Integer(), nullable=False),
        sa.Column("accepted_failures", sa.Integer(), nullable=False),
        sa.Column("succeeded_seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", name="uq_rollouts_name"),
        sa.UniqueConstraint("uuid", name="uq_rollouts_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_rollouts_state", "rollouts", ["state"])
    op.create_table(
        "rollout_turns",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("rollout_uuid", UUID, nullable=False),
        sa.Column("node_uuid", UUID, nullable=False),
        sa.Column("node_name", NAME),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("spread_value", NAME, nullable=False),
        sa.Column("work", TEXT, nullable=False),
        sa.Column("status", sa.String(length=16), nullable=False),
        sa.Column("stage", sa.String(length=16)),
        sa.Column("action", sa.String(length=16)),
        sa.Column("reason", TEXT),
        sa.Column("canary", sa.Boolean(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("run_uuid", UUID),
        sa.Column("started_at", TIME),
        sa.Column("finished_at", TIME),
        sa.Column("due_at", TIME),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("progress", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uuid", name="uq_rollout_turns_uuid"),
        sa.ForeignKeyConstraint(
            ["rollout_uuid"], ["rollouts.uuid"], name="fk_rollout_turns_rollout_uuid", ondelete="CASCADE"
        ),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_rollout_turns_rollout_uuid_status_id", "rollout_turns", ["rollout_uuid", "status", "id"])
    op.create_index("ix_rollout_turns_status", "rollout_turns", ["status"])
