"""What may be changed on a node, and when. These run inside the transaction, on the current row."""

import re

from ironic_lite import errors, images, states
from ironic_lite.api.request import Request
from ironic_lite.kinds import INTERFACE_FIELDS
from ironic_lite.objects import Node, instances
from ironic_lite.objects.nodes import parse_capabilities

DRIVER_FIELDS = frozenset({"driver", *INTERFACE_FIELDS})
# Running work reads these as it goes.
_WORK_INPUTS = frozenset({"instance_info", "instance_uuid", "conductor_group", "disable_power_off"})
_DELETABLE = (states.ENROLL, states.MANAGEABLE, states.AVAILABLE, states.ADOPT_FAILED)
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
    """Glance images are fetched with the lessee's rights, and an owner can name any project as the lessee."""
    if node.lessee in (None, "", project):
        return
    for key in ("image_source", "kernel", "ramdisk"):
        href = node.instance_info.get(key)
        is_new = "lessee" in changed or href != node.stored("instance_info").get(key)
        if is_new and isinstance(href, str) and images.Source(href).glance_id:
            raise errors.Forbidden(
                f"Only the lessee of node {node.label} may choose a Glance image for it. Remove instance_info/{key}."
            )


def _follow_display_name(node: Node) -> None:
    before, now = node.stored("instance_info").get("display_name"), node.instance_info.get("display_name")
    if node.instance_name in (None, before):
        node.instance_name = now[:255].replace("\0", "") if isinstance(now, str) else None


def check_timing(node: Node, changed: set[str]) -> None:
    """For an update. Anything not named here may be edited at any moment."""
    state = node.provision_state
    held_by = node.stored("instance_uuid")
    if "instance_uuid" in changed and held_by and node.instance_uuid:
        raise errors.Conflict(f"Node {node.label} already belongs to the instance {held_by}.")
    in_use = state in states.BUSY and state not in states.HELD
    freeing = changed == {"instance_uuid"} and node.maintenance and not node.instance_uuid
    if (changed & DRIVER_FIELDS and state in states.BUSY) or (changed & _WORK_INPUTS and in_use and not freeing):
        name = min(changed & (DRIVER_FIELDS | _WORK_INPUTS))
        raise errors.Conflict(f'The field "{name}" of node {node.label} cannot change in state "{state}".')
    if changed & DRIVER_FIELDS:
        _check_driver_change(node, changed)
    if "protected" in changed and node.protected and state not in (states.ACTIVE, states.RESCUE):
        raise errors.Conflict(f'Only a deployed node can be protected, and {node.label} is "{state}".')
    if "retired" in changed and node.retired and state == states.AVAILABLE:
        raise errors.Conflict(f"Node {node.label} is available. Move it to manageable before retiring it.")
    if "resource_class" in changed and node.stored("resource_class") and node.instance_uuid and state not in _DELETABLE:
        raise errors.Conflict(f"The resource_class of node {node.label} cannot change while it has an instance.")


def require_free_to_deallocate(node: Node) -> None:
    state = node.provision_state
    if not node.maintenance and (state in states.BUSY or state in (states.ACTIVE, states.RESCUE)):
        raise errors.Conflict(
            f'Node {node.label} is "{state}", so it keeps its allocation. Undeploy it, or put it in maintenance.'
        )


def follow_allocation(node: Node, changed: set[str]) -> None:
    """For an update. An allocation is its node's instance, and goes when that is removed."""
    if not node.allocation_uuid:
        return
    if "instance_uuid" in changed:
        require_free_to_deallocate(node)
        instances.deallocate(node)
    elif "owner" in changed and instances.Allocation.get(uuid=node.allocation_uuid).owner:
        raise errors.Conflict(f"The owner of node {node.label} cannot change while a project's allocation holds it.")


def _check_driver_change(node: Node, changed: set[str]) -> None:
    node.require_unlocked()
    if node.console_enabled and changed & {"driver", "console_interface"}:
        raise errors.Conflict(f"Disable the console of node {node.label} before changing what provides it.")
    deployed = node.provision_state in (states.ACTIVE, states.RESCUE)
    if deployed and not node.maintenance and changed.intersection(INTERFACE_FIELDS):
        raise errors.Conflict(f"Node {node.label} is deployed. Put it in maintenance to change its interfaces.")


def check_deletion(node: Node) -> None:
    if node.protected:
        raise errors.Forbidden(f"Node {node.label} is protected. Unset its protected flag first.")
    if not node.maintenance and (node.instance_uuid or node.provision_state not in _DELETABLE):
        holds = (
            f"belongs to the instance {node.instance_uuid}" if node.instance_uuid else f'is "{node.provision_state}"'
        )
        raise errors.Conflict(f"Node {node.label} {holds}. To delete it all the same, put it in maintenance.")
    node.require_unlocked()
    if children := Node.find(parent_node=node.uuid, limit=1):
        raise errors.Conflict(f"Node {node.label} is the parent of {children[0].label}. Delete or move that first.")
