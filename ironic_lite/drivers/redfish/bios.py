import hashlib
import json
from typing import Any

from oslo_utils import strutils

from ironic_lite import errors
from ironic_lite.drivers.interfaces import BIOS_SETTINGS, BIOSInterface
from ironic_lite.drivers.redfish import actions, changes, faults, progress
from ironic_lite.drivers.redfish.bmc import BMC, Redfish
from ironic_lite.drivers.redfish.documents import (
    Document,
    Reply,
    describe_messages,
    dig,
    flag,
    link,
    objects,
    section,
    strings,
    text,
)
from ironic_lite.drivers.steps import Outcome, step
from ironic_lite.drivers.task import Task

# The API's field: the registry's key, and its type.
_REGISTRY_FIELDS = {
    "attribute_type": ("Type", str),
    "lower_bound": ("LowerBound", int),
    "upper_bound": ("UpperBound", int),
    "min_length": ("MinLength", int),
    "max_length": ("MaxLength", int),
    "read_only": ("ReadOnly", bool),
    "reset_required": ("ResetRequired", bool),
    "unique": ("IsSystemUniqueProperty", bool),
}


def _bios(bmc: BMC) -> Document:
    found = bmc.follow(bmc.system, "Bios")
    return found | {"Attributes": _attributes(bmc, found)}


def _attributes(bmc: BMC, resource: Document) -> Document:
    found = {name: bmc.vendor.bios_value(value) for name, value in section(resource, "Attributes").items()}
    return {name: value for name, value in found.items() if not isinstance(value, dict | list)}


def _registry(bmc: BMC, bios: Document) -> dict[str, Document]:
    """What the BMC says of each attribute, if it says anything."""
    family = (text(bios, "AttributeRegistry") or "").partition(".")[0].lower()
    for path in bmc.paths(bmc.root, "Registries", read=bmc.get_if_readable) if family else ():
        locations = objects(bmc.get_if_readable(path), "Location") if family in path.lower() else []
        for location in sorted(locations, key=lambda each: not (text(each, "Language") or "").startswith("en")):
            registry = bmc.get_if_readable(text(location, "Uri") or text(location, "Uri", "extref"))
            if entries := objects(registry, "RegistryEntries", "Attributes"):
                return {text(entry, "AttributeName") or "": entry for entry in entries}
    return {}


def _describe(entry: Document) -> dict[str, Any]:
    values = (text(each, "ValueName") or text(each, "ValueDisplayName") for each in objects(entry, "Value"))
    fields = {
        field: entry[key] if type(entry.get(key)) is kind else None for field, (key, kind) in _REGISTRY_FIELDS.items()
    }
    return {"allowable_values": list(filter(None, values)) or None, **fields}


def _check_value(name: str, value: Any, current: Any, entry: Document) -> None:
    """ReadOnly is not checked: it may depend on another setting of the same request."""
    rules = _describe(entry)
    allowed, lowest, highest = rules["allowable_values"], rules["lower_bound"], rules["upper_bound"]
    if flag(entry, "Immutable"):
        raise errors.Invalid(f'The BIOS setting "{name}" cannot be changed.')
    # Some registries spell the values otherwise than the BIOS does. The current value shows that.
    if allowed and current in allowed and value not in allowed:
        raise errors.Invalid(f'The BIOS setting "{name}" must be one of: {", ".join(allowed)}.')
    is_bounded = type(current) is int and None not in (lowest, highest) and lowest <= current <= highest
    if is_bounded and lowest < highest and not lowest <= value <= highest:
        raise errors.Invalid(f'The BIOS setting "{name}" must be from {lowest} to {highest}.')


