"""The API and the conductor, together or apart."""

import fcntl
import ipaddress
import logging
import socket
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from oslo_config import cfg
from oslo_utils import netutils

from ironic_lite import errors
from ironic_lite.api import app, routes
from ironic_lite.conf import CONF, provisioning_url
from ironic_lite.db import engine, schema, secret_keys
from ironic_lite.httpd.gateway import Gateway
from ironic_lite.pause import PAUSE
from ironic_lite.rpc import client, transport
from ironic_lite.runtime import frontend, http, option_check, process
from ironic_lite.runtime.tls import Tls, listener_tls_files, tls_files

LOG = logging.getLogger(__name__)

_API_THREADS = 256
_LISTENER_THREADS = 16
# A BMC may leave an ISO unread for minutes while its server starts. A download holds only a small buffer.
_LONGEST_DOWNLOAD_PAUSE = 3600


def _start_api(stack: ExitStack, *, with_conductor: bool) -> None:
    # Whatever can be wrong with the API is found before a conductor takes any work.
    frontend.choose_address()
    application, tls = frontend.build(), tls_files()
    listening, timeout = _bind_api(stack), CONF.api.client_timeout
    server = http.Server(listening, header_timeout=timeout, send_timeout=timeout)
    if with_conductor:
        _start_conductor(stack)
    gateway = Gateway(application, app.error_response, address=server.address, workers=_API_THREADS, timeout=timeout)
    server.serve(gateway.handle, _API_THREADS, tls)
    stack.callback(server.stop, 5)
    place = f"{netutils.escape_ipv6(CONF.api.host_ip)}:{CONF.api.port}"
    LOG.info(
        "The API is at %s://%s", "https" if tls else "http", f"unix:{path}" if (path := CONF.api.unix_socket) else place
    )


def _bind_api(stack: ExitStack) -> socket.socket:
    if not CONF.api.unix_socket:
        return http.bind(CONF.api.host_ip, CONF.api.port, "[api] host_ip and port")
    path, mode = Path(CONF.api.unix_socket), CONF.api.unix_socket_mode
    listening = http.bind_unix(path, int(mode, 8) if mode else None, "[api] unix_socket")
    stack.callback(path.unlink, missing_ok=True)
    return listening


def _start_listener(stack: ExitStack) -> None:
    address = CONF.provisioning.host_ip or CONF.my_ip
    option = "[provisioning] host_ip" if CONF.provisioning.host_ip else "my_ip"
    try:
        listening = http.bind(address, CONF.provisioning.port, f"{option} and [provisioning] port")
    except http.PortTaken:
        chosen = CONF.get_location("port", "provisioning")
        if not ipaddress.ip_address(address).is_loopback or (chosen and chosen.location != cfg.Locations.opt_default):
            raise
        listening = http.bind(address, 0, option)
    CONF.set_override("port", listening.getsockname()[1], "provisioning")
    _serve_listener(stack, listening, None)
    if tls := listener_tls_files():
        listening = http.bind(address, CONF.provisioning.tls_port, f"{option} and [provisioning] tls_port")
        _serve_listener(stack, listening, tls)
    LOG.info("Servers boot from %s/boot.ipxe", provisioning_url())


def _serve_listener(stack: ExitStack, listening: socket.socket, tls: Tls | None) -> None:
    from ironic_lite.conductor.listener import Listener

    timeout = CONF.api.client_timeout
    server = http.Server(listening, header_timeout=timeout, send_timeout=_LONGEST_DOWNLOAD_PAUSE)
    gateway = Gateway(
        routes.build_for_agents(),
        app.error_response,
        address=server.address,
        workers=_LISTENER_THREADS,
        timeout=timeout,
    )
    server.serve(Listener(gateway).handle, _LISTENER_THREADS + Listener.WAITING_DOWNLOADS, tls)
    stack.callback(server.stop, 0)


def _start_conductor(stack: ExitStack) -> None:
    from ironic_lite.conductor.service import Conductor

    conductor = Conductor()
    option_check.warn_of_unknown_options()
    if CONF.my_ip:
        _start_listener(stack)
    conductor.start()
    stack.callback(conductor.stop)


def start_embedded(stack: ExitStack) -> None:
    lock = stack.enter_context((Path(CONF.state_path) / "lock").open("w"))
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise errors.ConfigurationError(
            f"Another ironic-lite is running with the state_path {CONF.state_path}. Stop that one first."
        ) from None
    transport.run_in_process()
    engine.wait_for_server(process.STOP)
    schema.upgrade(stopped_host=CONF.host)
    engine.limit_waits()
    secret_keys.start()
    _start_api(stack, with_conductor=True)


def serve(arguments: Sequence[str]) -> None:
    def start(stack: ExitStack) -> None:
        paused_help = "Answer reads, but touch no hardware until `ironic-lite resume`. Use it after a restore."
        CONF.register_cli_opt(cfg.BoolOpt("paused", default=False, help=paused_help))
        process.configure(arguments, "ironic-lite serve")
        option_check.check_at_start()
        if CONF.paused:
            PAUSE.begin()
        start_embedded(stack)

    process.run(start)


def api() -> None:
    def start(stack: ExitStack) -> None:
        process.configure(sys.argv[1:], "ironic-lite-api")
        option_check.check_at_start_in_a_cluster()
        option_check.warn_of_unknown_options()
        process.join_cluster()
        client.prepare()
        _start_api(stack, with_conductor=False)

    process.run(start)


def conductor() -> None:
    def start(stack: ExitStack) -> None:
        process.configure(sys.argv[1:], "ironic-lite-conductor")
        option_check.check_at_start_in_a_cluster()
        process.join_cluster()
        _start_conductor(stack)

    process.run(start)
