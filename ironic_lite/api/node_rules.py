"""The values that a node may be given; the guard says when. These run inside the transaction, on the current row."""

import re

from ironic_lite import errors, guard, images
from ironic_lite.api.request import Request
from ironic_lite.objects import Node, instances
from ironic_lite.objects.nodes import parse_capabilities

_HOST_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*", re.IGNORECASE)


def check_values(request: Request, node: Node, changed: set[str]) -> None:
    if "name" in changed and node.name and request.version < 10 and not _HOST_NAME.fullmatch(node.name):
        raise errors.Invalid("Before API version 1.10 a node's name must be a host name.")
    if "name" in changed and node.name == "validate":
        raise errors.Invalid('A node cannot be named "validate": /v1/nodes/validate is a route.')
    if "properties" in changed:
        parse_capabilities(node.properties.get("capabilities"), "properties")
    if "maintenance" in changed and not node.maintenance:
        node.update({"maintenance_reason": None, "fault": None})
    for flag in ("protected", "retired"):
        if not getattr(node, flag) and changed & {flag, f"{flag}_reason"}:
            if f"{flag}_reason" in changed and getattr(node, f"{flag}_reason"):
                raise errors.Invalid(f"{flag}_reason can be set only on a node that is {flag}.")
            setattr(node, f"{flag}_reason", None)
    if "instance_info" in changed and "instance_name" not in changed:
        _follow_display_name(node)


def check_tenants_images(project: str | None, node: Node, changed: set[str]) -> None:
    """Glance images are fetched with the lessee's rights, and an owner can name any project as the lessee.

    It can also name one in instance_info/project_id, which becomes the lessee when the node is deployed.
    """
    before = node.stored("instance_info")
    lessee = node.lessee or node.instance_info.get("project_id")
    if lessee in (None, "", project):
        return
    is_new_lessee = "lessee" in changed or (not node.lessee and lessee != before.get("project_id"))
    for key in ("image_source", "kernel", "ramdisk", "boot_iso"):
        href = node.instance_info.get(key)
        is_new = is_new_lessee or href != before.get(key)
        if is_new and isinstance(href, str) and images.Source(href).glance_id:
            raise errors.Forbidden(
                f"Only the lessee of node {node.label} may choose a Glance image for it. Remove instance_info/{key}."
            )


def _follow_display_name(node: Node) -> None:
    before, now = node.stored("instance_info").get("display_name"), node.instance_info.get("display_name")
    if node.instance_name in (None, before):
        node.instance_name = now[:255].replace("\0", "") if isinstance(now, str) else None


def require_admitted(node: Node, request: guard.requests.Request) -> None:
    """Ask the guard about an edit or a deletion. Of a node's family, only its parent's work can stand in their way."""
    has_parent = node.stored("parent_node")
    guard.require(guard.Situation.with_family(node) if has_parent else guard.Situation.alone(node), request)


def follow_allocation(node: Node, changed: set[str]) -> None:
    """For an update. An allocation is its node's instance, and goes when that is removed."""
    if not node.allocation_uuid:
        return
    if "instance_uuid" in changed:
        require_admitted(node, guard.requests.Deallocation())
        instances.deallocate(node)
    elif "owner" in changed and instances.Allocation.get(uuid=node.allocation_uuid).owner:
        raise errors.Conflict(f"The owner of node {node.label} cannot change while a project's allocation holds it.")


def check_deletion(node: Node) -> None:
    require_admitted(node, guard.requests.Deletion())
    if children := Node.find(parent_node=node.uuid, limit=1):
        raise errors.Conflict(f"Node {node.label} is the parent of {children[0].label}. Delete or move that first.")
