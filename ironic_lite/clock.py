"""Time as the database stores it: UTC, without a zone.

In a cluster it is the database server's time, so the hosts' own clocks need not agree. `db.server_clock` sets it.
"""

import time
from datetime import UTC, datetime, timedelta


class Correction:
    seconds = 0.0  # added to this host's clock


def timestamp() -> float:
    return time.time() + Correction.seconds


def now() -> datetime:
    return datetime.fromtimestamp(timestamp(), UTC).replace(tzinfo=None)


def after(seconds: float) -> datetime:
    return now() + timedelta(seconds=seconds)
