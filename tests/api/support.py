"""Names that no other test uses, rival clients, and the events that a service has stored."""

import json
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.service import Api


def unique(prefix="t"):
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def new_trait():
    return f"CUSTOM_{uuid.uuid4().hex[:12].upper()}"


def op(name, path, *value):
    return {"op": name, "path": path} | ({"value": value[0]} if value else {})


def uuids(api, path, key, **query):
    return [item["uuid"] for item in api.get(path, **query)[key]]


def at_once(api, count, act, clients=8):
    """The results of `act(api, number)`, each on a connection of its own."""
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(lambda number: act(Api(api.url), number), range(count)))


def events(service, subject):
    """(event type, payload) for the record with this UUID, from the outbox."""
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database:
        rows = database.execute("SELECT event_type, payload FROM outbox WHERE instr(payload, ?) ORDER BY id", [subject])
        found = [(event, json.loads(payload)) for event, payload in rows]
    return [(event, payload) for event, payload in found if payload["ironic_object.data"]["uuid"] == subject]
