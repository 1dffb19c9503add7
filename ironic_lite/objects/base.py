"""A row as a versioned object that writes only what its holder changed."""

import inspect
import re
import uuid
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cache, partial
from operator import attrgetter, itemgetter
from typing import Any, ClassVar, Self

import msgspec
import orjson
import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry, DBReferenceError
from oslo_versionedobjects import base, fields

from ironic_lite import clock, db, errors
from ironic_lite.db.columns import Json, SecretText
from ironic_lite.db.watching import Action

_ABSENT = object()


class JsonField(fields.AutoTypedField[Any]):
    class _Json(fields.FieldType[Any]):
        @staticmethod
        def coerce(obj: Any, attr: str, value: Any) -> Any:
            return value

    AUTO_TYPE = _Json()


def field_for(column: sa.Column[Any]) -> Any:
    if isinstance(column.type, Json):
        return JsonField(nullable=True)
    if isinstance(column.type, SecretText):
        return fields.SensitiveStringField(nullable=True)
    if isinstance(column.type, sa.DateTime):
        return fields.DateTimeField(nullable=True, tzinfo_aware=False)
    by_type = {bool: fields.BooleanField, int: fields.IntegerField, float: fields.FloatField, str: fields.StringField}
    return by_type[column.type.python_type](nullable=True)


