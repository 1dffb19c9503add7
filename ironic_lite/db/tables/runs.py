import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import NAME, TIME, owned_by_node, resource_table, secret_json

runs = resource_table(
    "node_runs",
    owned_by_node(),
    Column("flow", sa.String(32), nullable=False),
    # Who asked.
    Column("request_id", sa.String(64)),
    Column("user", NAME),
    Column("project", NAME),
    Column("finished_at", TIME),
    # The version of the form in which `state` is written.
    Column("format", sa.Integer(), nullable=False),
    secret_json("state"),
)
