"""How an image lies on the root disk: whole, or in a partition that the agent makes. And whether it fits."""

import re
from typing import Any

from oslo_utils import strutils

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.db import attachments
from ironic_lite.drivers import root_device
from ironic_lite.drivers.agent import raid
from ironic_lite.drivers.boot import kernels
from ironic_lite.drivers.task import Task
from ironic_lite.images import resolve
from ironic_lite.objects import Node

# In driver_internal_info: the partitions that the last deployment made.
WRITTEN = "partition_layout"
# There too: by the id of the Glance image being deployed, whether it is a partition image.
FROM_GLANCE = "glance_partition_image"
_MIB = 2**20
_SIZES = ("root_mb", "swap_mb", "ephemeral_mb")
_FILE_SYSTEMS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "vfat", "ntfs")


def is_partition_image(node: Node) -> bool:
    info = node.instance_info
    kind = info.get("image_type")
    if kind not in (None, "", "partition", "whole-disk", "whole-disk-image"):
        raise errors.Invalid(f'instance_info/image_type of node {node.label} must be "whole-disk" or "partition".')
    if kind:
        return bool(kind == "partition")
    return bool(_glance_says(node) or (info.get("kernel") and info.get("ramdisk")))


def _glance_id(node: Node) -> str | None:
    return images.Source(str(node.instance_info.get("image_source"))).glance_id


def _glance_says(node: Node) -> bool | None:
    return node.driver_internal_info.get(FROM_GLANCE, {}).get(_glance_id(node))


def learn_type(task: Task) -> None:
    """Once the image is in the cache. A request does not wait for Glance, so it could not check all of this."""
    node = task.node
    if not (image_id := _glance_id(node)):
        return
    node.driver_internal_info[FROM_GLANCE] = {image_id: resolve.is_partition_image(image_id)}
    try:
        validate(task)
    except errors.Error:
        # The remedy may be to change the image's properties.
        del node.driver_internal_info[FROM_GLANCE]
        raise


def _size(node: Node, key: str, lowest: int = 0) -> int:
    given = str(node.instance_info.get(key) or 0).strip()
    if not re.fullmatch("[0-9]{1,9}", given) or int(given) < lowest:
        raise errors.Invalid(
            f"For a partition image, instance_info/{key} of node {node.label} must be a whole number from {lowest}."
        )
    return int(given)


def _preserves(node: Node) -> bool:
    given = node.instance_info.get("preserve_ephemeral") or False
    if not strutils.is_valid_boolstr(given):
        raise errors.Invalid(f"instance_info/preserve_ephemeral of node {node.label} must be true or false.")
    return bool(strutils.bool_from_string(given))


def partitions(node: Node) -> dict[str, Any]:
    """What the agent's image_info needs for a partition image; nothing for a whole-disk one."""
    if not is_partition_image(node):
        return {}
    ephemeral_mb = _size(node, "ephemeral_gb") * 1024
    file_system = node.instance_info.get("ephemeral_format") or "ext4"
    if file_system not in _FILE_SYSTEMS:
        raise errors.Invalid(
            f"instance_info/ephemeral_format of node {node.label} must be one of {', '.join(_FILE_SYSTEMS)}."
        )
    return {
        "image_type": "partition",
        "root_mb": _size(node, "root_gb", 1) * 1024,
        "swap_mb": _size(node, "swap_mb"),
        "ephemeral_mb": ephemeral_mb,
        "ephemeral_format": file_system if ephemeral_mb else None,
        "preserve_ephemeral": bool(ephemeral_mb) and _preserves(node),
        "deploy_boot_mode": "uefi",
        "disk_label": "gpt",
    }


def summary(node: Node) -> dict[str, Any]:
    """All that decides where the partitions lie."""
    wanted = partitions(node)
    has_drive = bool(node.instance_info.get("configdrive"))
    return {key: wanted[key] for key in _SIZES} | {"configdrive": has_drive} if wanted else {}


