"""The database: engine, tables, migrations."""

from ironic_lite.db.engine import (
    DatabaseError,
    after_commit,
    after_rollback,
    having_effect,
    in_transaction,
    reading,
    unavailable,
    waiting_out_outages,
    writing,
)
from ironic_lite.db.prepared import PreparedSelect, PreparedWrite
from ironic_lite.db.retry import NeedsPreparation, WriteRefused, execute, prepare_outside, query, transaction
from ironic_lite.db.watching import current_watcher

__all__ = [
    "DatabaseError",
    "NeedsPreparation",
    "PreparedSelect",
    "PreparedWrite",
    "WriteRefused",
    "after_commit",
    "after_rollback",
    "current_watcher",
    "execute",
    "having_effect",
    "in_transaction",
    "prepare_outside",
    "query",
    "reading",
    "transaction",
    "unavailable",
    "waiting_out_outages",
    "writing",
]
