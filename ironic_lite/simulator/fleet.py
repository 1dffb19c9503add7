"""A set of simulated servers that share one event loop, in a thread of its own."""

import asyncio
import itertools
import resource
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from ironic_lite.simulator.ipmi import IpmiBMC
from ironic_lite.simulator.options import Options
from ironic_lite.simulator.redfish.bmc import RedfishBMC
from ironic_lite.simulator.server import BMC, Server

T = TypeVar("T")

_BMCS: dict[str, Callable[[Server], BMC]] = {"ipmi": IpmiBMC, "redfish": RedfishBMC}

# Shared by all fleets, so that no two servers in a process have the same MAC or address.
_numbers = itertools.count(1)


class Fleet:
    """`boot_url` is what DHCP would give to iPXE. Without it, a network boot starts an agent for `api_url`.

    `ca_file` is what the servers trust when they fetch an https URL.
    """

    def __init__(
        self,
        directory: Path,
        *,
        boot_url: str | None = None,
        api_url: str | None = None,
        ca_file: Path | None = None,
    ) -> None:
        self.directory = directory
        self.boot_url = boot_url
        self.api_url = api_url
        self.ca_file = ca_file
        self.servers: list[Server] = []
        # A server needs up to five descriptors, and the usual soft limit is 1,024.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="simulator", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def add(
        self,
        *,
        name: str | None = None,
        uefi: bool = True,
        bmc: Literal["ipmi", "redfish"] = "ipmi",
        bmc_address: str | None = None,
        **options: Any,
    ) -> Server:
        """Rack a server, powered off and with blank disks. `options` are the fields of `Options`."""

        def rack() -> Server:
            label = name or f"sim-{len(self.servers) + 1:03}"
            server = Server(self, next(_numbers), label, uefi, Options(**options))
            server.bmc_address = bmc_address or server.bmc_address
            server.driver, server.bmc = bmc, _BMCS[bmc](server)
            self.servers.append(server)
            return server

        return self.call(rack)

    def call(self, function: Callable[[], T]) -> T:
        """Run `function` in the simulator's thread, which makes every change of state."""
        if threading.current_thread() is self._thread:
            return function()

        async def run() -> T:
            return function()

        return asyncio.run_coroutine_threadsafe(run(), self.loop).result()

    def close(self) -> None:
        if self.loop.is_closed():
            return
        asyncio.run_coroutine_threadsafe(self._shut_down(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _shut_down(self) -> None:
        for server in self.servers:
            server.bmc.close()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await self.loop.shutdown_asyncgens()
