"""Nodes, ports, chassis, history, conductors and the outbox."""

import sqlalchemy as sa
from alembic import op

from ironic_lite.db.columns import COUNTER, NAME, TABLE_OPTIONS, TEXT, TIME, UUID

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "chassis",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("description", NAME),
        sa.Column("extra", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uuid", name="uq_chassis_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_table(
        "conductors",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("hostname", NAME, nullable=False),
        sa.Column("conductor_group", NAME, nullable=False),
        sa.Column("drivers", TEXT, nullable=False),
        sa.Column("rpc_version", sa.String(length=16), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.Column("alive_until", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("hostname", name="uq_conductors_hostname"),
        **TABLE_OPTIONS,
    )
    op.create_table(
        "outbox",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("message_id", UUID, nullable=False),
        sa.Column("event_type", NAME, nullable=False),
        sa.Column("priority", sa.String(length=8), nullable=False),
        sa.Column("publisher_id", sa.String(length=300), nullable=False),
        sa.Column("request_id", sa.String(length=64)),
        sa.Column("node_uuid", UUID),
        sa.Column("owner", NAME),
        sa.Column("lessee", NAME),
        sa.Column("payload", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_table(
        "conductor_hardware_interfaces",
        sa.Column("conductor_id", COUNTER, nullable=False),
        sa.Column("hardware_type", NAME, nullable=False),
        sa.Column("interface_type", sa.String(length=16), nullable=False),
        sa.Column("interface_name", NAME, nullable=False),
        sa.Column("default", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["conductor_id"],
            ["conductors.id"],
            name="fk_conductor_hardware_interfaces_conductor_id",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("conductor_id", "hardware_type", "interface_type", "interface_name"),
        **TABLE_OPTIONS,
    )
    op.create_table(
        "nodes",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("name", NAME),
        sa.Column("description", TEXT),
        sa.Column("chassis_uuid", UUID),
        sa.Column("parent_node", UUID),
        sa.Column("driver", NAME, nullable=False),
        sa.Column("bios_interface", sa.String(length=64)),
        sa.Column("boot_interface", sa.String(length=64)),
        sa.Column("console_interface", sa.String(length=64)),
        sa.Column("deploy_interface", sa.String(length=64)),
        sa.Column("firmware_interface", sa.String(length=64)),
        sa.Column("inspect_interface", sa.String(length=64)),
        sa.Column("management_interface", sa.String(length=64)),
        sa.Column("network_interface", sa.String(length=64)),
        sa.Column("power_interface", sa.String(length=64)),
        sa.Column("raid_interface", sa.String(length=64)),
        sa.Column("rescue_interface", sa.String(length=64)),
        sa.Column("storage_interface", sa.String(length=64)),
        sa.Column("vendor_interface", sa.String(length=64)),
        sa.Column("driver_info", TEXT, nullable=False),
        sa.Column("driver_internal_info", TEXT, nullable=False),
        sa.Column("properties", TEXT, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.Column("network_data", TEXT, nullable=False),
        sa.Column("traits", TEXT, nullable=False),
        sa.Column("resource_class", NAME),
        sa.Column("conductor_group", NAME, nullable=False),
        sa.Column("shard", NAME),
        sa.Column("owner", NAME),
        sa.Column("lessee", NAME),
        sa.Column("instance_uuid", UUID),
        sa.Column("instance_name", NAME),
        sa.Column("instance_info", TEXT, nullable=False),
        sa.Column("allocation_uuid", UUID),
        sa.Column("power_state", sa.String(length=20)),
        sa.Column("target_power_state", sa.String(length=20)),
        sa.Column("provision_state", sa.String(length=20), nullable=False),
        sa.Column("target_provision_state", sa.String(length=20)),
        sa.Column("provision_updated_at", TIME),
        sa.Column("last_error", TEXT),
        sa.Column("clean_step", TEXT, nullable=False),
        sa.Column("deploy_step", TEXT, nullable=False),
        sa.Column("service_step", TEXT, nullable=False),
        sa.Column("raid_config", TEXT, nullable=False),
        sa.Column("target_raid_config", TEXT, nullable=False),
        sa.Column("inspection_started_at", TIME),
        sa.Column("inspection_finished_at", TIME),
        sa.Column("maintenance", sa.Boolean(), nullable=False),
        sa.Column("maintenance_reason", TEXT),
        sa.Column("fault", sa.String(length=32)),
        sa.Column("health", sa.String(length=32)),
        sa.Column("protected", sa.Boolean(), nullable=False),
        sa.Column("protected_reason", TEXT),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("retired_reason", TEXT),
        sa.Column("automated_clean", sa.Boolean()),
        sa.Column("console_enabled", sa.Boolean(), nullable=False),
        sa.Column("disable_power_off", sa.Boolean(), nullable=False),
        sa.Column("boot_mode", sa.String(length=16)),
        sa.Column("secure_boot", sa.Boolean()),
        sa.Column("reservation", NAME),
        sa.Column("fence", COUNTER, nullable=False),
        sa.Column("wake_at", TIME),
        sa.Column("work", TEXT, nullable=False),
        sa.Column("power_request", TEXT, nullable=False),
        sa.Column("ramdisk", TEXT, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["chassis_uuid"], ["chassis.uuid"], name="fk_nodes_chassis_uuid"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("instance_uuid", name="uq_nodes_instance_uuid"),
        sa.UniqueConstraint("name", name="uq_nodes_name"),
        sa.UniqueConstraint("uuid", name="uq_nodes_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_nodes_chassis_uuid", "nodes", ["chassis_uuid"])
    op.create_index("ix_nodes_conductor_group", "nodes", ["conductor_group"])
    op.create_index("ix_nodes_driver", "nodes", ["driver"])
    op.create_index("ix_nodes_instance_name", "nodes", ["instance_name"])
    op.create_index("ix_nodes_lessee", "nodes", ["lessee"])
    op.create_index("ix_nodes_owner", "nodes", ["owner"])
    op.create_index("ix_nodes_parent_node", "nodes", ["parent_node"])
    op.create_index("ix_nodes_provision_state", "nodes", ["provision_state"])
    op.create_index("ix_nodes_reservation", "nodes", ["reservation"])
    op.create_index("ix_nodes_resource_class", "nodes", ["resource_class"])
    op.create_index("ix_nodes_shard", "nodes", ["shard"])
    op.create_index("ix_nodes_wake_at", "nodes", ["wake_at"])
    op.create_table(
        "node_attachments",
        sa.Column("node_uuid", UUID, nullable=False),
        sa.Column("kind", sa.String(length=32), nullable=False),
        sa.Column("content", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], name="fk_node_attachments_node_uuid", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("node_uuid", "kind"),
        **TABLE_OPTIONS,
    )
    op.create_table(
        "node_history",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("node_uuid", UUID, nullable=False),
        sa.Column("severity", sa.String(length=16), nullable=False),
        sa.Column("event_type", sa.String(length=64), nullable=False),
        sa.Column("event", TEXT, nullable=False),
        sa.Column("conductor", NAME),
        sa.Column("user", NAME),
        sa.Column("project", NAME),
        sa.Column("state", sa.String(length=20)),
        sa.Column("target_provision_state", sa.String(length=20)),
        sa.Column("duration_seconds", sa.Integer()),
        sa.ForeignKeyConstraint(["node_uuid"], ["nodes.uuid"], name="fk_node_history_node_uuid", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("uuid", name="uq_node_history_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_node_history_node_uuid", "node_history", ["node_uuid"])
    op.create_table(
        "ports",
        sa.Column("id", COUNTER, nullable=False),
        sa.Column("uuid", UUID, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("node_uuid", UUID, nullable=False),
        sa.Column("address", sa.String(length=18), nullable=False),
        sa.Column("name", NAME),
        sa.Column("description", NAME),
        sa.Column("portgroup_uuid", UUID),
        sa.Column("pxe_enabled", sa.Boolean(), nullable=False),
        sa.Column("is_smartnic", sa.Boolean(), nullable=False),
        sa.Column("available_for_dynamic_portgroup", sa.Boolean(), nullable=False),
        sa.Column("physical_network", sa.String(length=64)),
        sa.Column("vendor", sa.String(length=32)),
        sa.Column("category", sa.String(length=80)),
        sa.Column("local_link_connection", TEXT, nullable=False),
        sa.Column("internal_info", TEXT, nullable=False),
        sa.Column("extra", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["node_uuid"], ["nodes.uuid"], name="fk_ports_node_uuid", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("address", name="uq_ports_address"),
        sa.UniqueConstraint("name", name="uq_ports_name"),
        sa.UniqueConstraint("uuid", name="uq_ports_uuid"),
        sqlite_autoincrement=True,
        **TABLE_OPTIONS,
    )
    op.create_index("ix_ports_node_uuid", "ports", ["node_uuid"])
    op.create_index("ix_ports_portgroup_uuid", "ports", ["portgroup_uuid"])