class Record(base.VersionedObject):
    """Subclass with `table=`, and declare each column as an annotated attribute.

    JSON values may be changed in place. A JSON column that is declared as a msgspec.Struct is loaded as one.
    A change of the declarations needs a new VERSION, and a test compares their fingerprints.
    """

    OBJ_SERIAL_NAMESPACE = "ironic_object"
    OBJ_PROJECT_NAMESPACE = "ironic"

    # It is None until the record has been created: see `is_new`.
    id: int
    uuid: str
    created_at: datetime
    updated_at: datetime | None

    table: ClassVar[sa.Table]
    noun: ClassVar[str]
    a_noun: ClassVar[str]
    # The declared type of each field, in the order of the table's columns.
    field_types: ClassVar[dict[str, Any]]
    # Columns that no user sees, and whose changes leave updated_at alone.
    internal: ClassVar[frozenset[str]] = frozenset({"id"})
    # Whether a create, an update and a delete are written to the outbox.
    has_notifications: ClassVar[bool] = True
    _names: ClassVar[tuple[str, ...]]
    _slots: ClassVar[tuple[str, ...]]
    _slot_values: ClassVar["itemgetter[Any]"]
    _json: ClassVar[frozenset[str]]
    _structs: ClassVar[dict[str, Any]]
    # For each JSON column: its name, its slot, and what parses it.
    _decoders: ClassVar[list[tuple[str, str, Callable[[bytes], Any]]]]
    # What the row held when last seen; JSON is kept encoded, so that changes in place show.
    _stored: dict[str, Any]

    def __init_subclass__(cls, table: sa.Table, noun: str) -> None:
        cls.table, cls.noun = table, noun
        cls.a_noun = f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
        declared = inspect.get_annotations(Record) | inspect.get_annotations(cls)
        columns = _used_columns(table)
        cls.field_types = {str(column.name): declared[column.name] for column in columns}
        cls.fields = {column.name: field_for(column) for column in columns}
        cls._names = tuple(cls.field_types)
        # Where oslo.versionedobjects keeps values. Rows need none of its coercion, which is slow.
        cls._slots = tuple(f"_obj_{name}" for name in cls._names)
        cls._slot_values = itemgetter(*cls._slots)
        cls._json = frozenset(column.name for column in columns if isinstance(column.type, Json))
        cls._structs = {name: kind for name, kind in cls.field_types.items() if isinstance(kind, msgspec.StructMeta)}
        cls._decoders = [
            (
                name,
                f"_obj_{name}",
                msgspec.json.Decoder(cls._structs[name]).decode if name in cls._structs else orjson.loads,
            )
            for name in cls._json
        ]
        base.VersionedObjectRegistry.register(cls)
        for name, slot in zip(cls._names, cls._slots, strict=True):
            # The library's getter would first look whether the value is loaded, and here it always is.
            setattr(cls, name, getattr(cls, name).getter(attrgetter(slot)))

    def __repr__(self) -> str:
        return f"<{self.noun} {self.uuid}>"

    @property
    def is_new(self) -> bool:
        """Whether the record is still to be created."""
        return self.id is None

    @classmethod
    def empty_value(cls, name: str) -> Any:
        empty = cls.table.c[name].info.get("empty")
        return empty() if empty else None

    @classmethod
    def new(cls, **values: Any) -> Self:
        record = cls._from_row(_empty_row(cls.table))
        record.update({"uuid": str(uuid.uuid4())} | values)
        return record

    @classmethod
    def _from_row(cls, row: Any) -> Self:
        """The row has its JSON columns as text."""
        record, stored = cls(), dict(zip(cls._names, row, strict=True))
        slots = record.__dict__
        slots.update(zip(cls._slots, row, strict=True))
        for name, slot, decode in cls._decoders:
            encoded = stored[name] = stored[name].encode()
            slots[slot] = decode(encoded)
        for name in cls._structs:
            # A migration may have written values that a Struct leaves out, and that is no change.
            if stored[name] != b"{}":
                stored[name] = orjson.dumps(slots[f"_obj_{name}"], _struct_as_json)
        record._stored = stored
        return record

    @classmethod
    def find(cls, *conditions: Any, lock: bool = False, limit: int | None = None, **equal: Any) -> list[Self]:
        rows = _select(cls.table, tuple(equal), lock).rows(equal, *conditions, limit=limit or None)
        return [cls._from_row(row) for row in rows]

    @classmethod
    def get(cls, *conditions: Any, lock: bool = False, **equal: Any) -> Self:
        """With `lock`, inside `db.transaction`, nobody else changes the row until the commit."""
        found = cls.find(*conditions, lock=lock, **equal)
        if not found:
            raise errors.NotFound(f"There is no {cls.noun} {', '.join(map(str, equal.values()))}.")
        return found[0]

    def values(self) -> dict[str, Any]:
        return dict(zip(self._names, self._slot_values(self.__dict__), strict=True))

    def update(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    def snapshot(self) -> dict[str, Any]:
        """The present values, with JSON encoded so that later changes in place leave them alone."""
        values = self.values()
        for name in self._json:
            values[name] = orjson.dumps(values[name], _struct_as_json)
        return values

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Undo the changes since `snapshot`. What has not changed stays the same object, as its holders expect."""
        for name, value in self.snapshot().items():
            if value != snapshot[name]:
                slot = f"_obj_{name}"
                self.__dict__[slot] = _restored(self.__dict__[slot], self._decode(name, snapshot[name]))

    def _decode(self, name: str, encoded: Any) -> Any:
        if name in self._structs:
            return msgspec.json.decode(encoded, type=self._structs[name])
        return orjson.loads(encoded) if name in self._json else encoded

    def changes(self) -> dict[str, Any]:
        stored = self._stored
        return {name: getattr(self, name) for name, value in self.snapshot().items() if value != stored[name]}

    def stored(self, name: str) -> Any:
        """The value before any change that is not yet saved."""
        return self._decode(name, self._stored[name])

    def stored_form(self, name: str) -> Any:
        """As `stored`, but only good for comparing: JSON stays encoded."""
        return self._stored[name]

    def stamp(self) -> None:
        """Set updated_at now if the next save is going to, so that an event can show the time before that save."""
        if not self.changes().keys() <= self.internal:
            self.updated_at = clock.now()

    def matches_row(self, row: Mapping[str, Any]) -> bool:
        """Whether these columns, with JSON as text, are as they were when this record last saw them."""
        stored, is_json = self._stored, self._json.__contains__
        return all(stored[name] == (value.encode() if is_json(name) else value) for name, value in row.items())

    def catch_up(self, current: Self) -> None:
        """Take in what others wrote since this was read, and keep unsaved changes, key by key."""
        for name in [name for name, value in current._stored.items() if value != self._stored[name]]:
            before, ours, theirs = self.stored(name), getattr(self, name), getattr(current, name)
            if isinstance(ours, dict):
                _merge_keys(ours, before, theirs)
            elif isinstance(ours, msgspec.Struct):
                _merge_attributes(ours, before, theirs)
            elif ours == before:
                setattr(self, name, theirs)
        self._stored = current._stored

    def create(self) -> None:
        self.created_at = clock.now()
        values = self.snapshot()
        self._write("create", {name: values[name] for name in self._names if name != "id"}, values)

    def save(self) -> None:
        values, stored = self.snapshot(), self._stored
        changes = {name: value for name, value in values.items() if value != stored[name]}
        if changes:
            if not (changes.keys() <= self.internal or "updated_at" in changes):
                self.updated_at = values["updated_at"] = changes["updated_at"] = clock.now()
            self._write("update", changes | {"row_id": self.id}, values)

    def delete(self) -> None:
        self._write("delete", {}, self._stored)

    def _write(self, action: Action, parameters: dict[str, Any], written: dict[str, Any]) -> None:
        for name in self._json & parameters.keys():
            parameters[name] = orjson.Fragment(parameters[name])

        def write() -> None:
            if watcher := db.current_watcher():
                watcher.on_record(self, action)
            stored = written
            if action == "create":
                stored = written | {"id": _insert(self.table).run(parameters)}
            elif action == "update":
                _update(self.table).run(parameters)
            else:
                db.execute(self.table.delete().where(self.table.c.id == self.id))
            # If the transaction is undone, the changes count as unsaved again, so that it can be run again.
            db.after_rollback(partial(self._mark_stored, self._stored))
            self._mark_stored(stored)

        try:
            db.transaction(write)
        except DBDuplicateEntry as error:
            clash = " and ".join(f"{name} {getattr(self, name)}" for name in self._clashing(error)) or "these values"
            raise errors.Conflict(f"{self.a_noun.capitalize()} with {clash} already exists.") from None
        except DBReferenceError:
            raise errors.Conflict(
                f"The {self.noun} {self.uuid} is still in use, or refers to something that was just deleted."
            ) from None

    def _mark_stored(self, stored: dict[str, Any]) -> None:
        self._stored = stored
        self.id = stored["id"]

    def _clashing(self, error: DBDuplicateEntry) -> list[str]:
        # SQLite reports the columns; the others report the constraint, which oslo.db cannot take apart.
        words = re.findall(r"\w+", str(error.inner_exception))
        for constraint in self.table.constraints:
            if isinstance(constraint, sa.UniqueConstraint) and constraint.name in words:
                return constraint.columns.keys()
        return [name for name in self._names if name in error.columns]


def _struct_as_json(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        return msgspec.to_builtins(value)
    raise TypeError(f"{type(value).__name__} cannot be stored as JSON")


def _merge_keys(ours: dict[str, Any], before: dict[str, Any], theirs: dict[str, Any]) -> None:
    for key in before.keys() | theirs.keys():
        if ours.get(key, _ABSENT) != before.get(key, _ABSENT):
            continue
        if key not in theirs:
            del ours[key]
        elif ours.get(key, _ABSENT) != theirs[key]:
            ours[key] = theirs[key]


def _merge_attributes(ours: msgspec.Struct, before: msgspec.Struct, theirs: msgspec.Struct) -> None:
    for name in ours.__struct_fields__:
        if getattr(ours, name) == getattr(before, name) != getattr(theirs, name):
            setattr(ours, name, getattr(theirs, name))


def _restored(value: Any, wanted: Any) -> Any:
    """`wanted`, made by changing `value` in place wherever that is possible."""
    if isinstance(value, dict) and isinstance(wanted, dict):
        items = {key: _restored(value.get(key), item) for key, item in wanted.items()}
        value.clear()
        value.update(items)
        return value
    if value == wanted:
        return value
    if isinstance(value, list) and isinstance(wanted, list) and len(value) == len(wanted):
        value[:] = map(_restored, value, wanted)
        return value
    if isinstance(value, msgspec.Struct) and type(value) is type(wanted) and not value.__struct_config__.frozen:
        for name in value.__struct_fields__:
            setattr(value, name, _restored(getattr(value, name), getattr(wanted, name)))
        return value
    return wanted


# Building a statement costs more than running it, so the common ones are built once.
@cache
def _select(table: sa.Table, names: tuple[str, ...], lock: bool) -> db.PreparedSelect:
    query = sa.select(*_used_columns(table)).where(*(table.c[name] == sa.bindparam(name) for name in names))
    query = query.order_by(table.c.id)
    return db.PreparedSelect(query.with_for_update() if lock else query)


@cache
def _insert(table: sa.Table) -> db.PreparedWrite:
    return db.PreparedWrite(table.insert())


@cache
def _update(table: sa.Table) -> db.PreparedWrite:
    return db.PreparedWrite(table.update().where(table.c.id == sa.bindparam("row_id")))


@cache
def _empty_row(table: sa.Table) -> tuple[Any, ...]:
    def empty(column: sa.Column[Any]) -> Any:
        value = column.info["empty"]() if "empty" in column.info else None
        return orjson.dumps(value).decode() if isinstance(column.type, Json) else value

    return tuple(map(empty, _used_columns(table)))


def _used_columns(table: sa.Table) -> list[sa.Column[Any]]:
    """A column that only the previous release reads is marked as unused, and is no field."""
    return [column for column in table.c if not column.info.get("unused")]
