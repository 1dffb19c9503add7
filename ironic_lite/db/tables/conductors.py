import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import COUNTER, NAME, TIME, flag, json, table

conductors = table(
    "conductors",
    Column("id", COUNTER, primary_key=True),
    Column("hostname", NAME, nullable=False, unique=True),
    Column("conductor_group", NAME, nullable=False),
    json("drivers", list),
    Column("rpc_version", sa.String(16), nullable=False),
    Column("created_at", TIME, nullable=False),
    Column("updated_at", TIME, nullable=False),
    # Until then the conductor is alive, and its leases hold.
    Column("alive_until", TIME, nullable=False),
    # The newest form of runs that it can read. A conductor that knows no runs leaves it 0, and cannot be alive.
    Column("run_format", sa.Integer(), nullable=False, server_default="0"),
    sa.CheckConstraint("run_format > 0 OR alive_until <= updated_at", name="this_conductor_is_too_old_upgrade_it"),
)

hardware_interfaces = table(
    "conductor_hardware_interfaces",
    Column("conductor_id", COUNTER, sa.ForeignKey("conductors.id", ondelete="CASCADE"), primary_key=True),
    Column("hardware_type", NAME, primary_key=True),
    Column("interface_type", sa.String(16), primary_key=True),
    Column("interface_name", NAME, primary_key=True),
    flag("default"),
)
