import hashlib
import json
import time
from contextlib import suppress
from typing import Any

from oslo_utils import strutils

from ironic_lite import errors
from ironic_lite.drivers.interfaces import BIOSInterface
from ironic_lite.drivers.redfish import changes
from ironic_lite.drivers.redfish.bmc import BMC, Document, Redfish
from ironic_lite.drivers.redfish.session import Refused, dig, link
from ironic_lite.drivers.steps import Outcome
from ironic_lite.drivers.task import Task

_REGISTRY_FIELDS = {
    "attribute_type": "Type",
    "lower_bound": "LowerBound",
    "upper_bound": "UpperBound",
    "min_length": "MinLength",
    "max_length": "MaxLength",
    "read_only": "ReadOnly",
    "reset_required": "ResetRequired",
    "unique": "IsSystemUniqueProperty",
}
_PAST_POST = ("SystemHardwareInitializationComplete", "SetupEntered", "OSBootStarted", "OSRunning")


def _bios(bmc: BMC) -> Document:
    found = bmc.follow(bmc.system, "Bios")
    return found | {"Attributes": found.get("Attributes") or {}}


def _registry(bmc: BMC, bios: Document) -> dict[str, Document]:
    """What the BMC says of each attribute, if it says anything."""
    family = (bios.get("AttributeRegistry") or "").partition(".")[0]
    with suppress(Refused):
        for path in bmc.paths(bmc.root, "Registries") if family else ():
            if family not in path:
                continue
            for uri in filter(None, (location.get("Uri") for location in bmc.get(path).get("Location") or ())):
                entries = dig(bmc.get(uri), "RegistryEntries", "Attributes") or ()
                return {entry.get("AttributeName"): entry for entry in entries}
    return {}


def _like(current: Any, name: str, value: Any) -> Any:
    """`value` in the attribute's own type: people write 4 and "4" alike."""
    try:
        if isinstance(current, bool):
            return strutils.bool_from_string(value, strict=True)
        if isinstance(current, int):
            return int(str(value))
    except ValueError:
        kind = "true or false" if isinstance(current, bool) else "a whole number"
        raise errors.Invalid(f'The BIOS setting "{name}" must be {kind}.') from None
    return str(value) if isinstance(current, str) and type(value) is int else value


class _Apply(changes.Change):
    title = "the BIOS change"

    def __init__(self, settings: list[dict[str, Any]]) -> None:
        self.settings = {setting["name"]: setting["value"] for setting in settings}

    def differences(self, bios: Document) -> dict[str, Any]:
        current = bios["Attributes"]
        wanted = {name: _like(current.get(name), name, value) for name, value in self.settings.items()}
        return {name: value for name, value in wanted.items() if name not in current or value != current[name]}

    def prepare(self) -> None:
        bios = self.bios = _bios(self.bmc)
        if unknown := sorted(self.settings.keys() - bios["Attributes"].keys()):
            raise errors.Invalid(f"The BIOS has no setting named {', '.join(unknown)}.")
        self.changes = self.differences(bios)
        self.target = self.bmc.get(link(bios, "@Redfish.Settings", "SettingsObject") or bios["@odata.id"])
        self.notes |= {"on_reset": True, "applied_at": dig(bios, "@Redfish.Settings", "Time")}

    def submit(self) -> Any:
        body: Document = {"Attributes": self.changes}
        if "OnReset" in (dig(self.bios, "@Redfish.Settings", "SupportedApplyTimes") or ()):
            body["@Redfish.SettingsApplyTime"] = {"ApplyTime": "OnReset"}
        return self.bmc.patch(self.target, body)

    def missing(self) -> str | None:
        bios = _bios(self.bmc)
        outcome, names = bios.get("@Redfish.Settings"), set(self.differences(bios))
        has_run = "restarted" in self.notes and dig(outcome, "Time") != self.notes["applied_at"]
        # A password reads as null for ever, so only the end of the boot can tell.
        if has_run or _has_booted(self):
            names = {name for name in names if bios["Attributes"].get(name) is not None}
        complaint = f"The BIOS has not taken {', '.join(sorted(names))}"
        if names and has_run and (reasons := changes.messages_of(outcome)):
            raise errors.StepFailed(f"{complaint}. {reasons}")
        return complaint if names else None


def _has_booted(change: changes.Change) -> bool:
    if "restarted" not in change.notes:
        return False
    stage = dig(change.bmc.system, "BootProgress", "LastState")
    return stage in _PAST_POST if stage else bool(time.time() > change.notes["restarted"] + changes.grace())


def _fingerprint(bios: Document) -> str:
    return hashlib.sha256(json.dumps(bios["Attributes"], sort_keys=True).encode()).hexdigest()


class _Reset(changes.Change):
    title = "the BIOS reset"

    def prepare(self) -> None:
        self.bios = _bios(self.bmc)
        self.notes |= {"on_reset": True, "before": _fingerprint(self.bios)}

    def submit(self) -> Any:
        return self.bmc.act(self.bios, "Bios.ResetBios")

    def missing(self) -> str | None:
        bios = _bios(self.bmc)
        # Settings that stay the same through a boot were the defaults already, if the BMC took the request.
        is_reset = _fingerprint(bios) != self.notes["before"] or ("task" in self.notes and _has_booted(self))
        return None if is_reset and not bios.get("ResetBiosToDefaultsPending") else "The BIOS has not been reset"


class RedfishBIOS(Redfish, BIOSInterface):
    def read_settings(self, task: Task) -> list[dict[str, Any]]:
        bmc = BMC(task)
        bios = _bios(bmc)
        registry = _registry(bmc, bios)
        return [
            {
                "name": name,
                "value": value,
                "allowable_values": [each.get("ValueName") for each in dig(registry, name, "Value") or ()] or None,
                **{field: dig(registry, name, key) for field, key in _REGISTRY_FIELDS.items()},
            }
            for name, value in bios["Attributes"].items()
        ]

    def apply_configuration(self, task: Task, settings: list[dict[str, Any]]) -> Outcome:
        """Change BIOS settings, with a reboot if the BMC needs one."""
        change = _Apply(settings)
        is_needed = "active_at" in task.progress or change.differences(_bios(BMC(task)))
        return changes.carry_out(task, [change] if is_needed else [], lambda: self.refresh(task))

    def factory_reset(self, task: Task) -> Outcome:
        """Return every BIOS setting to its default, with a reboot if the BMC needs one."""
        return changes.carry_out(task, [_Reset()], lambda: self.refresh(task))
