"""Time as the database stores it: UTC, without a zone."""

from datetime import UTC, datetime, timedelta


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def after(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)
