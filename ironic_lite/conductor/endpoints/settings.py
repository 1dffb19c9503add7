"""A node's firmware settings, RAID target, indicators and virtual media."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ironic_lite import errors, guard
from ironic_lite.conductor import bmc_retry
from ironic_lite.conductor.endpoints.base import Endpoint, rpc
from ironic_lite.conductor.facts import refresh
from ironic_lite.conductor.runs import operations
from ironic_lite.conductor.task import Task
from ironic_lite.drivers import downloads, lasting_files, raid_config
from ironic_lite.drivers.interfaces import ManagementInterface
from ironic_lite.drivers.loader import BareDriver
from ironic_lite.drivers.noop import Absent
from ironic_lite.objects.facts import Fact
from ironic_lite.objects.runs import FlowName, MediaRequest
from ironic_lite.rpc import calls


class Settings(Endpoint, calls.SettingsCalls):
    @rpc
    def set_boot_mode(self, *, node_uuid: str, mode: str) -> None:
        with self._at_rest(node_uuid) as task:
            bmc_retry.call(task, lambda: task.driver.management.set_boot_mode(task, mode))
            task.node.boot_mode = mode
            refresh.read_after_change(task, Fact.BOOT_MODE)

    @rpc
    def set_secure_boot(self, *, node_uuid: str, state: bool) -> None:
        with self._at_rest(node_uuid) as task:
            bmc_retry.call(task, lambda: task.driver.management.set_secure_boot_state(task, state))
            task.node.secure_boot = state
            refresh.read_after_change(task, Fact.SECURE_BOOT)

    @rpc
    def set_target_raid_config(self, *, node_uuid: str, config: dict[str, Any]) -> None:
        with self.tasks.exclusive(node_uuid) as task:
            if config:
                _require_raid(task.driver, f"Node {task.node.label}")
                raid_config.check(config)
            task.node.target_raid_config = config

    @rpc
    def get_raid_properties(self, *, driver: str) -> dict[str, str]:
        _require_raid(self.drivers.compose(driver), f'By default, the driver "{driver}"')
        return raid_config.properties()

    @rpc
    def detach_virtual_media(self, *, node_uuid: str, device_types: list[str] | None) -> None:
        with self._at_rest(node_uuid) as task:
            bmc_retry.call(task, lambda: task.driver.management.detach_virtual_media(task, device_types))
            lasting_files.release(task, device_types or lasting_files.DRIVES)

    @rpc
    def attach_virtual_media(self, *, node_uuid: str, device_type: str, image_url: str, cached: bool) -> None:
        """An image that passes through the cache is attached after the reply; a failure goes to last_error."""
        if not (cached and downloads.can_serve()):
            with self._at_rest(node_uuid) as task:
                bmc_retry.call(task, lambda: task.driver.management.attach_virtual_media(task, device_type, image_url))
                lasting_files.release(task, [device_type])
            return

        request = MediaRequest(device_type, image_url)
        self.scheduler.accept(node_uuid, lambda task: _accept_media(task, request))

    @contextmanager
    def _at_rest(self, node_uuid: str) -> Iterator[Task]:
        with self.tasks.exclusive(node_uuid, guard.requests.BootSettings()) as task:
            _validate_management(task)
            yield task


def _validate_management(task: Task) -> None:
    task.driver.require("management")
    task.driver.management.validate(task)


def _accept_media(task: Task, request: MediaRequest) -> None:
    admission = guard.requests.BootSettings(is_stored=True)
    task.precheck(admission)
    _validate_management(task)
    management = task.driver.management
    if type(management).attach_virtual_media is ManagementInterface.attach_virtual_media:
        management.unsupported(task, "attach virtual media")
    operations.media_source(task.node, request).validate(require_checksum=False)

    def store() -> None:
        task.begin_run(FlowName.ATTACH_MEDIA, request, f"attaching the virtual {request.device_type}")
        task.node.last_error = None

    task.take_lease(admission, store)


def _require_raid(driver: BareDriver, subject: str) -> None:
    if driver.raid is None or isinstance(driver.raid, Absent):
        raise errors.NotFound(f"{subject} has no RAID interface.")
