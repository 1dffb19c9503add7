from datetime import datetime

from ironic_lite.db.tables.access import tokens
from ironic_lite.objects.base import Record


class Token(Record, table=tokens, noun="token"):
    """A login for a program, made by a user of http_basic."""

    VERSION = "1.0"

    name: str
    user: str
    role: str
    project: str | None
    expires_at: datetime
    token_hash: str

    internal = frozenset({"id", "token_hash"})
