import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import TEXT, TIME, SecretText, json, resource_table

# A webhook's cursor is in outbox_consumers.
webhooks = resource_table(
    "webhooks",
    # Many receivers have a token in their URL.
    Column("url", SecretText(), nullable=False),
    Column("secret", SecretText(), nullable=False),
    json("events", list),
    Column("where", TEXT),
    Column("last_success_at", TIME),
    Column("last_error", TEXT),
    Column("last_error_at", TIME),
    # Attempts that have failed since the last success.
    Column("failures", sa.Integer(), nullable=False, info={"empty": int}),
)
