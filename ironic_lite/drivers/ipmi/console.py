"""A serial console on a TCP port. It is relayed by a thread, so nothing outlives the conductor."""

import contextlib
import ipaddress
import logging
import select
import socket
import threading
from collections.abc import Callable
from typing import ClassVar

from oslo_utils import netutils

from ironic_lite import db, errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.interfaces import ConsoleInterface
from ironic_lite.drivers.ipmi import session
from ironic_lite.drivers.ipmi.bmc import Ipmi
from ironic_lite.drivers.ipmi.sol import Sol
from ironic_lite.drivers.parameters import DriverInfo
from ironic_lite.drivers.task import Task
from ironic_lite.objects import Node

LOG = logging.getLogger(__name__)

_ALLOCATED = "allocated_ipmi_terminal_port"
# A client that reads nothing for this long is dropped.
_SEND_TIMEOUT = 10


class Relay(threading.Thread):
    """Joins one client at a time to the BMC. The BMC has a session only while there is a client."""

    def __init__(self, label: str, port: int, login: Callable[[], session.Login]) -> None:
        super().__init__(name=f"console-{label}", daemon=True)
        address = CONF.console.socat_address
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server((address, port), family=family)
        self.port: int = self._listener.getsockname()[1]
        self._label, self._login = label, login
        self._client: socket.socket | None = None
        self._last_packet = 0
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True
        for link in filter(None, (self._listener, self._client)):
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def run(self) -> None:
        try:
            with self._listener:
                while True:
                    self._client, _ = self._listener.accept()
                    with self._client, contextlib.suppress(OSError):
                        self._serve(self._client)
        except Exception:
            if not self._stopping:
                LOG.exception("The console of node %s has died, and will be restored", self._label)

    def _serve(self, client: socket.socket) -> None:
        client.settimeout(_SEND_TIMEOUT)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A client that has vanished must not keep the console for hours.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
        try:
            with contextlib.closing(Sol(self._login(), self._last_packet)) as sol:
                self._pump(client, sol)
        except (errors.Error, *db.DatabaseError) as error:
            # The client may be a tenant, who is not to learn the BMC's address or user.
            LOG.warning("The console of node %s is unavailable: %s", self._label, error)
            client.sendall(b"\r\n[The console is unavailable. The conductor's log says why.]\r\n")

    def _pump(self, client: socket.socket, sol: Sol) -> None:
        while not self._stopping:
            poller = select.poll()
            for source in (sol,) if sol.busy else (sol, client, self._listener):
                poller.register(source, select.POLLIN)
            ready = dict(poller.poll(sol.wait * 1000))
            if client.fileno() in ready:
                if not (typed := client.recv(4096)):
                    return
                sol.write(typed)
            elif self._listener.fileno() in ready:
                with contextlib.suppress(OSError), self._listener.accept()[0] as second:
                    second.send(b"[The console is in use.]\r\n")
            printed = sol.advance()
            self._last_packet = sol.number
            if printed:
                client.sendall(printed)


class SolConsole(Ipmi, ConsoleInterface):
    properties: ClassVar[dict[str, str]] = Ipmi.properties | {
        "ipmi_terminal_port": "TCP port of the serial console; a free one by default. Optional."
    }

    def __init__(self) -> None:
        self._relays: dict[str, Relay] = {}

    def validate(self, task: Task) -> None:
        super().validate(task)
        _chosen_port(task.node)

    def start_console(self, task: Task) -> None:
        node, chosen = task.node, _chosen_port(task.node)
        self._stop(node.uuid)
        uuid = node.uuid
        for port in [chosen] if chosen else [node.driver_internal_info.get(_ALLOCATED, 0), 0]:
            try:
                # The node is read for each client, since its password may have changed.
                relay = Relay(node.label, port, lambda: self.login(Node.get(uuid=uuid)))
                break
            except OSError as error:
                failure = errors.Conflict(f"Cannot listen on port {port} of {CONF.console.socat_address}: {error}")
        else:
            raise failure
        relay.start()
        self._relays[uuid] = relay
        if not chosen:
            node.driver_internal_info[_ALLOCATED] = relay.port

    def stop_console(self, task: Task) -> None:
        self._stop(task.node.uuid)
        task.node.driver_internal_info.pop(_ALLOCATED, None)

    def is_running(self, task: Task) -> bool:
        relay = self._relays.get(task.node.uuid)
        return relay is not None and relay.is_alive()

    def get_console(self, task: Task) -> dict[str, str]:
        relay, host = self._relays.get(task.node.uuid), CONF.console.socat_address
        if relay is None:
            raise errors.Conflict(f"The console of node {task.node.label} has just been stopped.")
        if ipaddress.ip_address(host).is_unspecified:
            host = CONF.my_ip or CONF.host
        return {"type": "socat", "url": f"tcp://{netutils.escape_ipv6(host)}:{relay.port}"}

    def close(self) -> None:
        self._stop(*self._relays)

    def _stop(self, *node_uuids: str) -> None:
        relays = [relay for uuid in node_uuids if (relay := self._relays.pop(uuid, None))]
        for relay in relays:
            relay.stop()
        # Long enough to log out of a BMC that answers.
        for relay in relays:
            relay.join(2)


def _chosen_port(node: Node) -> int:
    return DriverInfo(node).integer("ipmi_terminal_port", 0, 0, 65535)
