"""A resource's action, with what the BMC says of its parameters."""

import re
from dataclasses import dataclass

from ironic_lite import errors
from ironic_lite.drivers.redfish import faults
from ironic_lite.drivers.redfish.client import Client
from ironic_lite.drivers.redfish.documents import Document, Reply, flag, link, objects, section, strings, text

ALLOWABLE = "@Redfish.AllowableValues"
_NAMES_MISSING_PARAMETER = re.compile(r"Missing|GeneralError|requires|required", re.IGNORECASE)


@dataclass(frozen=True)
class Action:
    client: Client
    name: str
    target: str
    # By parameter. One that is not here takes any value, as far as is known.
    allowed: dict[str, list[str]]
    required: frozenset[str]
    # The parameters that the BMC names at all.
    known: frozenset[str]

    def allows(self, parameter: str, value: object) -> bool:
        return parameter not in self.allowed or value in self.allowed[parameter]

    def choose(self, parameter: str, *choices: str) -> str:
        """The first of `choices` that the BMC allows."""
        for choice in choices:
            if self.allows(parameter, choice):
                return choice
        raise errors.Unsupported(
            f"{self.client.name} does not allow {' or '.join(choices)} as the {parameter} of {self.name}. "
            f"It allows: {', '.join(self.allowed[parameter])[:500]}."
        )

    def request(self, parameters: Document, on_demand: Document | None = None) -> "Request":
        """Check a request without sending it. `on_demand` holds parameters to send only if the BMC requires them."""
        on_demand = on_demand or {}
        body = dict(parameters)
        for name in sorted(self.required - body.keys()):
            if name in on_demand:
                body[name] = on_demand[name]
            elif len(self.allowed.get(name, ())) == 1:
                body[name] = self.allowed[name][0]
            else:
                raise errors.Unsupported(f"{self.client.name} requires {name[:100]} for {self.name}, which is unknown.")
        for name, value in body.items():
            if isinstance(value, str):
                self.choose(name, value)
        return Request(self, body, on_demand)


@dataclass
class Request:
    action: Action
    body: Document
    on_demand: Document

    def send(self) -> Reply:
        """Many BMCs tell that they require a parameter only by refusing a request without it."""
        while True:
            try:
                return self.action.client.send("POST", self.action.target, self.body)
            except (faults.Refused, faults.Busy) as error:
                complaint = faults.error_text(error.reply)
                named = {
                    name: value
                    for name, value in self.on_demand.items()
                    if name not in self.body and re.search(rf"\b{name}\b", complaint)
                }
                if not named or not _NAMES_MISSING_PARAMETER.search(complaint):
                    raise
                self.body |= named


def find(client: Client, resource: Document, name: str) -> Action | None:
    """The allowed values are in the action itself, in its ActionInfo resource, or in both."""
    declared = section(resource, "Actions", f"#{name}") or section(resource, "Actions", "Oem", f"#{name}")
    if not (target := text(declared, "target")):
        return None
    allowed = {
        key.removesuffix(ALLOWABLE): values
        for key in declared
        if key.endswith(ALLOWABLE) and (values := strings(declared, key))
    }
    info = client.get_if_readable(link(declared, "@Redfish.ActionInfo"))
    parameters = {key: each for each in objects(info, "Parameters") if (key := text(each, "Name"))}
    for key, parameter in parameters.items():
        if values := strings(parameter, "AllowableValues"):
            allowed[key] = [value for value in values if value in allowed.get(key, values)] or values
    required = frozenset(key for key, parameter in parameters.items() if flag(parameter, "Required"))
    return Action(client, name, target, allowed, required, frozenset({*allowed, *parameters}))


def require(client: Client, resource: Document, name: str) -> Action:
    return find(client, resource, name) or client.lacks(name)
