import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import (
    COUNTER,
    NAME,
    TEXT,
    TIME,
    UUID,
    Json,
    flag,
    json,
    owned_by_node,
    resource_table,
    secret_json,
    table,
)
from ironic_lite.kinds import INTERFACE_FIELDS

chassis = resource_table("chassis", Column("description", NAME), json("extra"))

nodes = resource_table(
    "nodes",
    Column("name", NAME, unique=True),
    Column("description", TEXT),
    Column("chassis_uuid", UUID, sa.ForeignKey("chassis.uuid"), index=True),
    Column("parent_node", UUID, index=True),
    Column("driver", NAME, nullable=False, index=True),
    *(Column(field, sa.String(64)) for field in INTERFACE_FIELDS),
    secret_json("driver_info"),
    secret_json("driver_internal_info"),
    json("properties"),
    json("extra"),
    json("network_data"),
    json("traits", list),
    Column("resource_class", NAME, index=True),
    Column("conductor_group", NAME, nullable=False, index=True, info={"empty": str}),
    Column("shard", NAME, index=True),
    Column("owner", NAME, index=True),
    Column("lessee", NAME, index=True),
    Column("instance_uuid", UUID, unique=True),
    Column("instance_name", NAME, index=True),
    secret_json("instance_info"),
    Column("allocation_uuid", UUID),
    Column("power_state", sa.String(20)),
    Column("target_power_state", sa.String(20)),
    Column("provision_state", sa.String(20), nullable=False, index=True),
    Column("target_provision_state", sa.String(20)),
    Column("provision_updated_at", TIME),
    Column("last_error", TEXT),
    secret_json("clean_step"),
    secret_json("deploy_step"),
    secret_json("service_step"),
    json("raid_config"),
    json("target_raid_config"),
    Column("inspection_started_at", TIME),
    Column("inspection_finished_at", TIME),
    flag("maintenance"),
    Column("maintenance_reason", TEXT),
    Column("fault", sa.String(32)),
    Column("health", sa.String(32)),
    flag("protected"),
    Column("protected_reason", TEXT),
    flag("retired"),
    Column("retired_reason", TEXT),
    Column("automated_clean", sa.Boolean()),
    flag("console_enabled"),
    flag("disable_power_off"),
    Column("boot_mode", sa.String(16)),
    Column("secure_boot", sa.Boolean()),
    # The lease: who holds it, and a number that grows each time it changes hands.
    Column("reservation", NAME, index=True),
    Column("fence", COUNTER, nullable=False, info={"empty": int}),
    # What a conductor needs to go on with the node. None of it is shown by the API.
    Column("wake_at", TIME, index=True),
    # The UUIDs of its unfinished runs, with spaces between them.
    Column("active_runs", sa.String(128), nullable=False, server_default="", info={"empty": str}),
    json("ramdisk"),
    secret_json("agent"),
    # The target of a power change whose `start` has been notified, and whose end has not.
    Column("power_change", sa.String(20)),
    # When a conductor of its group, or the database, last came back or went away during the node's work.
    Column("interrupted_at", sa.Double()),
    # A random number that each transaction of a conductor leaves, to learn later whether it was committed.
    Column("last_commit_id", sa.BigInteger()),
    # An API that knows only schema 0006 selects these.
    Column("work", Json(), nullable=False, default={}, info={"unused": True}),
    Column("power_request", Json(), nullable=False, default={}, info={"unused": True}),
)

ports = resource_table(
    "ports",
    owned_by_node(),
    Column("address", sa.String(18), nullable=False, unique=True),
    Column("name", NAME, unique=True),
    Column("description", NAME),
    Column("portgroup_uuid", UUID, index=True),
    flag("pxe_enabled", True),
    flag("is_smartnic"),
    flag("available_for_dynamic_portgroup", True),
    Column("physical_network", sa.String(64)),
    Column("vendor", sa.String(32)),
    Column("category", sa.String(80)),
    json("local_link_connection"),
    json("internal_info"),
    json("extra"),
)

history = resource_table(
    "node_history",
    owned_by_node(),
    Column("severity", sa.String(16), nullable=False),
    Column("event_type", sa.String(64), nullable=False),
    Column("event", TEXT, nullable=False),
    Column("conductor", NAME),
    Column("user", NAME),
    Column("project", NAME),
    Column("state", sa.String(20)),
    Column("target_provision_state", sa.String(20)),
    Column("duration_seconds", sa.Integer()),
)

# Large things that belong to a node and that most reads do not need.
attachments = table(
    "node_attachments",
    Column("node_uuid", UUID, sa.ForeignKey("nodes.uuid", ondelete="CASCADE"), primary_key=True),
    Column("kind", sa.String(32), primary_key=True),
    secret_json("content"),
)