def needs_grub(task: Task) -> bool:
    """A new EFI partition is empty, and a BIOS cannot see into software RAID: the image's GRUB must install itself."""
    node = task.node
    return is_partition_image(node) or (kernels.boot_mode(node) == "bios" and raid.is_software(raid.volumes(task)))


def validate(task: Task) -> None:
    node = task.node
    wanted = partitions(node)
    if wanted and kernels.boot_mode(node) != "uefi":
        raise errors.Unsupported(
            f"Node {node.label} boots by BIOS, and partition images need UEFI. Use a whole-disk image."
        )
    if wanted and node.capabilities().get("disk_label", "gpt") != "gpt":
        raise errors.Invalid(f"The disk_label capability of node {node.label} must be gpt under UEFI.")
    if needs_grub(task) and not CONF.agent.enable_bios_bootloader_install:
        subject, other = ("A partition image", "a whole-disk image") if wanted else ("Software RAID under BIOS", "UEFI")
        raise errors.Unsupported(
            f"{subject} makes the agent of node {node.label} run the boot loader's installer from the image. "
            f"Use {other}, or set [agent] enable_bios_bootloader_install if every image is trusted."
        )
    if needs_grub(task) and not wanted and not isinstance(node.instance_info.get("image_rootfs_uuid"), str):
        raise errors.Invalid(
            f"Software RAID under BIOS needs instance_info/image_rootfs_uuid on node {node.label}: "
            "the UUID of the root file system in the image."
        )
    type_is_open = not node.instance_info.get("image_type") and _glance_id(node) and _glance_says(node) is None
    if not type_is_open:
        _check_preserved(node, _SIZES)


def _check_preserved(node: Node, keys: tuple[str, ...]) -> None:
    """To preserve, the agent leaves the partition table alone and counts on finding the same one."""
    written, wanted = node.driver_internal_info.get(WRITTEN), summary(node)
    if not written or not written["ephemeral_mb"] or not _preserves(node):
        return
    if any(written[key] != wanted.get(key) for key in keys):
        raise errors.Invalid(f"preserve_ephemeral needs the partitions that node {node.label} has now: {written}.")


def check_fit(task: Task, image: images.Image) -> None:
    """Once the image is in the cache, and the config drive is known."""
    node = task.node
    _check_preserved(node, (*_SIZES, "configdrive"))
    needed, what = image.virtual_size, "The image needs"
    if wanted := partitions(node):
        if image.format == "gpt":
            raise errors.ImageError("The image has a partition table. Set instance_info/image_type to whole-disk.")
        if needed > wanted["root_mb"] * _MIB:
            raise errors.ImageError(
                f"The image needs {-(-needed // _MIB)} MiB, but root_gb gives its partition {wanted['root_mb']} MiB."
            )
        needed, what = sum(wanted[key] for key in _SIZES) * _MIB, "The partitions need"
    room = _root_disk_size(task)
    if room and needed > room:
        raise errors.ImageError(
            f"{what} {-(-needed // _MIB)} MiB, but the root disk has at most {room // _MIB} MiB. "
            "If that is out of date, correct properties/local_gb or inspect the node."
        )


def _root_disk_size(task: Task) -> int:
    """The most that it can be by what is recorded, in bytes; 0 if that is not known."""
    node = task.node
    if volumes := raid.volumes(task):
        size = raid.root_volume(volumes).get("size_gb")
        return size * root_device.GIB if isinstance(size, int) and not node.instance_info.get("root_device") else 0
    if node.properties.get("skip_block_devices"):
        return 0
    disks = (attachments.get(node.uuid, "inventory") or {}).get("inventory", {}).get("disks") or []
    disk = root_device.choose(disks, root_device.hints_of(node))
    seen = int(disk["size"]) if disk else 0
    stated = 0 if node.instance_info.get("root_device") else int(float(node.properties.get("local_gb") or 0))
    # local_gb is rounded down, and then has a gigabyte held back.
    return seen if not stated or seen >= stated * root_device.GIB else (stated + 2) * root_device.GIB
