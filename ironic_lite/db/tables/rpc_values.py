import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import TIME, UUID, SecretText, table

# The parts of a value's JSON, while the message that names it is on its way.
rpc_values = table(
    "rpc_values",
    Column("uuid", UUID, primary_key=True),
    Column("part", sa.Integer(), primary_key=True, autoincrement=False),
    Column("created_at", TIME, nullable=False),
    Column("content", SecretText(), nullable=False),
)
