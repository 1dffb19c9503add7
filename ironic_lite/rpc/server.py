"""The conductor's end of RPC."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import oslo_messaging as messaging

from ironic_lite.conf import CONF
from ironic_lite.rpc import transport
from ironic_lite.workers import WorkerPool

# More than an API process has threads, so that slow calls leave room for pings.
_MOST_THREADS = 320


class _Executor:
    """What oslo.messaging needs of an executor.

    futurist's would start a thread for each call until it has them all, and every idle one would wake each second.
    """

    def __init__(self, max_workers: int) -> None:
        self._pool = WorkerPool("rpc", max_workers)

    def submit(self, function: Callable[..., None], *arguments: Any) -> None:
        self._pool.submit(partial(function, *arguments))

    def shutdown(self, wait: bool) -> None:
        self._pool.shutdown()


def start(endpoints: Sequence[object]) -> Any:
    """A running oslo.messaging server for this host."""
    server = messaging.get_rpc_server(
        transport.transport(),
        messaging.Target(topic=transport.TOPIC, server=CONF.host),
        endpoints,
        serializer=transport.Serializer(),
        access_policy=messaging.ExplicitRPCAccessPolicy,
    )
    # There is no public way to give it an executor. requirements.txt pins the library.
    assert hasattr(server, "_executor_cls")
    server._executor_cls = _Executor
    server.start(override_pool_size=_MOST_THREADS)
    return server
