"""Reading whole collections from an API, and what the service says that it accepts."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

from ironic_lite import errors
from ironic_lite.caching import cached_property
from ironic_lite.client.connection import Connection

Record = dict[str, Any]
_DETAIL_PATHS = ("chassis", "nodes", "portgroups", "ports")
_OLD_DRIVERS = {
    **dict.fromkeys(("pxe_ipmitool", "agent_ipmitool", "pxe_ipminative", "generic-ipmi", "intel-ipmi"), "ipmi"),
    **dict.fromkeys(("fake", "fake_pxe", "fake_agent"), "fake-hardware"),
}


def get(connection: Connection, path: str, **query: Any) -> Any:
    try:
        return connection.request("GET", path, params=query).json()
    except ValueError:
        raise errors.Error(f"{connection.label} does not answer as a bare-metal API does.") from None


def listing(connection: Connection, kind: str, **query: Any) -> list[Record]:
    """Every record in detail. Of a `next` link only the marker is used: its host may not be the one that was named."""
    path = f"/{kind}/detail" if kind in _DETAIL_PATHS else f"/{kind}"
    if kind not in (*_DETAIL_PATHS, "allocations"):
        query["detail"] = "true"
    found: dict[str, Record] = {}
    while True:
        page, before = get(connection, path, **query), len(found)
        records = page.get(kind.rpartition("/")[2]) if isinstance(page, dict) else None
        if not isinstance(records, list):
            raise errors.Error(f"{connection.label} does not answer as a bare-metal API does.")
        found |= {record.get("uuid") or record["hostname"]: record for record in records}
        if not (records and page.get("next")):
            return list(found.values())
        if len(found) == before:
            raise errors.Error(f"{connection.label} repeats a page of its {kind}.")
        query["marker"] = parse_qs(urlsplit(page["next"]).query).get("marker", [next(reversed(found))])[0]


class Target:
    """The service that is imported into."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._records: dict[str, dict[str, Record]] = {}

    def records(self, kind: str) -> dict[str, Record]:
        """By UUID, as they were when first asked for."""
        if kind not in self._records:
            query = {"include_children": "true"} if kind == "nodes" else {}
            self._records[kind] = {record["uuid"]: record for record in listing(self.connection, kind, **query)}
        return self._records[kind]

    @cached_property
    def drivers(self) -> dict[str, Record]:
        return {driver["name"]: driver for driver in get(self.connection, "/drivers", detail="true")["drivers"]}

    @cached_property
    def groups(self) -> set[str]:
        return {found["conductor_group"] for found in listing(self.connection, "conductors") if found["alive"]}

    @cached_property
    def _paths(self) -> Record:
        try:
            return dict(get(self.connection, "/openapi.json")["paths"])
        except errors.NotFound:
            raise errors.Invalid(f"{self.connection.label} is not an ironic-lite service.") from None

    def schemas(self, kind: str) -> dict[str, Record]:
        """The JSON Schema of each field that a new record may have."""
        body = self._paths[f"/v1/{kind}"]["post"]["requestBody"]["content"]["application/json"]["schema"]
        return {name: schema.get("anyOf", [schema])[0] for name, schema in body["properties"].items()}

    def driver_for(self, name: str) -> str:
        return name if name in self.drivers else _OLD_DRIVERS.get(name.lower(), name.lower())

    def interfaces(self, driver: str, field: str) -> list[str]:
        return self.drivers[driver].get(f"enabled_{field}s") or []
