import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import NAME, TEXT, TIME, UUID, flag, json, resource_table, secret_json


def _number(name: str, default: int = 0) -> Column[int]:
    return Column(name, sa.Integer(), nullable=False, info={"empty": lambda: default})


rollouts = resource_table(
    "rollouts",
    Column("name", NAME, nullable=False, unique=True),
    Column("selector", TEXT, nullable=False),
    secret_json("work"),
    # Who asked. `owner` is the project that may see the rollout.
    json("creator"),
    Column("owner", NAME),
    Column("request_id", sa.String(64)),
    # The limits.
    _number("max_parallel", 1),
    Column("spread_by", TEXT),
    _number("spread_limit", 1),
    _number("canary"),
    _number("max_failures"),
    json("start_window"),
    # How far it has come.
    Column("state", sa.String(16), nullable=False, index=True),
    Column("pause_cause", sa.String(16)),
    Column("paused_reason", TEXT),
    Column("finished_at", TIME),
    # Its nodes by status. They change with the nodes' rows, so that nothing needs to count those.
    *map(_number, ("pending", "running", "succeeded", "failed", "skipped")),
    # The failures that somebody has seen and resumed after. They no longer count against max_failures.
    _number("accepted_failures"),
    # The time that the nodes which succeeded have taken, in all.
    Column("succeeded_seconds", sa.Double(), nullable=False, info={"empty": float}),
)

# A node's turn in a rollout. It outlives the node, as a part of the rollout's record.
rollout_turns = resource_table(
    "rollout_turns",
    Column("rollout_uuid", UUID, sa.ForeignKey("rollouts.uuid", ondelete="CASCADE"), nullable=False),
    Column("node_uuid", UUID, nullable=False),
    Column("node_name", NAME),
    _number("position"),
    # The node's value of the rollout's spread_by field. Empty if it has none.
    Column("spread_value", NAME, nullable=False, info={"empty": str}),
    secret_json("work"),
    Column("status", sa.String(16), nullable=False),
    Column("stage", sa.String(16)),
    Column("action", sa.String(16)),
    Column("reason", TEXT),
    flag("canary"),
    _number("attempt", 1),
    Column("run_uuid", UUID),
    Column("started_at", TIME),
    Column("finished_at", TIME),
    # The turn is left alone until then.
    Column("due_at", TIME),
    # It rises with each change, so that nobody acts twice on what was read once.
    _number("revision"),
    json("progress"),
    sa.Index("ix_rollout_turns_rollout_uuid_status_id", "rollout_uuid", "status", "id"),
    sa.Index("ix_rollout_turns_status", "status"),
)
