"""Subscriptions of a BMC's event service, by which it posts its alerts to a URL."""

from typing import Any
from urllib.parse import unquote

from ironic_lite import errors, redaction
from ironic_lite.drivers.redfish import faults
from ironic_lite.drivers.redfish.bmc import BMC
from ironic_lite.drivers.redfish.documents import Document, identifier, link, strings, text

# The others may hold the headers with which the BMC logs in at the destination.
_SHOWN = ("Id", "Context", "Destination", "EventTypes", "Protocol")


class Subscriptions:
    def __init__(self, bmc: BMC) -> None:
        self.bmc = bmc
        self._service = bmc.follow(bmc.root, "EventService")
        self._path = link(self._service, "Subscriptions") or bmc.lacks("event subscriptions")

    def _paths(self) -> list[str]:
        return self.bmc.paths(self._service, "Subscriptions")

    def _find(self, subscription_id: str) -> str:
        """An id is looked up, and never made into a path: it could then name any resource of the BMC."""
        paths = self._paths()
        by_path = (path for path in paths if unquote(path).rstrip("/").rpartition("/")[2] == subscription_id)
        by_id = (path for path in paths if text(self.bmc.get_if_readable(path), "Id") == subscription_id)
        if found := next(by_path, None) or next(by_id, None):
            return found
        raise errors.NotFound(f"{self.bmc.name} has no subscription {subscription_id[:100]}.")

    def collection(self) -> Document:
        members = [{"@odata.id": path} for path in self._paths()]
        return {"@odata.id": self._path, "Members": members, "Members@odata.count": len(members)}

    def show(self, subscription_id: str) -> Document:
        return _shown(self.bmc.get(self._find(subscription_id)))

    def create(self, wanted: Document) -> Document:
        offered = strings(self._service, "EventTypesForSubscription")
        if offered and (unknown := set(wanted.get("EventTypes", ())) - set(offered)):
            raise errors.Invalid(f"{self.bmc.name} has no event type {min(unknown)}. It has: {', '.join(offered)}.")
        before = set(self._paths())

        def find_new() -> Document | None:
            new = map(self.bmc.get, (path for path in self._paths() if path not in before))
            return next((each for each in new if text(each, "Destination") == wanted["Destination"]), None)

        def post(body: Document) -> str | None:
            reply = self.bmc.change(lambda: self.bmc.send("POST", self._path, body), lambda: bool(find_new()))
            return reply.location if reply else None

        try:
            try:
                location = post({"EventTypes": ["Alert"]} | wanted)
            except faults.Refused as error:
                # Older BMCs demand EventTypes, which Redfish has since deprecated.
                if "EventTypes" in wanted or "EventTypes" not in faults.error_text(error.reply):
                    raise
                location = post(wanted)
        except errors.BMCError as error:
            # A BMC may quote the request that it refuses.
            secrets = {"secret": wanted.get("HttpHeaders")}
            raise errors.portable(error, redaction.text(str(error), secrets)) from None
        if created := find_new() or self.bmc.get_if_readable(location):
            return _shown(created)
        raise errors.BMCError(f"{self.bmc.name} accepted the subscription, but does not list it.")

    def delete(self, subscription_id: str) -> None:
        path = self._find(subscription_id)
        self.bmc.change(lambda: self.bmc.send("DELETE", path), lambda: path not in self._paths())


def _shown(subscription: Document) -> dict[str, Any]:
    shown = {key: subscription[key] for key in _SHOWN if key in subscription} | {"Id": identifier(subscription)}
    return dict(redaction.data(shown))
