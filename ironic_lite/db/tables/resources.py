import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import NAME, TEXT, UUID, flag, json, owned_by_node, resource_table, secret_json

volume_connectors = resource_table(
    "volume_connectors",
    owned_by_node(),
    Column("type", sa.String(32), nullable=False),
    Column("connector_id", NAME, nullable=False),
    json("extra"),
    sa.UniqueConstraint("type", "connector_id"),
)

volume_targets = resource_table(
    "volume_targets",
    owned_by_node(),
    Column("volume_type", sa.String(64), nullable=False),
    Column("volume_id", NAME, nullable=False),
    Column("boot_index", sa.Integer(), nullable=False),
    secret_json("properties"),
    json("extra"),
    sa.UniqueConstraint("node_uuid", "boot_index"),
)

allocations = resource_table(
    "allocations",
    Column("name", NAME, unique=True),
    Column("node_uuid", UUID, sa.ForeignKey("nodes.uuid", ondelete="CASCADE"), unique=True),
    Column("state", sa.String(16), nullable=False),
    Column("last_error", TEXT),
    Column("owner", NAME, index=True),
    Column("resource_class", NAME),
    json("traits", list),
    json("candidate_nodes", list),
    json("extra"),
)

deploy_templates = resource_table(
    "deploy_templates",
    Column("name", NAME, nullable=False, unique=True),
    secret_json("steps", list),
    json("extra"),
)

runbooks = resource_table(
    "runbooks",
    Column("name", NAME, nullable=False, unique=True),
    Column("description", NAME),
    Column("owner", NAME, index=True),
    flag("public"),
    flag("disable_ramdisk"),
    secret_json("steps", list),
    json("traits", list),
    json("extra"),
)
