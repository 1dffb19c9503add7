"""A row as a versioned object that writes only what its holder changed."""

import re
import uuid
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

import orjson
import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry, DBReferenceError
from oslo_versionedobjects import base, fields

from ironic_lite import clock, db, errors
from ironic_lite.db.columns import Json


class JsonField(fields.AutoTypedField[Any]):
    class _Json(fields.FieldType[Any]):
        @staticmethod
        def coerce(obj: Any, attr: str, value: Any) -> Any:
            return value

    AUTO_TYPE = _Json()


def field_for(column: sa.Column[Any]) -> Any:
    if isinstance(column.type, Json):
        return JsonField(nullable=True)
    if isinstance(column.type, sa.DateTime):
        return fields.DateTimeField(nullable=True, tzinfo_aware=False)
    by_type = {bool: fields.BooleanField, int: fields.IntegerField, str: fields.StringField}
    return by_type[column.type.python_type](nullable=True)


class Record(base.VersionedObject):
    """Subclass with `table=`; the fields are its columns. JSON values may be changed in place."""

    OBJ_SERIAL_NAMESPACE = "ironic_object"
    OBJ_PROJECT_NAMESPACE = "ironic"

    table: ClassVar[sa.Table]
    noun: ClassVar[str]
    a_noun: ClassVar[str]
    # Columns that no user sees, and whose changes leave updated_at alone.
    internal: ClassVar[frozenset[str]] = frozenset({"id"})
    _names: ClassVar[tuple[str, ...]]
    _slots: ClassVar[tuple[str, ...]]
    _json: ClassVar[frozenset[str]]
    # What the row held when last seen; JSON is kept encoded, so that changes in place show.
    _stored: dict[str, Any]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def __init_subclass__(cls, table: sa.Table, noun: str) -> None:
        cls.table, cls.noun = table, noun
        cls.a_noun = f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
        cls.fields = {column.name: field_for(column) for column in table.c}
        cls._names = tuple(map(str, cls.fields))
        # Where oslo.versionedobjects keeps values. Rows need none of its coercion, which is slow.
        cls._slots = tuple(f"_obj_{name}" for name in cls._names)
        cls._json = frozenset(column.name for column in table.c if isinstance(column.type, Json))
        base.VersionedObjectRegistry.register(cls)

    def __repr__(self) -> str:
        return f"<{self.noun} {self.uuid}>"

    @classmethod
    def empty_value(cls, name: str) -> Any:
        empty = cls.table.c[name].info.get("empty")
        return empty() if empty else None

    @classmethod
    def new(cls, **values: Any) -> Self:
        record = cls._from_row(tuple(empty() if empty else None for empty in _empties(cls.table)))
        record.update({"uuid": str(uuid.uuid4())} | values)
        return record

    @classmethod
    def _from_row(cls, row: Any) -> Self:
        record = cls()
        record.__dict__.update(zip(cls._slots, row, strict=True))
        record._stored = record._encoded()
        return record

    @classmethod
    def find(cls, *conditions: Any, lock: bool = False, limit: int | None = None, **equal: Any) -> list[Self]:
        query = _select(cls.table, tuple(equal), lock)
        if conditions:
            query = query.where(*conditions)
        if limit:
            query = query.limit(limit)
        with db.reading() as connection:
            return [cls._from_row(row) for row in connection.execute(query, equal).all()]

    @classmethod
    def get(cls, *conditions: Any, lock: bool = False, **equal: Any) -> Self:
        """With `lock`, inside `db.writing()`, nobody else changes the row until the commit."""
        found = cls.find(*conditions, lock=lock, **equal)
        if not found:
            raise errors.NotFound(f"There is no {cls.noun} {', '.join(map(str, equal.values()))}.")
        return found[0]

    def values(self) -> dict[str, Any]:
        return dict(zip(self._names, map(self.__dict__.__getitem__, self._slots), strict=True))

    def update(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    def _encoded(self) -> dict[str, Any]:
        values = self.values()
        for name in self._json:
            values[name] = orjson.dumps(values[name])
        return values

    def changes(self) -> dict[str, Any]:
        stored = self._stored
        return {name: getattr(self, name) for name, value in self._encoded().items() if value != stored[name]}

    def stored(self, name: str) -> Any:
        """The value before any change that is not yet saved."""
        return orjson.loads(self._stored[name]) if name in self._json else self._stored[name]

    def catch_up(self, current: Self) -> None:
        """Take in what others wrote since this was read, and keep unsaved changes, key by key."""
        others = [name for name, value in current._stored.items() if value != self._stored[name]]
        for name in others:
            before, ours, theirs = self.stored(name), getattr(self, name), getattr(current, name)
            if isinstance(ours, dict):
                for key in before.keys() | theirs.keys():
                    if ours.get(key, _ABSENT) != before.get(key, _ABSENT):
                        continue
                    if key not in theirs:
                        del ours[key]
                    elif ours.get(key, _ABSENT) != theirs[key]:
                        ours[key] = theirs[key]
            elif ours == before:
                setattr(self, name, theirs)
        self._stored = current._stored

    def create(self) -> None:
        self.created_at = clock.now()
        values = self.values()
        del values["id"]
        self.id = self._write(_insert(self.table), values).inserted_primary_key[0]

    def save(self) -> None:
        changes = self.changes()
        if changes:
            if not changes.keys() <= self.internal:
                self.updated_at = changes["updated_at"] = clock.now()
            self._write(_update(self.table), changes | {"row_id": self.id})

    def delete(self) -> None:
        self._write(self.table.delete().where(self.table.c.id == self.id), {})

    def _write(self, statement: Any, values: dict[str, Any]) -> Any:
        try:
            with db.writing() as connection:
                result: Any = connection.execute(statement, values)
        except DBDuplicateEntry as error:
            clash = " and ".join(f"{name} {getattr(self, name)}" for name in self._clashing(error)) or "these values"
            raise errors.Conflict(f"{self.a_noun.capitalize()} with {clash} already exists.") from None
        except DBReferenceError:
            raise errors.Conflict(
                f"The {self.noun} {self.uuid} is still in use, or refers to something that was just deleted."
            ) from None
        self._stored = self._encoded()
        if statement.is_insert:
            self._stored["id"] = result.inserted_primary_key[0]
        return result

    def _clashing(self, error: DBDuplicateEntry) -> list[str]:
        # SQLite reports the columns; the others report the constraint, which oslo.db cannot take apart.
        words = re.findall(r"\w+", str(error.inner_exception))
        for constraint in self.table.constraints:
            if isinstance(constraint, sa.UniqueConstraint) and constraint.name in words:
                return constraint.columns.keys()
        return [name for name in self._names if name in error.columns]


_ABSENT = object()


# Building a statement costs more than running it, so the common ones are built once.
@cache
def _select(table: sa.Table, names: tuple[str, ...], lock: bool) -> sa.Select[Any]:
    query = table.select().where(*(table.c[name] == sa.bindparam(name) for name in names)).order_by(table.c.id)
    return query.with_for_update() if lock else query


@cache
def _insert(table: sa.Table) -> sa.Insert:
    return table.insert()


@cache
def _update(table: sa.Table) -> sa.Update:
    return table.update().where(table.c.id == sa.bindparam("row_id"))


@cache
def _empties(table: sa.Table) -> tuple[Any, ...]:
    return tuple(column.info.get("empty") for column in table.c)
