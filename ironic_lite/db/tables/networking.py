import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import NAME, flag, json, owned_by_node, resource_table

portgroups = resource_table(
    "portgroups",
    owned_by_node(),
    Column("address", sa.String(18), unique=True),
    Column("name", NAME, unique=True),
    Column("mode", NAME),
    flag("standalone_ports_supported", True),
    flag("dynamic_portgroup"),
    Column("physical_network", sa.String(64)),
    Column("category", sa.String(80)),
    json("properties"),
    json("internal_info"),
    json("extra"),
)
