"""The database: engine, tables, migrations."""

from ironic_lite.db.engine import DatabaseError, after_commit, reading, unavailable, writing

__all__ = ["DatabaseError", "after_commit", "reading", "unavailable", "writing"]
