"""The record of an erase step. It claims nothing that the agent did not say."""

from typing import Any

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.agent import client
from ironic_lite.drivers.task import Task
from ironic_lite.objects.steps import DiskOutcome, ErasedDisk, Erasure

# By the stock agent's steps.
_EXTENTS = {"erase_devices": "whole disk", "erase_devices_metadata": "metadata", "erase_devices_express": "express"}
# The agent is not trusted, and the record is part of the run's row.
_MOST_DISKS = 256
_LONGEST_TEXT = 128


def record(task: Task, step_name: str, answer: Any) -> Erasure | None:
    """For a step that has just succeeded with this answer. None if it is not one that erases disks."""
    if step_name not in _EXTENTS:
        return None
    seen = _disks_seen(task)
    by_name = {disk["name"]: disk for disk in seen or ()}
    # Of the stock steps, only erase_devices says which disks it went through.
    named = list(answer) if isinstance(answer, dict) and step_name == "erase_devices" else None
    disks = [_describe(name, by_name.get(name, {}), DiskOutcome.REPORTED_DONE) for name in named or ()]
    rest = DiskOutcome.NOT_ITEMIZED if named is None else DiskOutcome.LEFT_OUT
    disks += [_describe(name, disk, rest) for name, disk in by_name.items() if name not in (named or ())]
    return Erasure(
        extent=_EXTENTS[step_name],
        allowed_methods=_allowed_methods(step_name),
        skips_read_only=step_name != "erase_devices" or CONF.deploy.erase_skip_read_only,
        agent_version=task.node.agent.version,
        disks=disks[:_MOST_DISKS],
        lists_all_disks=seen is not None and len(disks) <= _MOST_DISKS,
    )


def _disks_seen(task: Task) -> list[dict[str, Any]] | None:
    """Asked in the same boot, because another boot may give the disks other names."""
    try:
        disks = client.call(task, "poll.get_hardware_info").get("disks")
    except errors.AgentError as error:
        task.node.note("agent", f"The serial numbers of the erased disks are not known. {error}", "WARNING")
        return None
    if not isinstance(disks, list):
        return None
    return [disk for disk in disks if isinstance(disk, dict) and isinstance(disk.get("name"), str)]


def _describe(name: str, disk: dict[str, Any], outcome: DiskOutcome) -> ErasedDisk:
    def text(key: str) -> str | None:
        return disk[key][:_LONGEST_TEXT] if isinstance(disk.get(key), str) else None

    size = disk.get("size")
    return ErasedDisk(
        name=name[:_LONGEST_TEXT],
        outcome=outcome,
        serial=text("serial"),
        wwn=text("wwn"),
        model=text("model"),
        size=size if type(size) is int and 0 <= size < 2**63 else None,
    )


def _allowed_methods(step_name: str) -> list[str]:
    """The agent takes the first that a disk supports, and does not say which that was."""
    options, metadata = CONF.deploy, ["removal of partition tables and signatures"]
    nvme = ["NVMe secure erase"] if options.enable_nvme_secure_erase else []
    if step_name != "erase_devices":
        return metadata if step_name == "erase_devices_metadata" else nvme + metadata
    ata = ["ATA secure erase"] if options.enable_ata_secure_erase else []
    passes = f"{options.shred_random_overwrite_iterations} random, {int(options.shred_final_overwrite_with_zeros)} zero"
    return [*nvme, *ata, f"overwriting (passes: {passes})"]
