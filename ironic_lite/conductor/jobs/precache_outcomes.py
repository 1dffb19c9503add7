"""Keeps the status rows of pre-cached images true, and removes the old ones."""

from datetime import datetime

import sqlalchemy as sa

from ironic_lite import clock, db, images
from ironic_lite.conductor.jobs.housekeeping import delete_rows
from ironic_lite.conf import CONF
from ironic_lite.db.job_leases import JobLease
from ironic_lite.db.tables.aggregates import precache_requests, precached_images
from ironic_lite.objects.aggregates import CACHED, PrecachedImage

_ROWS_PER_PAGE = 500
# Seconds.
_KEEP_SUPERSEDED = 3600
_KEEP_FAILED = 7 * 24 * 3600
_MAX_OUTCOMES = 100_000


def expiry_of(digest: str) -> datetime | None:
    """None if this host's cache no longer has the image."""
    moment = images.shared_cache().expires_at(digest)
    return moment.replace(tzinfo=None) if moment else None


def refresh_expiry() -> None:
    """For this host's copies: deployments prolong a copy's life, and eviction ends it."""
    last_id = 0
    while True:
        page = PrecachedImage.find(precached_images.c.id > last_id, host=CONF.host, status=CACHED, limit=_ROWS_PER_PAGE)
        for row in page:
            row.expires_at = expiry_of(row.digest or "")
            row.save()
        if len(page) < _ROWS_PER_PAGE:
            return
        last_id = page[-1].id


def trim(lease: JobLease) -> None:
    """For every host, since one that is gone for good cannot remove its own rows."""
    rows, newer = precached_images.c, precached_images.alias("newer").c
    in_progress = sa.select(precache_requests.c.request_id)
    has_ended = rows.request_id.not_in(in_progress)
    a_while_ago = clock.after(-_KEEP_SUPERSEDED)
    latest_outcomes = (
        sa.select(sa.func.max(newer.id))
        .where(newer.request_id.not_in(in_progress), newer.updated_at < a_while_ago)
        .group_by(newer.host, newer.fingerprint)
    )
    is_stale = sa.func.coalesce(rows.expires_at, rows.updated_at) < clock.after(-_KEEP_FAILED)
    is_superseded = rows.id.not_in(latest_outcomes)
    delete_rows(lease, precached_images, has_ended, rows.updated_at < a_while_ago, is_stale | is_superseded)
    for (first_extra,) in db.query(sa.select(rows.id).order_by(rows.id.desc()).offset(_MAX_OUTCOMES).limit(1)):
        delete_rows(lease, precached_images, has_ended, rows.id <= first_extra)
