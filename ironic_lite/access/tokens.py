"""Tokens for programs. Only a hash is stored, and a token is never stronger than its maker is now."""

import hashlib
import secrets
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from ironic_lite import clock, db
from ironic_lite.access.roles import SYSTEM_ADMIN, Assignment
from ironic_lite.db.tables.access import tokens

# It lets a scanner for leaked secrets, and a person, tell what the text is.
_PREFIX = "ilt_"


class Grant(NamedTuple):
    """What a token was made for."""

    uuid: str
    user: str
    role: str
    project: str | None
    expires_at: datetime


_SELECT = sa.select(*tokens.c[Grant._fields])
_BY_HASH = _SELECT.where(tokens.c.token_hash == sa.bindparam("key"))
_BY_UUID = _SELECT.where(tokens.c.uuid == sa.bindparam("key"))


def new_secret() -> str:
    return _PREFIX + secrets.token_urlsafe(32)


def hash_of(secret: str) -> str:
    """The secret has 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()


def by_secret(secret: str) -> Grant | None:
    return _valid(_BY_HASH, hash_of(secret)) if secret.startswith(_PREFIX) else None


def by_uuid(uuid: str) -> Grant | None:
    return _valid(_BY_UUID, uuid)


def _valid(query: sa.Executable, key: str) -> Grant | None:
    """Nothing is cached, so a token that is deleted ends at once in every process."""
    return next((Grant(*row) for row in db.query(query, {"key": key}) if row.expires_at > clock.now()), None)


def capped(granted: Assignment, maker: Assignment) -> Assignment | None:
    """What a token may do, given what its maker has now. None if they have nothing in common."""
    if maker == SYSTEM_ADMIN:
        return granted
    # In some rules a project's role allows more than the same role with system scope. So neither scope includes the
    # other, unless the role is admin.
    if granted.project != maker.project and granted != SYSTEM_ADMIN:
        return None
    if maker.includes(granted.role):
        return granted if granted.project == maker.project else maker
    return maker if granted.includes(maker.role) else None
