"""Conductors' records: who is alive, and which drivers and interfaces each offers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from ironic_lite import clock
from ironic_lite.composition import Offer, Offers
from ironic_lite.conf import CONF
from ironic_lite.db.retry import execute, query, transaction
from ironic_lite.db.tables.conductors import conductors, hardware_interfaces


@dataclass(frozen=True)
class Conductor:
    id: int  # new at each start
    hostname: str
    conductor_group: str
    drivers: list[str]
    rpc_version: str
    created_at: datetime
    updated_at: datetime
    alive_until: datetime
    run_format: int
    offers: Offers

    @property
    def alive(self) -> bool:
        return self.alive_until > clock.now()


def register(drivers: Iterable[str], offers: Offers, rpc_version: str, run_format: int) -> None:
    """Replace this host's record."""
    driver_names = sorted(drivers)

    def replace() -> None:
        _extend_after_outage()
        mine = conductors.c.hostname == CONF.host
        created_at = execute(sa.select(conductors.c.created_at).where(mine)).scalar()
        execute(conductors.delete().where(mine))
        record = {
            "hostname": CONF.host,
            "conductor_group": CONF.conductor.conductor_group.lower(),
            "drivers": driver_names,
            "rpc_version": rpc_version,
            "run_format": run_format,
            "created_at": created_at or clock.now(),
        }
        conductor_id = execute(conductors.insert(), record | _renewal()).inserted_primary_key
        assert conductor_id is not None
        rows = [
            {
                "conductor_id": conductor_id[0],
                "hardware_type": hardware_type,
                "interface_type": kind,
                "interface_name": name,
                "default": name == offer.default,
            }
            for hardware_type, kinds in offers.items()
            for kind, offer in kinds.items()
            for name in offer.enabled
        ]
        if rows:
            execute(hardware_interfaces.insert(), rows)

    transaction(replace)


def _renewal() -> dict[str, datetime]:
    return {"updated_at": clock.now(), "alive_until": clock.after(CONF.conductor.heartbeat_timeout)}


def lateness() -> float:
    """Seconds after which a heartbeat is overdue, though no lease has expired yet."""
    return float(CONF.conductor.heartbeat_interval + CONF.conductor.heartbeat_timeout) / 2


def _extend_after_outage() -> None:
    """If no conductor has sent a heartbeat for a while, the database was down. Give each time to reconnect."""
    last = execute(sa.select(sa.func.max(conductors.c.updated_at))).scalar()
    if last and clock.now() - last > timedelta(seconds=lateness()):
        until = clock.after(lateness())
        were_alive = (conductors.c.alive_until > last, conductors.c.alive_until < until)
        execute(conductors.update().where(*were_alive), {"alive_until": until})


def renew() -> bool:
    """Record a heartbeat of this host. Returns False if its record is gone."""

    def update() -> bool:
        _extend_after_outage()
        return bool(execute(conductors.update().where(conductors.c.hostname == CONF.host), _renewal()).rowcount)

    return transaction(update)


def leave_ring() -> None:
    """Have new work go to the others. This host's leases still hold."""
    execute(conductors.update().where(conductors.c.hostname == CONF.host), {"drivers": []})


def retire(drivers: Iterable[str]) -> None:
    """Hand this host's nodes over at once, and withdraw its interfaces. The record says what it had served."""
    driver_names = sorted(drivers)

    def update() -> None:
        mine = conductors.c.hostname == CONF.host
        own_id = sa.select(conductors.c.id).where(mine).scalar_subquery()
        execute(hardware_interfaces.delete().where(hardware_interfaces.c.conductor_id == own_id))
        ended = {"drivers": driver_names, "updated_at": clock.now(), "alive_until": clock.after(-1)}
        execute(conductors.update().where(mine), ended)

    transaction(update)


def everyone() -> list[Conductor]:
    rows: Sequence[Any] = query(conductors.select().order_by(conductors.c.hostname))
    interfaces: Sequence[Any] = query(hardware_interfaces.select().order_by(*hardware_interfaces.c))
    offers: dict[int, Offers] = {}
    for conductor_id, hardware_type, kind, name, is_default in interfaces:
        offer = offers.setdefault(conductor_id, {}).setdefault(hardware_type, {}).setdefault(kind, Offer())
        offer.enabled.append(name)
        if is_default:
            offer.default = name
    return [Conductor(*row, offers=offers.get(row.id, {})) for row in rows]  # type: ignore[misc]
