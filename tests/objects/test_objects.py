"""Objects declare their fields. The declarations must agree with the tables, and change only with VERSION."""

import enum
import importlib
import pkgutil
import types
import typing
import zlib

import msgspec
import pytest

from ironic_lite import objects
from ironic_lite.db.columns import Json

# Add a line when fields change, with the new version. Never edit one that a release has had.
FINGERPRINTS = {
    "Aggregate 1.0": "635096d1",
    "Allocation 1.0": "85d1461f",
    "Baseline 1.0": "cb204858",
    "Chassis 1.0": "b0736635",
    "DeployTemplate 1.0": "78256f78",
    "HistoryEntry 1.0": "44c4cd81",
    "InspectionRule 1.0": "2de86916",
    "Node 1.0": "20dd281b",
    "Node 1.1": "10fd8033",
    "Port 1.0": "1b6f0813",
    "Portgroup 1.0": "5a218cae",
    "PrecacheRequest 1.0": "06a0448c",
    "PrecachedImage 1.0": "1240021a",
    "Rollout 1.0": "b325e558",
    "Run 1.0": "7543fed7",
    "Run 1.1": "f5c26ecf",
    "Runbook 1.0": "0f94c1b1",
    "Token 1.0": "89204f95",
    "Turn 1.0": "46ba0087",
    "VolumeConnector 1.0": "7a9e8192",
    "VolumeTarget 1.0": "416a3fb3",
    "Webhook 1.0": "65aceca3",
}


def all_records():
    for module in pkgutil.walk_packages(objects.__path__, f"{objects.__name__}."):
        importlib.import_module(module.name)
    return sorted(objects.Record.__subclasses__(), key=lambda record: record.__name__)


each_record = pytest.mark.parametrize("record", all_records())


def alternatives(kind):
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)


def shape(kind, enclosing=()):
    """A type as it is stored. The names of classes and the order of fields are left out: they may change freely."""
    if kind in enclosing:
        return "itself"
    if isinstance(kind, msgspec.StructMeta):
        config, inner = kind.__struct_config__, (*enclosing, kind)
        fields = [
            (field.encode_name, shape(field.type, inner), field.required) for field in msgspec.structs.fields(kind)
        ]
        return repr((config.tag_field, config.tag, fields if config.array_like else sorted(fields)))
    if isinstance(kind, enum.EnumMeta):
        return repr(sorted(repr(member.value) for member in kind))
    if typing.get_origin(kind) is typing.Literal:
        return repr(sorted(map(repr, typing.get_args(kind))))
    if len(alternatives(kind)) > 1:
        return " | ".join(sorted(shape(part, enclosing) for part in alternatives(kind)))
    if origin := typing.get_origin(kind):
        return f"{origin.__name__}[{', '.join(shape(part, enclosing) for part in typing.get_args(kind))}]"
    return "..." if kind is Ellipsis else kind.__name__


def fingerprint(field_types):
    return f"{zlib.crc32(repr(sorted((name, shape(kind)) for name, kind in field_types.items())).encode()):08x}"


@each_record
def test_fields_change_only_with_the_version(record):
    name, found = f"{record.__name__} {record.VERSION}", fingerprint(record.field_types)
    assert FINGERPRINTS.get(name) == found, f"Give {record.__name__} a new VERSION, and add it with {found}."


def test_a_change_deep_inside_a_struct_changes_the_fingerprint():
    def nested(*fields, **options):
        inner = msgspec.defstruct("Inner", fields, **options)
        return fingerprint({"field": msgspec.defstruct("Outer", [("items", list[inner] | None)])})

    variants = [
        nested(("size", int)),
        nested(("length", int)),
        nested(("size", str)),
        nested(("size", int | None)),
        nested(("size", int, 0)),
        nested(("size", int), tag="disk"),
        nested(("size", enum.Enum("Size", {"SMALL": 1}))),
        nested(("size", enum.Enum("Size", {"SMALL": 1, "LARGE": 2}))),
    ]
    assert len(set(variants)) == len(variants)
    assert nested(("a", int), ("b", str)) == nested(("b", str), ("a", int))


@each_record
def test_every_declared_field_has_a_column(record):
    declared = {name for name, kind in record.__annotations__.items() if typing.get_origin(kind) is not typing.ClassVar}
    assert declared <= record.field_types.keys()


@each_record
def test_declared_types_agree_with_the_columns(record):
    for name, declared in record.field_types.items():
        column = record.table.c[name]
        assert (types.NoneType in alternatives(declared)) == column.nullable, f"{name}: nullable"
        for kind in set(alternatives(declared)) - {types.NoneType}:
            kind = typing.get_origin(kind) or kind
            if isinstance(column.type, Json):
                stored_as = dict if isinstance(kind, msgspec.StructMeta) else kind
                assert stored_as is type(column.info["empty"]()), name
            elif kind is typing.Literal or issubclass(kind, enum.StrEnum):
                assert column.type.python_type is str, name
            else:
                assert kind is column.type.python_type, name
