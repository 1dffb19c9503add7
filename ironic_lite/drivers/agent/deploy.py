"""Deploy interfaces for nodes that run the agent."""

import time
from typing import Any

from oslo_utils import strutils

from ironic_lite import errors, images
from ironic_lite.conf import CONF
from ironic_lite.drivers import downloads, fast_track, root_device
from ironic_lite.drivers.agent import client, configdrive, layout, ramdisk, steps, versions
from ironic_lite.drivers.boot import kernels, secure_boot
from ironic_lite.drivers.interfaces import DeployInterface
from ironic_lite.drivers.steps import Outcome, Waiting, step
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node


def _image_source(node: Node) -> images.Source:
    info = node.instance_info
    strong = info.get("image_os_hash_value")
    return downloads.instance_source(
        node,
        "image_source",
        strong or info.get("image_checksum"),
        algorithm=info.get("image_os_hash_algo") if strong else None,
        disk_format=info.get("image_disk_format"),
    )


class CustomAgentDeploy(DeployInterface):
    """Boots the agent, and then the disk. In between, steps of the agent's own install the instance."""

    properties = fast_track.PROPERTIES
    has_agent = True
    deploys_with_agent = True

    def validate(self, task: Task) -> None:
        node = task.node
        root_device.hints_of(node)
        configdrive.check(node.instance_info.get("configdrive"))
        kernels.boot_mode(node)
        fast_track.is_enabled(node)

    def prepare(self, task: Task) -> Outcome:
        secure_boot.check_bmc(task)
        return None

    @step(deploy=100, needs_ramdisk=True, abortable=True, repeatable=True)
    def deploy(self, task: Task) -> None:
        """Have the agent running."""

    @step(deploy=40, repeatable=True, stops_instance=True, must_finish=False)
    def tear_down_agent(self, task: Task) -> None:
        """Flush the disks and power the server off."""
        ramdisk.flush(task)
        ramdisk.stop(task)

    @step(deploy=30, repeatable=True, must_finish=False)
    def switch_to_tenant_network(self, task: Task) -> None:
        """Move the node to its user's networks."""
        task.driver.network.switch_to(task, "tenant")

    @step(deploy=20, repeatable=True, must_finish=False)
    def boot_instance(self, task: Task) -> Outcome:
        """Power the server on into the image."""
        if not task.progress.get("powered_on"):
            secure_boot.apply(task)
            self.restore_boot(task)
            ramdisk.turn_on(task)
            task.progress["powered_on"] = True
        return secure_boot.confirm(task)


class DirectDeploy(CustomAgentDeploy):
    """The agent downloads an image from the conductor and writes it."""

    def validate(self, task: Task) -> None:
        node = task.node
        source = _image_source(node)
        source.validate(require_checksum=True)
        if not downloads.can_serve() and not source.href.startswith(("http://", "https://")):
            raise errors.Invalid("The agent can get this image only from a conductor: set my_ip, or [deploy] http_url.")
        super().validate(task)
        layout.validate(task)

    def prepare(self, task: Task) -> Outcome:
        image = downloads.fetch(_image_source(task.node), disk=True)
        if isinstance(image, Waiting):
            return image
        layout.learn_type(task)
        layout.check_fit(task, image)
        return super().prepare(task)

    def tear_down(self, task: Task) -> None:
        for key in (layout.WRITTEN, layout.FROM_GLANCE):
            task.node.driver_internal_info.pop(key, None)

    def cache_image(self, source: images.Source) -> images.Download:
        return images.shared_cache().request(source, disk=False)

    @step(deploy=80, needs_ramdisk=True, abortable=True, repeatable=True, destroys_data=True)
    def write_image(self, task: Task) -> Outcome:
        """Write the image and the config drive to the root disk."""
        try:
            return self._write_image(task)
        except (errors.AgentUnreachable, client.AgentChanged):
            raise
        except errors.AgentError as error:
            # The agent downloads from a conductor, so that conductor's absence may be all that went wrong.
            offered_at = task.progress.get("offered_at", 0)
            if task.progress.get("offered_by") == CONF.host and not task.node.was_interrupted_since(offered_at):
                raise
            task.node.note("step", f"deploy.write_image failed while its conductor was away, and runs again. {error}")
        task.progress.clear()
        return self._write_image(task)

    def _write_image(self, task: Task) -> Outcome:
        if "image_info" not in task.progress:
            source = _image_source(task.node)
            image = downloads.fetch(source, disk=True)
            if isinstance(image, Waiting):
                return image
            task.progress["image_info"] = _image_info(task.node, source, image) | layout.partitions(task.node)
            task.progress.update(offered_by=CONF.host, offered_at=time.time())
        arguments = {
            "image_info": task.progress["image_info"],
            "configdrive": configdrive.for_agent(task.node),
        }
        if versions.offers(task, "write_image as a deploy step", otherwise="its older command is used"):
            in_band = {"interface": "deploy", "step": "write_image", "args": arguments}
            result = steps.execute(task, in_band, repeatable=True)
        else:
            result = client.run(task, "standby.prepare_image", arguments)
        if isinstance(result, Waiting):
            return result
        task.node.driver_internal_info.pop(layout.WRITTEN, None)
        if written := layout.summary(task.node):
            task.node.driver_internal_info[layout.WRITTEN] = written
        return None

    @step(deploy=60, needs_ramdisk=True, abortable=True, repeatable=True)
    def prepare_instance_boot(self, task: Task) -> Outcome:
        """Install the image's boot loader where that is needed, and under UEFI add it to the firmware's list."""
        mode = kernels.boot_mode(task.node)
        if mode != "uefi" and not layout.needs_grub(task):
            return None
        if "bootloader" not in task.progress:
            task.progress["bootloader"] = _file_systems(task) | {"target_boot_mode": mode}
        result = client.run(task, "image.install_bootloader", task.progress["bootloader"])
        return result if isinstance(result, Waiting) else None


