"""Which living conductor serves a node: a hash ring for each driver and conductor group."""

import time
from functools import lru_cache
from typing import Any

from ironic_lite import errors
from ironic_lite.db import conductors
from ironic_lite.db.conductors import Conductor

_MAX_AGE = 1.0


class Ring:
    """The conductors that were alive a moment ago."""

    _latest: "Ring | None" = None

    def __init__(self) -> None:
        self.read_at = time.monotonic()
        self.alive = {conductor.hostname: conductor for conductor in conductors.everyone() if conductor.alive}
        self._hosts: dict[tuple[str, str], tuple[str, ...]] = {}
        for host, conductor in self.alive.items():
            for driver in conductor.drivers:
                key = (driver, conductor.conductor_group)
                self._hosts[key] = (*self._hosts.get(key, ()), host)

    @classmethod
    def current(cls, *, fresh: bool = False) -> "Ring":
        ring = cls._latest
        if fresh or ring is None or time.monotonic() - ring.read_at > _MAX_AGE:
            ring = cls._latest = cls()
        return ring

    def host_of(self, uuid: str, driver: str, group: str) -> str | None:
        hosts = self._hosts.get((driver, group))
        if not hosts:
            return None
        if len(hosts) == 1:
            return hosts[0]
        return str(next(iter(hash_ring(hosts).get_nodes(uuid.encode()))))


@lru_cache(maxsize=64)
def hash_ring(hosts: tuple[str, ...]) -> Any:
    from tooz import hashring

    # With the default of 32 partitions, one of two conductors may get a quarter more nodes than the other.
    return hashring.HashRing(hosts, partitions=1024, hash_function="sha256")


def conductor_for(uuid: str, driver: str, group: str) -> Conductor:
    for fresh in (False, True):
        ring = Ring.current(fresh=fresh)
        if host := ring.host_of(uuid, driver, group):
            return ring.alive[host]
    serving = f'the driver "{driver}"' + (f' in conductor group "{group}"' if group else "")
    everyone = conductors.everyone()
    stopped = any(driver in (*known.drivers, *known.offers) and known.conductor_group == group for known in everyone)
    if stopped or not everyone:
        raise errors.Unavailable(f"No conductor that serves {serving} is running.")
    offered = sorted({name for known in ring.alive.values() for name in known.drivers})
    raise errors.Invalid(f"No conductor serves {serving}. The enabled drivers are: {', '.join(offered)}.")
