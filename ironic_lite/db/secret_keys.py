"""Keeping a service's keys in step with its key file, and with the database's record of the keys that it needs."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from ironic_lite import clock, errors
from ironic_lite.conf import CONF
from ironic_lite.db import columns, encryption, engine
from ironic_lite.db.encryption import KEYRING, Key
from ironic_lite.db.retry import execute, query
from ironic_lite.db.tables.nodes import nodes
from ironic_lite.db.tables.secret_keys import secret_keys

LOG = logging.getLogger(__name__)

# Seconds between two readings of the key file.
RELOAD_INTERVAL = 1.0


def recorded() -> dict[str, bool]:
    """The ids of the keys that the database needs, and for each whether a process encrypts with it."""
    return {row.key_id: row.in_use for row in query(secret_keys.select())}


def require(needed: Iterable[str], keys: Sequence[Key], holder: str = "The database") -> None:
    """Raises ConfigurationError unless `keys` has each of the ids in `needed`."""
    missing = ", ".join(sorted(set(needed) - {key.id for key in keys}))
    if missing and not keys:
        raise errors.ConfigurationError(
            f"{holder} has encrypted secrets, and [DEFAULT] secret_key_file is not set. "
            f"Set it to the file that has the key {missing}. Nothing was changed."
        )
    if missing:
        raise errors.ConfigurationError(
            f"{holder} has secrets that are encrypted with the key {missing}, and [DEFAULT] secret_key_file "
            f"{CONF.secret_key_file} has only {', '.join(key.id for key in keys)}. "
            "Add the missing key to the file. Nothing was changed."
        )


def load() -> list[Key]:
    """Check the key file against the database, and then encrypt with its first key."""
    # In this order, since a rotation puts its key in the file before it records it.
    needed, keys = recorded(), encryption.read_key_file()
    if keys and CONF.pin_release_version:
        raise errors.ConfigurationError(
            "An older release cannot read encrypted secrets. "
            "Finish the upgrade and unset pin_release_version before you set secret_key_file."
        )
    require(needed, keys)
    if keys and not needed.get(keys[0].id):
        # Before the first value is encrypted with it, so that the record is never incomplete.
        _record_use(keys[0])
    KEYRING.use(keys)
    return keys


def _record_use(key: Key) -> None:
    if not execute(secret_keys.update().where(secret_keys.c.key_id == key.id).values(in_use=True)).rowcount:
        with suppress(DBDuplicateEntry):
            execute(secret_keys.insert().values(key_id=key.id, created_at=clock.now(), in_use=True))


def start() -> None:
    """For a service, once the schema is in place. Raises ConfigurationError if a key is missing."""
    if not load():
        return
    if query(sa.select(nodes.c.id).where(columns.is_in_clear(nodes.c.driver_info)).limit(1)):
        LOG.warning("Secrets that were stored earlier are not encrypted yet. Run: ironic-lite secrets encrypt")
    threading.Thread(target=_follow_key_file, name="secret keys", daemon=True).start()


def _follow_key_file() -> None:
    reported = ""
    while True:
        time.sleep(RELOAD_INTERVAL)
        try:
            fault = _reload()
        except (*engine.DatabaseError, errors.Error) as error:
            LOG.debug("The keys could not be compared with the database: %s", error)
            continue
        if fault and fault != reported:
            LOG.error("The last good keys stay in use, but the service would not start again: %s", fault)
        reported = fault


def _reload() -> str:
    """What is wrong with the key file, if anything."""
    before = KEYRING.current
    assert before is not None
    try:
        newest = load()[0]
    except errors.ConfigurationError as error:
        if not recorded().get(before.id):
            _record_use(before)
        return str(error)
    if newest.id != before.id:
        LOG.info("Secrets are now encrypted with the key %s", newest.id)
    return ""
