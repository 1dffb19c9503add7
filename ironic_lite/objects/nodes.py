import json
import secrets
import uuid
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any, TypeVar

import tenacity
from oslo_context import context
from oslo_db.exception import DBDuplicateEntry, DBReferenceError

from ironic_lite import bulkhead, clock, db, errors, redaction, states
from ironic_lite.conf import CONF
from ironic_lite.db.tables import nodes as tables
from ironic_lite.objects.base import Record
from ironic_lite.objects.ramdisk_state import AgentSession, RamdiskBoot

T = TypeVar("T")
MAX_ANCESTORS = 16
_LONGEST_MESSAGE = 4096
# Most transactions of a conductor write one, and an object for the row would cost more than the statement.
_INSERT_HISTORY = db.PreparedWrite(tables.history.insert().inline())
_LOCK_WAITERS = bulkhead.Bulkhead(per_key=16, total=64)


class Chassis(Record, table=tables.chassis, noun="chassis"):
    VERSION = "1.0"

    description: str | None
    extra: dict[str, Any]


class Port(Record, table=tables.ports, noun="port"):
    VERSION = "1.0"

    node_uuid: str
    address: str
    name: str | None
    description: str | None
    portgroup_uuid: str | None
    pxe_enabled: bool
    is_smartnic: bool
    available_for_dynamic_portgroup: bool
    physical_network: str | None
    vendor: str | None
    category: str | None
    local_link_connection: dict[str, Any]
    internal_info: dict[str, Any]
    extra: dict[str, Any]


class HistoryEntry(Record, table=tables.history, noun="history entry"):
    VERSION = "1.0"

    node_uuid: str
    severity: str
    event_type: str
    event: str
    conductor: str | None
    user: str | None
    project: str | None
    state: str | None
    target_provision_state: str | None
    duration_seconds: int | None


