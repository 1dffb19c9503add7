"""RAID that the agent builds: software RAID, or what a hardware manager in the ramdisk can."""

from typing import Any

from ironic_lite import clock, errors, schemas
from ironic_lite.drivers import raid_config, root_device
from ironic_lite.drivers.agent import client, ramdisk, steps
from ironic_lite.drivers.interfaces import RAIDInterface
from ironic_lite.drivers.steps import Outcome, Waiting, step
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node
from ironic_lite.objects.nodes import parse_capabilities
from ironic_lite.objects.steps import RequestedStep

Config = dict[str, Any]

_FLAG = {"type": "boolean"}
_CREATE = schemas.record(create_root_volume=_FLAG, create_nonroot_volumes=_FLAG)
_APPLY = schemas.record({"raid_config": {"type": "object"}}, delete_existing=_FLAG)
_SOFTWARE_LEVELS = ("0", "1", "1+0", "5", "6")
_IMAGE_IS_WRITTEN = 80
_BUILT = schemas.Schema(
    {
        "type": "object",
        "required": ["logical_disks"],
        "properties": {
            "logical_disks": {"type": "array", "items": {"type": "object", "required": ["size_gb", "raid_level"]}}
        },
    }
)


class AgentRAID(RAIDInterface):
    def validate(self, task: Task) -> None:
        """Also looks at the steps that are being asked for, so that a mistake costs no boot."""
        node = task.node
        requested = _requested(task)
        if node.target_raid_config and not requested:
            _check(node.target_raid_config)
        for asked in requested:
            arguments = asked.args
            if asked.step == "create_configuration":
                schemas.Schema(_CREATE).check(arguments, "arguments of raid.create_configuration")
                _target(node, **arguments)
            elif asked.step == "apply_configuration":
                _check(arguments.get("raid_config"))
                if arguments.get("delete_existing", True) and 0 < (asked.priority or 0) <= _IMAGE_IS_WRITTEN:
                    raise errors.Invalid(
                        f"raid.apply_configuration would wipe the image. Its priority must be over {_IMAGE_IS_WRITTEN}."
                    )

    @step(clean=0, service=0, args=_CREATE, needs_ramdisk=True, repeatable=True)
    def create_configuration(self, task: Task, **flags: bool) -> Outcome:
        """Build the node's target_raid_config."""
        if "target" not in task.progress:
            task.progress["target"] = _target(task.node, **flags)
        return _run(task, "create_configuration", {}, task.progress["target"])

    @step(deploy=0, service=0, args=_APPLY, needs_ramdisk=True, repeatable=True)
    def apply_configuration(self, task: Task, raid_config: Config, delete_existing: bool = True) -> Outcome:
        """Build the given RAID configuration, by default in place of what there is."""
        _check(raid_config)
        return _run(task, "apply_configuration", {"raid_config": raid_config, "delete_existing": delete_existing})

    @step(clean=0, service=0, needs_ramdisk=True, repeatable=True)
    def delete_configuration(self, task: Task) -> Outcome:
        """Delete every RAID volume, with its data."""
        return _run(task, "delete_configuration", {})


def _requested(task: Task) -> list[RequestedStep]:
    return [asked for asked in task.requested_steps if asked.interface == "raid"]


def volumes(task: Task) -> list[Config]:
    """The logical disks that an image will meet: those that the deployment asks for, or else those built."""
    asked: list[Any] = [each.args.get("raid_config") for each in _requested(task) if each.step == "apply_configuration"]
    if asked:
        raid_config.check(asked[-1])
    disks = (asked[-1] if asked else task.node.raid_config).get("logical_disks")
    return [disk for disk in disks if isinstance(disk, dict)] if isinstance(disks, list) else []


def is_software(disks: list[Config]) -> bool:
    return any(disk.get("controller") == "software" for disk in disks)


