import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import COUNTER, NAME, TIME, UUID, json, table

outbox = table(
    "outbox",
    Column("id", COUNTER, primary_key=True),
    Column("created_at", TIME, nullable=False),
    Column("message_id", UUID, nullable=False),
    Column("event_type", NAME, nullable=False),
    Column("priority", sa.String(8), nullable=False),
    Column("publisher_id", sa.String(300), nullable=False),
    Column("request_id", sa.String(64)),
    # The node that the event is about, and who could see that node at the time.
    Column("node_uuid", UUID),
    Column("owner", NAME),
    Column("lessee", NAME),
    json("payload"),
    # Given after the commit, because ids do not commit in order. Unused on SQLite, where they do.
    Column("sequence", COUNTER, unique=True, index=True),
    Column("for_bus", sa.Boolean()),
    sqlite_autoincrement=True,
)

consumers = table(
    "outbox_consumers",
    Column("name", sa.String(64), primary_key=True),
    # The consumer's cursor: it is owed no event up to this sequence number.
    Column("delivered", COUNTER, nullable=False),
    # Events are kept for the consumer until this time. NULL means always.
    Column("active_until", TIME),
    # How many events were removed before it had taken them.
    Column("dropped", COUNTER, nullable=False, server_default="0"),
)

# The size of the outbox, in segments of consecutive events, so that each payload is measured only once.
segments = table(
    "outbox_segments",
    Column("first_sequence", COUNTER, primary_key=True, autoincrement=False),
    Column("last_sequence", COUNTER, nullable=False),
    Column("payload_bytes", COUNTER, nullable=False),
)

# One row, with a copy of the bus's cursor. Only API processes of the previous release read it, for a metric.
relay = table(
    "outbox_relay",
    Column("id", sa.Integer(), primary_key=True, autoincrement=False),
    Column("holder", NAME),
    Column("delivered", COUNTER, nullable=False),
)
