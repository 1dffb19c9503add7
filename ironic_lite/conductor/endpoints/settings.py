"""A node's firmware settings, RAID target, indicators and virtual media."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ironic_lite import errors, images, states
from ironic_lite.conductor.endpoints.base import Part, rpc
from ironic_lite.conductor.task import Task
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.drivers import downloads, raid_config
from ironic_lite.drivers.interfaces import ManagementInterface
from ironic_lite.drivers.loader import BareDriver
from ironic_lite.drivers.noop import Absent

LOG = logging.getLogger(__name__)


class Settings(Part):
    @rpc
    def set_boot_mode(self, node_uuid: str, mode: str) -> None:
        with self._at_rest(node_uuid) as task:
            task.driver.management.set_boot_mode(task, mode)
            task.node.boot_mode = mode

    @rpc
    def set_secure_boot(self, node_uuid: str, state: bool) -> None:
        with self._at_rest(node_uuid) as task:
            task.driver.management.set_secure_boot_state(task, state)
            task.node.secure_boot = state

    @rpc
    def set_target_raid_config(self, node_uuid: str, config: dict[str, Any]) -> None:
        with self.leases.exclusive(node_uuid) as task:
            if config:
                _require_raid(task.driver, f"Node {task.node.label}")
                raid_config.check(config)
            task.node.target_raid_config = config

    @rpc
    def get_raid_properties(self, driver: str) -> dict[str, str]:
        _require_raid(self.drivers.compose(driver), f'By default, the driver "{driver}"')
        return raid_config.properties()

    @rpc
    def detach_virtual_media(self, node_uuid: str, device_types: list[str] | None) -> None:
        with self._at_rest(node_uuid) as task:
            task.driver.management.detach_virtual_media(task, device_types)

    @rpc
    def attach_virtual_media(self, node_uuid: str, device_type: str, image_url: str, cached: bool) -> None:
        """An image that passes through the cache is attached after the reply; a failure goes to last_error."""
        if not (cached and provisioning_url()):
            with self._at_rest(node_uuid) as task:
                task.driver.management.attach_virtual_media(task, device_type, image_url)
            return

        def later(task: Task) -> None:
            try:
                download = images.shared_cache().request(source, disk=False)
                while not (image := download.wait(1)):
                    if self.scheduler.stopping.is_set():
                        raise errors.Unavailable(f"Conductor {CONF.host} stopped during the download.")
                url = downloads.url_of(image, "media.iso" if device_type == "cdrom" else "media.img")
                task.driver.management.attach_virtual_media(task, device_type, url)
            except errors.Error as error:
                task.node.last_error = task.node.scrub(f"The virtual {device_type} was not attached: {error}")
                LOG.error("Node %s: %s", task.node.label, task.node.last_error)
            task.release()

        with self.scheduler.accepting(node_uuid, then=later) as task:
            _check_at_rest(task)
            management, node = task.driver.management, task.node
            if type(management).attach_virtual_media is ManagementInterface.attach_virtual_media:
                management.unsupported(task, "attach virtual media")
            source = images.Source(image_url, project=node.lessee or node.owner)
            source.validate(require_checksum=False)
            node.last_error = None
            task.save()

    @contextmanager
    def _at_rest(self, node_uuid: str) -> Iterator[Task]:
        with self.leases.exclusive(node_uuid) as task:
            _check_at_rest(task)
            yield task


def _check_at_rest(task: Task) -> None:
    node = task.node
    if node.provision_state in states.RUNNING | states.WAITING:
        raise errors.Conflict(f'Node {node.label} is in "{node.provision_state}". Try again when that is over.')
    task.driver.require("management")
    task.driver.management.validate(task)


def _require_raid(driver: BareDriver, subject: str) -> None:
    if driver.raid is None or isinstance(driver.raid, Absent):
        raise errors.NotFound(f"{subject} has no RAID interface.")
