import sqlalchemy as sa
from sqlalchemy import Column

from ironic_lite.db.columns import COUNTER, NAME, table

# A row for each background job that only one conductor of the cluster runs.
job_leases = table(
    "job_leases",
    Column("name", sa.String(64), primary_key=True),
    # The lease holds for as long as this conductor is alive.
    Column("holder", NAME),
    # Grows each time that the lease is taken.
    Column("fence", COUNTER, nullable=False),
)
