"""Column types that behave alike on SQLite, MariaDB and PostgreSQL."""

from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)

UUID = sa.String(36)
NAME = sa.String(255).with_variant(sa.String(255, collation="C"), "postgresql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb")
TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
COUNTER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Without these MariaDB compares names blind to case and to trailing spaces.
TABLE_OPTIONS: dict[str, Any] = {
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_nopad_bin",
}


class Json(sa.TypeDecorator[Any]):
    """JSON as text, so that lists can pass it on without parsing it."""

    impl = sa.Text
    cache_ok = True
    should_evaluate_none = False

    def load_dialect_impl(self, dialect: sa.Dialect) -> Any:
        return mysql.LONGTEXT() if dialect.name in ("mysql", "mariadb") else sa.Text()

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return orjson.dumps(value).decode()

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else orjson.loads(value)


def json(name: str, empty: type = dict) -> sa.Column[Any]:
    return sa.Column(name, Json(), nullable=False, info={"empty": empty})


def flag(name: str, default: bool = False) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, info={"empty": lambda: default})


def owned_by_node() -> sa.Column[str]:
    """The row goes when its node does."""
    return sa.Column("node_uuid", UUID, sa.ForeignKey("nodes.uuid", ondelete="CASCADE"), nullable=False, index=True)


def table(name: str, *parts: Any, **options: Any) -> sa.Table:
    return sa.Table(name, metadata, *parts, **TABLE_OPTIONS, **options)


def resource_table(name: str, *parts: Any) -> sa.Table:
    """A table with the columns that every API resource has."""
    return table(
        name,
        sa.Column("id", COUNTER, primary_key=True),
        sa.Column("uuid", UUID, nullable=False, unique=True),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        *parts,
        # A reused id would let a conductor's stale work fall on a new row.
        sqlite_autoincrement=True,
    )
