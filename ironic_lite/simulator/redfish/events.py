"""The event service. It keeps subscriptions, and posts no events."""

import itertools
from functools import partial

from ironic_lite.simulator.redfish.protocol import ROOT, Document, Fault, Handlers, Reply, choice, collection, ref

_SERVICE = f"{ROOT}/EventService"
_SUBSCRIPTIONS = f"{_SERVICE}/Subscriptions"


class Events:
    def __init__(self) -> None:
        # By id, as they were sent.
        self.subscriptions: dict[str, Document] = {}
        # None is a newer BMC, which refuses the property EventTypes.
        self.event_types: list[str] | None = ["Alert", "StatusChange"]
        self._numbers = itertools.count(1)

    def documents(self) -> dict[str, Document]:
        service = {"Subscriptions": ref(_SUBSCRIPTIONS), "EventTypesForSubscription": self.event_types}
        members = [subscription | {"Id": name} for name, subscription in self.subscriptions.items()]
        return {_SERVICE: service, **collection(_SUBSCRIPTIONS, members)}

    def handlers(self) -> Handlers:
        handlers: Handlers = {("POST", _SUBSCRIPTIONS): self._create}
        for name in self.subscriptions:
            handlers["DELETE", f"{_SUBSCRIPTIONS}/{name}"] = partial(self._delete, name)
        return handlers

    def _create(self, body: Document) -> Reply:
        if body.get("Protocol") != "Redfish":
            raise Fault(400, "PropertyValueNotInList", f"The protocol of {body} is not offered.", "Protocol")
        if self.event_types is None and "EventTypes" in body:
            raise Fault(400, "PropertyUnknown", "The property EventTypes is unknown.", "EventTypes")
        for event_type in body.get("EventTypes", [None]) if self.event_types else ():
            choice("EventTypes", event_type, self.event_types or ())
        name = str(next(self._numbers))
        self.subscriptions[name] = body
        return Reply(201, None, {"Location": f"{_SUBSCRIPTIONS}/{name}"})

    def _delete(self, name: str, _body: Document) -> None:
        del self.subscriptions[name]
