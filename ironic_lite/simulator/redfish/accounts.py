"""The BMC's accounts: an empty slot, as many makes have, and the one user."""

from typing import TYPE_CHECKING

from ironic_lite.simulator.redfish.protocol import ROOT, Document, Fault, Handlers, collection, ref

if TYPE_CHECKING:
    from ironic_lite.simulator.server import Server

_SERVICE = f"{ROOT}/AccountService"
_ACCOUNTS = f"{_SERVICE}/Accounts"


class Accounts:
    def __init__(self, server: "Server") -> None:
        self._options = server.options

    def documents(self) -> dict[str, Document]:
        shortest, longest = self._options.password_lengths
        service = {"Accounts": ref(_ACCOUNTS), "MinPasswordLength": shortest, "MaxPasswordLength": longest}
        users: list[Document] = [
            {"Id": "1", "UserName": ""},
            {"Id": "2", "UserName": self._options.username, "Password": None},
        ]
        return {_SERVICE: service, **collection(_ACCOUNTS, users)}

    def handlers(self) -> Handlers:
        return {("PATCH", f"{_ACCOUNTS}/2"): self._set_password}

    def _set_password(self, body: Document) -> None:
        password = str(body.get("Password"))
        if not self._options.change_password(password):
            # Real BMCs quote the value too.
            raise Fault(400, "PropertyValueFormatError", f"The value {password} does not fit the rules.", "Password")
