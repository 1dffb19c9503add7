"""Removes audit records that are past their retention, and tokens that have expired."""

from ironic_lite import clock
from ironic_lite.conductor.jobs.housekeeping import delete_rows
from ironic_lite.conf import CONF
from ironic_lite.db.job_leases import JobLease
from ironic_lite.db.tables.access import audit_records, tokens


def trim(lease: JobLease) -> None:
    delete_rows(lease, tokens, tokens.c.expires_at < clock.now())
    if days := CONF.audit.retention_days:
        delete_rows(lease, audit_records, audit_records.c.time < clock.after(-days * 24 * 3600))
