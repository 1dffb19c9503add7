from sqlalchemy import Column

from ironic_lite.db.columns import NAME, TEXT, json, resource_table, secret_json

baselines = resource_table(
    "baselines",
    Column("name", NAME, nullable=False, unique=True),
    Column("description", NAME),
    Column("owner", NAME),
    Column("where", TEXT, nullable=False),
    # The URL of an image may hold a login.
    secret_json("firmware", list),
    json("bios"),
    json("extra"),
)