def _target(node: Node, create_root_volume: bool = True, create_nonroot_volumes: bool = True) -> Config:
    if not node.target_raid_config:
        raise errors.Invalid(f"Node {node.label} has no target_raid_config. Set one first.")
    raid_config.check(node.target_raid_config)
    disks = [
        disk
        for disk in node.target_raid_config["logical_disks"]
        if (create_root_volume if disk.get("is_root_volume") else create_nonroot_volumes)
    ]
    if not disks:
        raise errors.Invalid("create_root_volume and create_nonroot_volumes leave no logical disk to build.")
    _check({"logical_disks": disks})
    return {"logical_disks": disks}


def _check(config: Any) -> None:
    raid_config.check(config)
    disks = config["logical_disks"]
    if not is_software(disks):
        return
    names = [disk["volume_name"] for disk in disks if "volume_name" in disk]
    hints = [hint for disk in disks for hint in disk.get("physical_disks", ())]
    needs = {
        'the controller "software" on every logical disk': all(is_software([disk]) for disk in disks),
        "one or two logical disks": len(disks) <= 2,
        "level 1 for the first logical disk": disks[0]["raid_level"] == "1",
        f"a level among {', '.join(_SOFTWARE_LEVELS)}": disks[-1]["raid_level"] in _SOFTWARE_LEVELS,
        'the size "MAX" at most once': [disk["size_gb"] for disk in disks].count("MAX") <= 1,
        "volume names that differ": len(set(names)) == len(names),
        "device hints, not names, in physical_disks": all(isinstance(hint, dict) for hint in hints),
    }
    if unmet := [need for need, met in needs.items() if not met]:
        raise errors.Invalid(f"Invalid RAID configuration: software RAID needs {unmet[0]}.")
    for hint in hints:
        root_device.check(hint, "An entry of physical_disks")


def _run(task: Task, name: str, arguments: dict[str, Any], target: Config | None = None) -> Outcome:
    node, flow = task.node, task.flow
    if not task.progress.get("finished"):
        offered = steps.offered(task, name)
        if offered is None:
            raise errors.StepFailed(f"The agent has no {flow} step raid.{name}.")
        params: dict[str, Any] = client.subject(task) | {
            "step": {"interface": "raid", "step": name, "args": arguments},
            f"{flow}_version": node.agent.managers,
        }
        if target:
            # The stock agent reads the one, and vendors' hardware managers may read the other.
            params["node"]["target_raid_config"] = params["node"]["driver_internal_info"]["target_raid_config"] = target
        deleting = name == "delete_configuration"
        result = client.run(task, f"{flow}.execute_{flow}_step", params, repeatable=deleting)
        if isinstance(result, Waiting):
            return result
        if deleting:
            _forget(node)
        else:
            _record(node, result.get(f"{flow}_result"))
        task.progress["finished"] = True
        if offered.reboot_requested:
            ramdisk.flush(task)
            ramdisk.boot_again(task)
    return ramdisk.await_agent(task, flow)


def root_volume(disks: list[Config]) -> Config:
    return next((disk for disk in disks if disk.get("is_root_volume")), {})


def _record(node: Node, built: Any) -> None:
    if not built:
        raise errors.StepFailed(
            "The agent built nothing. Without a hardware manager for the controller, it builds only software RAID."
        )
    _BUILT.check(built, "RAID configuration from the agent")
    node.raid_config = built | {"last_updated": str(clock.now())}
    if root := root_volume(built["logical_disks"]):
        if str(root["size_gb"]).isdecimal():
            node.properties["local_gb"] = int(root["size_gb"])
        if root.get("root_device_hint"):
            node.properties["root_device"] = root["root_device_hint"]
        _set_level(node, root["raid_level"])


def _forget(node: Node) -> None:
    """What described the root volume goes with it; an operator's own hints stay."""
    if root := root_volume(node.raid_config.get("logical_disks", [])):
        if root.get("root_device_hint") == node.properties.get("root_device"):
            node.properties.pop("root_device", None)
        _set_level(node, None)
    node.raid_config = {}


def _set_level(node: Node, level: Any) -> None:
    capabilities = parse_capabilities(node.properties.get("capabilities"), "properties") | {"raid_level": level}
    node.properties["capabilities"] = ",".join(
        f"{key}:{value}" for key, value in capabilities.items() if value is not None
    )
