import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import COUNTER, NAME, TEXT, TIME, json, resource_table, secret_json

aggregates = resource_table(
    "aggregates",
    Column("name", NAME, nullable=False, unique=True),
    Column("availability_zone", NAME),
    json("hosts", list),
)

# A request is removed when it ends, and with it the logins in its URLs.
precache_requests = resource_table(
    "precache_requests",
    Column("request_id", sa.String(64), nullable=False, unique=True),
    # The id, UUID and name, since the aggregate may be deleted meanwhile.
    json("aggregate"),
    secret_json("images", list),
    json("hosts", list),
    json("hosts_done", list),
    # The conductor that runs it, and how often it has been taken up.
    Column("runner", NAME),
    Column("fence", sa.Integer(), nullable=False),
)

# What came of one request for one host and image.
precached_images = resource_table(
    "precached_images",
    Column("request_id", sa.String(64), nullable=False, index=True),
    Column("host", NAME, nullable=False, index=True),
    # Of the whole location; `image` lacks its login and query.
    Column("fingerprint", sa.String(64), nullable=False),
    Column("image", TEXT, nullable=False),
    Column("status", sa.String(16), nullable=False),
    Column("bytes_done", COUNTER, nullable=False),
    Column("bytes_total", COUNTER),
    Column("digest", sa.String(64)),
    Column("expires_at", TIME),
    Column("error", TEXT),
)