def _file_systems(task: Task) -> dict[str, Any]:
    """Given no root file system, the agent runs nothing from the image."""
    node = task.node
    if not layout.is_partition_image(node):
        root = node.instance_info.get("image_rootfs_uuid") if layout.needs_grub(task) else None
        return {"root_uuid": root, "efi_system_part_uuid": None}
    made = client.call(task, "standby.get_partition_uuids")
    if not made.get("root uuid"):
        raise errors.StepFailed(
            "The agent knows no root partition: the image has no file system, or the ramdisk has restarted."
        )
    return {"root_uuid": made["root uuid"], "efi_system_part_uuid": made.get("efi system partition uuid")}


def _image_info(node: Node, source: images.Source, image: images.Image) -> dict[str, Any]:
    return {
        "id": image.digest,
        # If this conductor serves no files, the agent goes to the origin, and must find there what was verified here.
        "urls": [downloads.url_of(image, "image") if downloads.can_serve() else source.href],
        "checksum": image.digest,
        "os_hash_algo": "sha256",
        "os_hash_value": image.digest,
        "disk_format": "raw" if image.format == "gpt" else image.format,
        "container_format": "bare",
        "image_type": "whole-disk-image",
        "stream_raw_images": True,
        "node_uuid": node.uuid,
    }


class RamdiskDeploy(DeployInterface):
    """Boots the user's kernel and ramdisk at every power-on, and writes nothing to disk."""

    has_agent = True
    instance_is_ramdisk = True

    def suits(self, node: Node, *, may_ask_origin: bool) -> bool:
        info = node.instance_info
        has_files = info.get("boot_iso") or (info.get("kernel") and info.get("ramdisk"))
        # A partition image also comes with a kernel and a ramdisk.
        is_meant = strutils.bool_from_string(info.get("ironic_ramdisk_deploy")) or not info.get("image_source")
        return bool(has_files and is_meant)

    def validate(self, task: Task) -> None:
        task.driver.require("boot")
        task.driver.boot.validate_ramdisk(task, "instance")

    def prepare(self, task: Task) -> Outcome:
        if fetching := task.driver.boot.fetch_ramdisk(task, "instance"):
            return fetching
        secure_boot.check_bmc(task)
        return None

    def cache_image(self, source: images.Source) -> images.Download:
        return images.shared_cache().request(source, disk=False)

    def restore_boot(self, task: Task) -> None:
        task.driver.boot.prepare_ramdisk(task, "instance")
        if task.flow == "deploy":
            secure_boot.apply(task)

    @step(deploy=100, repeatable=True, stops_instance=True, must_finish=False)
    def deploy(self, task: Task) -> Outcome:
        """Power the server on into the user's ramdisk."""
        if not task.progress.get("powered_on"):
            ramdisk.return_to_instance(task)
            task.progress["powered_on"] = True
        return secure_boot.confirm(task)
