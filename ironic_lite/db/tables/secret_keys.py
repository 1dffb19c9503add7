import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import TIME, flag, table

# A row for each key that stored values may be encrypted with. The keys themselves are never in the database.
secret_keys = table(
    "secret_keys",
    Column("key_id", sa.String(16), primary_key=True),
    Column("created_at", TIME, nullable=False),
    # Each process keeps this true for the key that it encrypts with. A rotation clears it, to see who still does.
    flag("in_use"),
)