def _in_type_of(current: Any, name: str, value: Any) -> Any:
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

    def _wanted(self, bios: Document) -> Document:
        return {name: _in_type_of(bios["Attributes"].get(name), name, value) for name, value in self.settings.items()}

    def _unapplied(self, bios: Document) -> set[str]:
        current = bios["Attributes"]
        return {name for name, value in self._wanted(bios).items() if name not in current or value != current[name]}

    def to_send(self, bmc: BMC, bios: Document, pending: Document) -> Document:
        """A setting that has its value is sent only if another value is waiting for the next boot."""
        waiting, unapplied = _attributes(bmc, pending), self._unapplied(bios)
        wanted = self._wanted(bios).items()
        return {name: value for name, value in wanted if name in unapplied or waiting.get(name) not in (None, value)}

    def prepare(self) -> None:
        bios = self.bios = _bios(self.bmc)
        if unknown := sorted(self.settings.keys() - bios["Attributes"].keys()):
            raise errors.Invalid(f"The BIOS has no setting named {', '.join(unknown)}.")
        self.pending = _pending(self.bmc, bios)
        self.values = self.to_send(self.bmc, bios, self.pending)
        registry = _registry(self.bmc, bios)
        for name, value in self.values.items():
            _check_value(name, value, bios["Attributes"][name], registry.get(name, {}))
        self.state.on_reset, self.state.before = True, text(bios, "@Redfish.Settings", "Time")

    def submit(self) -> Reply:
        body: Document = {"Attributes": self.values}
        if "OnReset" in (strings(self.bios, "@Redfish.Settings", "SupportedApplyTimes") or ()):
            body["@Redfish.SettingsApplyTime"] = {"ApplyTime": "OnReset"}
        try:
            return self.bmc.send_patch(self.pending, body)
        except faults.Refused as error:
            unlinked = _unlinked_settings(self.bmc, self.bios)
            if not unlinked or self.pending is not self.bios or error.code not in (400, 405):
                raise
        # It cannot be read while nothing is pending, but it takes a change.
        return self.bmc.send_patch({"@odata.id": unlinked, "@odata.etag": "*"}, body)

    def was_received(self) -> bool:
        bios = _bios(self.bmc)
        next_boot = bios["Attributes"] | _attributes(self.bmc, _pending(self.bmc, bios))
        # A password never shows. If there is nothing else to go by, setting it once more does no harm.
        shown = {name: value for name, value in self._wanted(bios).items() if bios["Attributes"].get(name) is not None}
        has_changes = bool(self._unapplied(bios) & shown.keys()) or len(shown) == len(self.settings)
        return has_changes and all(next_boot.get(name) == value for name, value in shown.items())

    def missing(self) -> str | None:
        bios = _bios(self.bmc)
        outcome, names = section(bios, "@Redfish.Settings"), self._unapplied(bios)
        has_run = bool(self.state.restarted_at) and text(outcome, "Time") != self.state.before
        # A password reads as null for ever, so only the end of the boot can tell.
        if has_run or self.has_booted():
            names = {name for name in names if bios["Attributes"].get(name) is not None}
        complaint = f"The BIOS has not taken {', '.join(sorted(names))}"
        problems = [each for each in objects(outcome, "Messages") if "Success" not in (text(each, "MessageId") or "")]
        if names and has_run and problems:
            raise errors.StepFailed(f"{complaint}. {describe_messages(problems)}")
        return complaint if names else None


def _pending(bmc: BMC, bios: Document) -> Document:
    """The resource that takes new values."""
    if path := link(bios, "@Redfish.Settings", "SettingsObject"):
        return bmc.get(path)
    return bmc.get_if_readable(_unlinked_settings(bmc, bios)) or bios


def _unlinked_settings(bmc: BMC, bios: Document) -> str | None:
    name = bmc.vendor.unlinked_bios_settings
    return name and f"{bios['@odata.id'].rstrip('/')}/{name}"


def _fingerprint(bios: Document) -> str:
    return hashlib.sha256(json.dumps(bios["Attributes"], sort_keys=True).encode()).hexdigest()


class _Reset(changes.Change):
    title = "the BIOS reset"

    def prepare(self) -> None:
        bios = _bios(self.bmc)
        self.request = actions.require(self.bmc, bios, "Bios.ResetBios").request({})
        self.state.on_reset, self.state.before = True, _fingerprint(bios)

    def submit(self) -> Reply:
        return self.request.send()

    def was_received(self) -> bool:
        """On a BMC that shows no pending reset, asking again only sets the same mark for the same boot."""
        bios = _bios(self.bmc)
        return bool(dig(bios, "ResetBiosToDefaultsPending")) or _fingerprint(bios) != self.state.before

    def missing(self) -> str | None:
        bios = _bios(self.bmc)
        # Settings that stay the same through a new boot were the defaults already, if the BMC took the request.
        is_reset = _fingerprint(bios) != self.state.before or (self.state.accepted and self.has_booted())
        if is_reset and not bios.get("ResetBiosToDefaultsPending"):
            return None
        return "The BIOS shows no reset, or the server no new boot"


class RedfishBIOS(Redfish, BIOSInterface):
    def read_settings(self, task: Task) -> list[dict[str, Any]]:
        bmc = BMC(task)
        bios = _bios(bmc)
        registry = _registry(bmc, bios)
        return [
            {"name": name, "value": value, **_describe(registry.get(name, {}))}
            for name, value in bios["Attributes"].items()
        ]

    @step(
        deploy=0,
        clean=0,
        service=0,
        args=BIOS_SETTINGS,
        repeatable=True,
        destroys_data=False,
        stops_instance=True,
        must_finish=True,
    )
    def apply_configuration(self, task: Task, settings: list[dict[str, Any]]) -> Outcome:
        """Change BIOS settings, with a reboot if the BMC needs one."""
        state, wanted = progress.load(task), [_Apply(settings)]
        if state.active_at is None:
            bmc = BMC(task)
            bios = _bios(bmc)
            wanted = [change for change in wanted if change.to_send(bmc, bios, _pending(bmc, bios))]
        return changes.carry_out(task, state, wanted, lambda: self.refresh(task))

    @step(deploy=0, clean=0, service=0, repeatable=True, destroys_data=False, stops_instance=True, must_finish=True)
    def factory_reset(self, task: Task) -> Outcome:
        """Return every BIOS setting to its default, with a reboot if the BMC needs one."""
        return changes.carry_out(task, progress.load(task), [_Reset()], lambda: self.refresh(task))
