"""Leases for background jobs, a cursor for each consumer of the outbox, and the outbox's size."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TIME

revision = "0007"
down_revision = "0006"

_POWER_EVENTS = ("baremetal.node.power_set.end", "baremetal.node.power_state_corrected.success")


def upgrade() -> None:
    op.create_table(
        "job_leases",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("holder", NAME),
        sa.Column("fence", COUNTER, nullable=False),
        **TABLE_OPTIONS,
    )
    op.create_table(
        "outbox_segments",
        sa.Column("first_sequence", COUNTER, primary_key=True, autoincrement=False),
        sa.Column("last_sequence", COUNTER, nullable=False),
        sa.Column("payload_bytes", COUNTER, nullable=False),
        **TABLE_OPTIONS,
    )
    consumers = op.create_table(
        "outbox_consumers",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("delivered", COUNTER, nullable=False),
        sa.Column("active_until", TIME),
        **TABLE_OPTIONS,
    )
    connection = op.get_bind()
    delivered = connection.scalar(sa.text("SELECT delivered FROM outbox_relay"))
    connection.execute(consumers.insert().values(name="bus", delivered=delivered))

    # Without a mark, Nova has heard of nothing. If it is configured, it then starts at the oldest event.
    marks = sa.table("node_attachments", sa.column("node_uuid"), sa.column("kind"), sa.column("content"))
    if connection.scalar(sa.select(marks.c.node_uuid).where(marks.c.kind == "nova").limit(1)):
        tomorrow = datetime.now(UTC).replace(tzinfo=None) + timedelta(days=1)
        cursor = _nova_cursor(connection, marks)
        connection.execute(consumers.insert().values(name="nova", delivered=cursor, active_until=tomorrow))
        connection.execute(marks.delete().where(marks.c.kind == "nova"))


def _nova_cursor(connection: sa.Connection, marks: sa.TableClause) -> int:
    """Each node had the number of its last reported event. The cursor goes just before the first unreported one."""
    outbox = sa.table("outbox", *map(sa.column, ("id", "sequence", "event_type", "node_uuid")))
    nodes = sa.table("nodes", sa.column("uuid"), sa.column("instance_uuid"))
    sequence = outbox.c.id if connection.dialect.name == "sqlite" else outbox.c.sequence
    reported = sa.func.coalesce(sa.cast(marks.c.content, sa.BigInteger), 0)
    first_unreported = connection.scalar(
        sa.select(sa.func.min(sequence))
        .join_from(outbox, nodes, nodes.c.uuid == outbox.c.node_uuid)
        .outerjoin(marks, (marks.c.node_uuid == nodes.c.uuid) & (marks.c.kind == "nova"))
        .where(outbox.c.event_type.in_(_POWER_EVENTS), nodes.c.instance_uuid.is_not(None), sequence > reported)
    )
    if first_unreported:
        return int(first_unreported) - 1
    return connection.scalar(sa.select(sa.func.max(sequence))) or 0
