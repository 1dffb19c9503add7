"""Column types that behave alike on SQLite, MariaDB and PostgreSQL."""

from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from ironic_lite.db import encryption
from ironic_lite.db.encryption import KEYRING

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


class SecretText(sa.TypeDecorator[str]):
    """Text that is stored encrypted while [DEFAULT] secret_key_file is set. SQL can neither search nor compare it."""

    impl = TEXT
    cache_ok = True

    @property
    def python_type(self) -> type[str]:
        return str

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else KEYRING.encrypt(value)

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Any:
        # A list calls this thousands of times, so it goes without the wrapper that process_result_value has.
        return KEYRING.decrypt


class SecretJson(Json):
    """JSON that is stored as SecretText is. Select it with `as_text` to get it unparsed."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return KEYRING.encrypt(super().process_bind_param(value, dialect))

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return super().process_result_value(KEYRING.decrypt(value), dialect)


def as_text(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    """For a select: a JSON column as its text, decrypted but not parsed, and any other column as it is."""
    if not isinstance(column.type, Json):
        return column
    return sa.type_coerce(column, SecretText if isinstance(column.type, SecretJson) else sa.Text).label(column.name)


def raw(column: sa.Column[Any]) -> sa.ColumnElement[str]:
    """A secret column as the database has it, whether that is encrypted or not."""
    return sa.type_coerce(column, sa.Text)


def is_encrypted(column: sa.Column[Any], prefix: str = encryption.PREFIX) -> sa.ColumnElement[bool]:
    """With the `prefix` of a key: whether it is encrypted with that key."""
    return sa.func.substr(raw(column), 1, len(prefix)) == prefix


def is_in_clear(column: sa.Column[Any]) -> sa.ColumnElement[bool]:
    """Whether a secret column holds something, and that is not encrypted."""
    return ~is_encrypted(column) & raw(column).not_in(encryption.EMPTY_VALUES)


def json(name: str, empty: type = dict) -> sa.Column[Any]:
    return sa.Column(name, Json(), nullable=False, info={"empty": empty})


def secret_json(name: str, empty: type = dict) -> sa.Column[Any]:
    """As `json`, for a value that may hold a secret. In a migration it is TEXT, as `json` is."""
    return sa.Column(name, SecretJson(), nullable=False, info={"empty": empty})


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
