"""Keeps `clock` at the database server's time. Leases and the deadlines of calls are compared across hosts."""

import logging
import time

import sqlalchemy as sa

from ironic_lite import clock

LOG = logging.getLogger(__name__)

_CHECK_SECONDS = 5
# A smaller difference is left alone, so that time does not jump back and forth.
_TOLERANCE = 0.5
_MYSQL = "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) / 1000000"
_QUERIES = {"mysql": _MYSQL, "mariadb": _MYSQL, "postgresql": "SELECT EXTRACT(EPOCH FROM clock_timestamp())"}


class _NextCheck:
    at = 0.0


def follow(connection: sa.Connection) -> None:
    """Compare the clocks, if that is due. `connection` must have no transaction open."""
    query = _QUERIES.get(connection.dialect.name)
    if query is None or time.monotonic() < _NextCheck.at:
        return
    asked = time.time()
    server_time = float(connection.exec_driver_sql(query).scalar_one())
    answered = time.time()
    connection.rollback()
    _NextCheck.at = time.monotonic() + _CHECK_SECONDS
    # The server read its clock at some moment in between, so a slow answer only widens the range.
    least, most = server_time - answered - _TOLERANCE, server_time - asked + _TOLERANCE
    if least <= clock.Correction.seconds <= most:
        return
    clock.Correction.seconds = 0.0 if least <= 0 <= most else (least + most) / 2
    LOG.warning(
        "This host's clock differs from the database's by %+.1f s; the database's is used", -clock.Correction.seconds
    )
