import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import NAME, flag, resource_table, secret_json

inspection_rules = resource_table(
    "inspection_rules",
    Column("description", NAME),
    Column("priority", sa.Integer(), nullable=False, info={"empty": int}),
    Column("phase", sa.String(16), nullable=False, info={"empty": lambda: "main"}),
    flag("sensitive"),
    secret_json("conditions", list),
    secret_json("actions", list),
)
