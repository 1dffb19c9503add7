"""Root device hints: which disk gets the image."""

from typing import Any

from oslo_utils import strutils

from ironic_lite import errors
from ironic_lite.objects import Node

GIB = 2**30
_TEXT_HINTS = (
    *("name", "by_path", "hctl", "model", "vendor", "serial", "tran"),
    *("wwn", "wwn_with_extension", "wwn_vendor_extension"),
)
_SMALLEST_GIB = 4


def hints_of(node: Node) -> dict[str, Any]:
    """The instance's hints, else the node's, checked."""
    hints = node.instance_info.get("root_device") or node.properties.get("root_device") or {}
    check(hints, f"The root_device of node {node.label}")
    return hints


def check(hints: Any, subject: str) -> None:
    if not isinstance(hints, dict):
        raise errors.Invalid(f'{subject} must be an object, such as {{"serial": "S1234"}}.')
    for name, hint in hints.items():
        if name not in (*_TEXT_HINTS, "size", "rotational"):
            raise errors.Invalid(
                f'{subject} has the unknown hint "{name}". Known: size, rotational, {", ".join(_TEXT_HINTS)}.'
            )
        if not _well_formed(name, hint):
            raise errors.Invalid(f'{subject} has a value for "{name}" that no disk can match.')


def _well_formed(name: str, hint: Any) -> bool:
    if name == "rotational":
        return strutils.is_valid_boolstr(hint)
    if name == "size":
        sizes = [word for word in str(hint).split() if word not in ("=", "==", "!=", ">=", "<=", ">", "<", "<or>")]
        return bool(sizes) and all(size.isdecimal() and int(size) > 0 for size in sizes)
    return type(hint) in (str, int) and bool(str(hint).strip())


def choose(disks: list[dict[str, Any]], hints: dict[str, Any]) -> dict[str, Any] | None:
    """As the agent does: the first disk that fits every hint, or without hints the smallest that is big enough."""
    if hints:
        return next((disk for disk in disks if all(_fits(disk, *hint) for hint in hints.items())), None)
    return min(
        (disk for disk in disks if disk["size"] >= _SMALLEST_GIB * GIB),
        key=lambda disk: disk["size"],
        default=None,
    )


def _fits(disk: dict[str, Any], name: str, hint: Any) -> bool:
    from oslo_utils import specs_matcher

    found = disk.get(name)
    if found is None:
        return False
    if name == "rotational":
        return bool(found) == strutils.bool_from_string(hint)
    if name == "size":
        found //= GIB
    # The matcher splits at spaces, which models and vendors contain.
    operators = specs_matcher.op_methods
    words = str(hint).lower().split()
    spec = "".join(f" {word} " if word in operators else f"{word}\0" for word in words).replace("\0 ", " ")
    spec = spec.rstrip("\0").replace("\0", "%20").strip()
    # A disk may have several serial numbers or WWNs.
    values = found if isinstance(found, list) else [found]
    return any(specs_matcher.match("%20".join(str(value).lower().split()), spec) for value in values)
