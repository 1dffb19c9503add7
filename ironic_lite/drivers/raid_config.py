"""The RAID configuration that a user asks for, whichever interface builds it."""

from typing import Any

from ironic_lite import errors, schemas


def _about(description: str, **schema: Any) -> dict[str, Any]:
    return schema | {"description": description}


_LEVELS = ["JBOD", "0", "1", "2", "5", "6", "1+0", "5+0", "6+0"]
_REQUIRED = {
    "raid_level": _about(f"the RAID level, as text: one of {', '.join(_LEVELS)}", enum=_LEVELS),
    "size_gb": _about(
        'the size in GiB as a whole number, or "MAX" for all the room there is',
        anyOf=[{"type": "integer", "minimum": 0}, {"const": "MAX"}],
    ),
}
_OPTIONAL = {
    "volume_name": _about("a name for the volume", type="string", maxLength=255),
    "is_root_volume": _about("true for the one volume that is meant for the image, or false", type="boolean"),
    "share_physical_disks": _about("true if other such volumes may use the same disks, or false", type="boolean"),
    "disk_type": _about("the kind of disk to use: hdd or ssd", enum=["hdd", "ssd"]),
    "interface_type": _about("the bus of the disks to use: sata, scsi or sas", enum=["sata", "scsi", "sas"]),
    "number_of_physical_disks": _about("the number of disks to use, from 1", type="integer", minimum=1),
    "controller": _about("the name of the controller to use", type="string"),
    "physical_disks": _about(
        "a list of the controller's disks by name, or of two or more device hints",
        type="array",
        anyOf=[{"items": {"type": "string"}}, {"items": {"type": "object"}, "minItems": 2}],
    ),
}
_LOGICAL_DISK = schemas.record(_REQUIRED, **_OPTIONAL) | {"dependentRequired": {"physical_disks": ["controller"]}}
SCHEMA = schemas.Schema(
    schemas.record({"logical_disks": {"type": "array", "minItems": 1, "maxItems": 256, "items": _LOGICAL_DISK}})
)


def properties() -> dict[str, str]:
    """The keys of a logical disk, each with what it means."""
    return {
        name: f"{schema['description'][0].upper()}{schema['description'][1:]}. {need}."
        for need, group in (("Required", _REQUIRED), ("Optional", _OPTIONAL))
        for name, schema in group.items()
    }


def check(config: Any) -> None:
    SCHEMA.check(config, "RAID configuration")
    if sum(disk.get("is_root_volume", False) for disk in config["logical_disks"]) > 1:
        raise errors.Invalid("Invalid RAID configuration: only one logical disk can be the root volume.")