class Node(Record, table=tables.nodes, noun="node"):
    VERSION = "1.1"

    name: str | None
    description: str | None
    chassis_uuid: str | None
    parent_node: str | None
    driver: str
    bios_interface: str | None
    boot_interface: str | None
    console_interface: str | None
    deploy_interface: str | None
    firmware_interface: str | None
    inspect_interface: str | None
    management_interface: str | None
    network_interface: str | None
    power_interface: str | None
    raid_interface: str | None
    rescue_interface: str | None
    storage_interface: str | None
    vendor_interface: str | None
    driver_info: dict[str, Any]
    driver_internal_info: dict[str, Any]
    properties: dict[str, Any]
    extra: dict[str, Any]
    network_data: dict[str, Any]
    traits: list[str]
    resource_class: str | None
    conductor_group: str
    shard: str | None
    owner: str | None
    lessee: str | None
    instance_uuid: str | None
    instance_name: str | None
    instance_info: dict[str, Any]
    allocation_uuid: str | None
    power_state: str | None
    target_power_state: str | None
    provision_state: str
    target_provision_state: str | None
    provision_updated_at: datetime | None
    last_error: str | None
    clean_step: dict[str, Any]
    deploy_step: dict[str, Any]
    service_step: dict[str, Any]
    raid_config: dict[str, Any]
    target_raid_config: dict[str, Any]
    inspection_started_at: datetime | None
    inspection_finished_at: datetime | None
    maintenance: bool
    maintenance_reason: str | None
    fault: str | None
    health: str | None
    protected: bool
    protected_reason: str | None
    retired: bool
    retired_reason: str | None
    automated_clean: bool | None
    console_enabled: bool
    disable_power_off: bool
    boot_mode: str | None
    secure_boot: bool | None
    reservation: str | None
    fence: int
    wake_at: datetime | None
    active_runs: str
    ramdisk: RamdiskBoot
    agent: AgentSession
    power_change: str | None
    interrupted_at: float | None
    last_commit_id: int | None

    internal = frozenset(
        {"id", "reservation", "fence", "wake_at", "active_runs", "ramdisk", "agent"}
        | {"power_change", "interrupted_at", "last_commit_id"}
    )

    @property
    def label(self) -> str:
        """What to call the node in a message."""
        return str(self.name or self.uuid)

    @property
    def is_held(self) -> bool:
        return self.provision_state in states.HELD

    @property
    def lock_message(self) -> str:
        return f"Node {self.label} is locked by conductor {self.reservation}. Try again when its work is done."

    def require_unlocked(self) -> None:
        if self.reservation:
            raise errors.NodeLocked(self.lock_message)

    def was_interrupted_since(self, moment: float) -> bool:
        """Whether a conductor or the database has been away since `moment`, which is as from time.time()."""
        return self.interrupted_at is not None and self.interrupted_at > moment

    def issue_agent_token(self) -> str:
        """Once a boot. It is kept in a column that no reply shows."""
        self.agent.boot_id, self.agent.token = secrets.token_hex(8), secrets.token_urlsafe(32)
        return self.agent.token

    def capabilities(self) -> dict[str, str]:
        """The hardware's capabilities, overlaid with those that the instance asks for."""
        return parse_capabilities(self.properties.get("capabilities"), "properties") | parse_capabilities(
            self.instance_info.get("capabilities"), "instance_info"
        )

    def scrub(self, message: str) -> str:
        """`message` without this node's secrets, fit to store."""
        holders = (self.driver_info, self.instance_info, self.driver_internal_info, {"token": self.agent.token})
        clean = redaction.text(message[: _LONGEST_MESSAGE * 2], *holders)[:_LONGEST_MESSAGE]
        return clean.replace("\0", "").encode(errors="replace").decode()

    def note_maintenance(self, changed: Collection[str]) -> None:
        """After a change of these fields: the history says who began or ended the maintenance, and why."""
        if self.maintenance and ("maintenance" in changed or "maintenance_reason" in changed):
            what = "Maintenance began" if "maintenance" in changed else "The reason for the maintenance was changed"
            self.note("maintenance", f"{what}: {self.maintenance_reason}" if self.maintenance_reason else f"{what}.")
        elif "maintenance" in changed:
            self.note("maintenance", "Maintenance ended.")

    def note(self, event_type: str, event: str, severity: str = "INFO", seconds: float | None = None) -> None:
        """Add a row to the node's history."""
        if not CONF.conductor.node_history:
            return
        caller = context.get_current()
        entry = {
            "uuid": str(uuid.uuid4()),
            "created_at": clock.now(),
            "node_uuid": self.uuid,
            "severity": severity,
            "event_type": event_type,
            "event": self.scrub(event),
            "conductor": CONF.host,
            "user": caller and caller.user_id,
            "project": caller and caller.project_id,
            "state": self.provision_state,
            "target_provision_state": self.target_provision_state,
            "duration_seconds": None if seconds is None else round(seconds),
        }
        try:
            _INSERT_HISTORY.run(entry)
        except DBDuplicateEntry:
            # An attempt whose answer was lost had been committed.
            return
        except DBReferenceError:
            raise errors.Conflict(f"Node {self.label} has just been deleted.") from None


def parse_capabilities(value: Any, field: str) -> dict[str, str]:
    """Takes an object, its JSON text (as Nova sends it), or "key:value,key:value"."""
    try:
        if isinstance(value, str) and value.lstrip().startswith("{"):
            value = json.loads(value)
        elif isinstance(value, str):
            value = dict(pair.split(":", 1) for pair in value.split(",") if pair.strip())
        return {key.strip(): str(item).strip() for key, item in ({} if value is None else value).items()}
    except (ValueError, AttributeError):
        raise errors.Invalid(f'{field}/capabilities must be an object or "key:value,key:value".') from None


def when_unlocked(key: str, attempt: Callable[[], T]) -> T:
    """Repeat `attempt` while it meets a locked node: most locks are brief.

    `key` is the UUID of what is waited for. Each waiter holds a thread, so one that finds a crowd is refused at once.
    """
    try:
        return attempt()
    except errors.NodeLocked as error:
        refusal = error
    try:
        with _LOCK_WAITERS.place_for(key):
            return tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(errors.NodeLocked),
                wait=tenacity.wait_random_exponential(multiplier=0.005, max=0.5),
                stop=tenacity.stop_after_delay(CONF.conductor.node_lock_wait),
                reraise=True,
            )(attempt)
    except bulkhead.Full:
        raise refusal from None
