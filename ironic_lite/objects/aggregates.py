"""Named sets of conductors, and the pre-caching of images on them."""

from datetime import datetime
from typing import Any, Self

from ironic_lite import errors
from ironic_lite.db.tables.aggregates import aggregates, precache_requests, precached_images
from ironic_lite.objects.base import Record

# The RPC version that brought pre-caching.
RPC_VERSION = "1.1"

QUEUED = "queued"
DOWNLOADING = "downloading"
CACHED = "cached"
FAILED = "failed"
UNSUPPORTED = "unsupported"
UNFINISHED = (QUEUED, DOWNLOADING)


class Aggregate(Record, table=aggregates, noun="host aggregate"):
    VERSION = "1.0"

    name: str
    availability_zone: str | None
    hosts: list[str]


class PrecacheRequest(Record, table=precache_requests, noun="pre-caching request"):
    VERSION = "1.0"

    request_id: str
    aggregate: dict[str, Any]
    images: list[dict[str, Any]]
    hosts: list[str]
    hosts_done: list[str]
    runner: str | None
    fence: int

    @classmethod
    def held(cls, request_id: str, fence: int) -> Self:
        """Lock the request, inside `db.transaction`, unless it has been taken up again since `fence`."""
        found = cls.find(request_id=request_id, fence=fence, lock=True)
        if not found:
            raise errors.LeaseLost(f"Another conductor has taken over the pre-caching request {request_id}.")
        return found[0]


class PrecachedImage(Record, table=precached_images, noun="pre-cached image"):
    VERSION = "1.0"

    request_id: str
    host: str
    fingerprint: str
    image: str
    status: str
    bytes_done: int
    bytes_total: int | None
    digest: str | None
    expires_at: datetime | None
    error: str | None

    # So updated_at remains the time of the outcome.
    internal = frozenset({"id", "expires_at"})

    @classmethod
    def unfinished(cls, *, lock: bool = False, **equal: str | int) -> list[Self]:
        return cls.find(cls.table.c.status.in_(UNFINISHED), lock=lock, limit=None, **equal)
