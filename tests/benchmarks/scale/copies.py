"""Many nodes, made in SQL as copies of one that went through the API. Enrolling them all would take minutes."""

import json
import sqlite3
import uuid
from contextlib import closing


def copy_node(service, model_uuid, changes):
    """One copy, with its facts, for each dict of changed columns. The service must be stopped. Returns the UUIDs."""
    with closing(sqlite3.connect(service.state_path / "ironic-lite.db")) as database, database:
        database.row_factory = sqlite3.Row

        def insert(table, row):
            return database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", [*row.values()])

        model = dict(database.execute("SELECT * FROM nodes WHERE uuid = ?", [model_uuid]).fetchone())
        facts = database.execute("SELECT * FROM node_facts WHERE node_id = ?", [model["id"]]).fetchall()
        uuids = [str(uuid.uuid4()) for _ in changes]
        for node_uuid, columns in zip(uuids, changes, strict=True):
            encoded = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in columns.items()}
            node_id = insert("nodes", model | {"id": None, "uuid": node_uuid} | encoded).lastrowid
            for row in facts:
                insert("node_facts", dict(row) | {"node_id": node_id})
    return uuids
