"""Leases on the background jobs that only one conductor of a cluster runs.

A lease needs no renewal of its own: it holds for as long as its conductor renews its record.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa
from oslo_db.exception import DBDuplicateEntry

from ironic_lite import clock, errors
from ironic_lite.conf import CONF
from ironic_lite.db import retry
from ironic_lite.db.tables.conductors import conductors
from ironic_lite.db.tables.jobs import job_leases

T = TypeVar("T")

_THIS_HOST = sa.bindparam("this_host", callable_=lambda: CONF.host, type_=sa.String())
_LIVING_HOSTS = sa.select(conductors.c.hostname).where(
    conductors.c.alive_until > sa.bindparam("now", callable_=clock.now)
)


def can_be_taken(holder: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    """Whether this conductor may take a lease that `holder` has.

    It may take its own, as after a crash. It takes nothing while it counts as dead, since others would take that back.
    """
    is_free = holder.is_(None) | (holder == _THIS_HOST) | holder.not_in(_LIVING_HOSTS)
    return is_free & _LIVING_HOSTS.where(conductors.c.hostname == _THIS_HOST).exists()


_NAMED = job_leases.c.name == sa.bindparam("job")
_READ = sa.select(job_leases.c.holder, job_leases.c.fence, can_be_taken(job_leases.c.holder)).where(_NAMED)
_LOCK = sa.select(job_leases.c.holder, job_leases.c.fence).where(_NAMED).with_for_update()


@dataclass(frozen=True)
class JobLease:
    name: str
    fence: int

    def transaction(self, work: Callable[[], T]) -> T:
        """`db.transaction`, which raises LeaseLost instead if the job has passed to another conductor."""

        def fenced() -> T:
            if [tuple(row) for row in retry.query(_LOCK, {"job": self.name})] != [(CONF.host, self.fence)]:
                raise errors.LeaseLost(f"Another conductor has taken over the job {self.name}.")
            return work()

        return retry.transaction(fenced)

    def execute(self, statement: Any) -> sa.CursorResult[Any]:
        """`db.execute`, with the same check."""
        return self.transaction(lambda: retry.execute(statement))

    def release(self) -> None:
        still_held = (job_leases.c.name == self.name, job_leases.c.fence == self.fence)
        retry.execute(job_leases.update().where(*still_held).values(holder=None))


def acquire(name: str, held: JobLease | None = None) -> JobLease | None:
    """`held` if it is still good, or else a new lease. None if another conductor has the job."""
    rows = retry.query(_READ, {"job": name})
    if not rows:
        with suppress(DBDuplicateEntry):
            retry.execute(job_leases.insert().values(name=name, holder=CONF.host, fence=1))
            return JobLease(name, 1)
        return None
    holder, fence, is_free = rows[0]
    if held and (holder, fence) == (CONF.host, held.fence):
        return held
    if not is_free:
        return None
    # Of several conductors that have read the same fence, only one changes the row.
    unchanged = (job_leases.c.name == name, job_leases.c.fence == fence)
    taken = retry.execute(job_leases.update().where(*unchanged).values(holder=CONF.host, fence=fence + 1)).rowcount
    return JobLease(name, fence + 1) if taken else None


def release_all_but(names: Collection[str]) -> None:
    """Give up the jobs that this host held before a restart, and is no longer configured to run."""
    left_over = (job_leases.c.holder == CONF.host, job_leases.c.name.not_in(names))
    retry.execute(job_leases.update().where(*left_over).values(holder=None))
