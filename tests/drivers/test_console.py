"""Serial consoles: the API, the relay to Serial-over-LAN, and restoring."""

import socket
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.openipmi import OpenIpmi
from tests.service import Service, eventually, free_port
from tests.site import Site


def switch(node, enabled):
    node.api.put(f"{node.path}/states/console", {"enabled": enabled})
    return node.api.get(f"{node.path}/states/console")


def open_console(node):
    info = switch(node, True)["console_info"]
    url = urlsplit(info["url"])
    assert (info["type"], url.scheme, url.hostname) == ("socat", "tcp", "127.0.0.1")
    return url.port


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=30)


def is_listening(port):
    # Connecting would take the console.
    with open("/proc/net/tcp") as table:  # noqa: PTH123
        return f"0100007F:{port:04X} 00000000:0000 0A" in table.read()


def read(link, size):
    found = b""
    while len(found) < size and (more := link.recv(size - len(found))):
        found += more
    return found


def echoes(link, text=b"hello"):
    link.sendall(text)
    return read(link, len(text)) == text


def database(service):
    return service.state_path / "ironic-lite.db"


def announced(service, node):
    query = "SELECT event_type FROM outbox WHERE node_uuid = ? AND event_type LIKE '%console%' ORDER BY id"
    with closing(sqlite3.connect(database(service))) as connection:
        return [row[0].removeprefix("baremetal.node.console_") for row in connection.execute(query, [node.uuid])]


def running_server(site, **options):
    server, node = site.enrol(**options)
    server.power_on()
    eventually(lambda: "no bootable disk" in server.events)
    return server, node


def test_traffic_goes_both_ways(site):
    server, node = running_server(site)
    assert node["console_interface"] == "ipmitool-socat"
    assert site.api.get(f"{node.path}/states/console") == {"console_enabled": False, "console_info": None}
    port = open_console(node)
    assert open_console(node) == port
    with connect(port) as link:
        assert echoes(link, bytes(range(256)) * 20)
        site.fleet.call(lambda: server.print("login:"))
        assert read(link, 8) == b"login:\r\n"
        # Power commands have a session of their own.
        assert site.api.get(f"{node.path}/management/boot_device")["boot_device"] == "disk"
        with connect(port) as second:
            assert b"in use" in second.recv(100)
        assert echoes(link)
    with connect(port) as link:
        assert echoes(link)
        assert switch(node, "false") == {"console_enabled": False, "console_info": None}
        assert link.recv(1) == b""
    assert not is_listening(port)
    eventually(lambda: not server.console_readers)
    assert announced(site.service, node) == ["set.start", "set.end"] * 2


def test_lost_packets_neither_drop_nor_double_bytes(site):
    server, node = running_server(site)
    with connect(open_console(node)) as link:
        assert echoes(link)
        server.bmc.loss = 0.2
        assert echoes(link, bytes(range(256)) * 6)
        server.bmc.loss = 0
    switch(node, False)


def test_openipmi_session_after_session(site, tmp_path):
    with OpenIpmi(tmp_path) as bmc:
        node = site.api.create_node("ipmi", driver_info=bmc.driver_info)
        port = open_console(node)
        with bmc.serial.accept()[0] as serial:
            serial.settimeout(30)
            for _ in range(4):
                with connect(port) as link:
                    link.sendall(b"root\r")
                    assert read(serial, 5) == b"root\r"
                    serial.sendall(b"0123456789" * 60)
                    assert read(link, 600) == b"0123456789" * 60
        switch(node, False)


def test_a_client_is_not_told_about_the_bmc_and_a_new_password_is_used(site):
    server, node = running_server(site)
    port = open_console(node)
    server.options.password = "rotated"
    with connect(port) as link:
        assert read(link, 200).strip() == b"[The console is unavailable. The conductor's log says why.]"
    assert f"{node.uuid} is unavailable: Cannot log in" in site.service.log
    node.patch(driver_info=server.driver_info)
    with connect(port) as link:
        assert echoes(link)
    switch(node, False)


def test_a_chosen_port_and_one_that_is_taken(site):
    server, node = site.enrol()
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        node.patch(driver_info=server.driver_info | {"ipmi_terminal_port": str(port)})
        assert switch(node, True)["console_enabled"] is False
        assert f"Cannot listen on port {port}" in node["last_error"]
    assert open_console(node) == port
    assert node["last_error"] is None
    assert announced(site.service, node) == ["set.start", "set.error", "set.start", "set.end"]
    node.patch(driver_info={"ipmi_terminal_port": "telnet"})
    assert switch(node, False)["console_enabled"] is False
    node.patch(driver_info=server.driver_info | {"ipmi_terminal_port": "telnet"})
    assert "ipmi_terminal_port" in site.api.refused(400, "PUT", f"{node.path}/states/console", {"enabled": True})


def test_undeploying_ends_the_tenants_console(site):
    _, node = site.enrol()
    port = open_console(node.make_active())
    assert node.go("deleted", "available")["console_enabled"] is False
    assert not is_listening(port)


@pytest.mark.parametrize("body", [{}, {"enabled": "maybe"}, {"enabled": None}, {"enabled": True, "port": 1}])
def test_bad_requests(api, body):
    node = api.create_node()
    api.refused(400, "PUT", f"{node.path}/states/console", body)
    assert node["console_enabled"] is False


def test_the_cli(service):
    node = service.api.create_node("ipmi", driver_info={"ipmi_address": "127.0.0.1"})
    service.openstack("node", "console", "enable", node.uuid)
    assert "tcp://127.0.0.1:" in service.openstack("node", "console", "show", node.uuid)
    reply = service.api.request("PUT", f"{node.path}/states/console", {"enabled": False})
    assert (reply.status_code, reply.headers["Location"]) == (202, f"{service.url}/v1{node.path}/states/console")


def test_consoles_follow_their_nodes_through_a_crash_a_move_and_deletion(tmp_path):
    quick = {"heartbeat_interval": 0.2}
    with Site(tmp_path, conductor=quick) as site:
        first = site.service
        server, node = running_server(site)
        other, unlucky = site.enrol()
        unlucky.patch(driver_info=other.driver_info | {"ipmi_terminal_port": free_port()})
        port, lost_port = open_console(node), open_console(unlucky)
        with connect(port) as link:
            assert echoes(link)
            first.kill()
            assert link.recv(1) == b""
        assert not is_listening(port)

        with socket.create_server(("127.0.0.1", lost_port)):
            first.start()
            assert "Cannot listen" in unlucky.until(lambda found: not found["console_enabled"])["last_error"]
        assert announced(first, unlucky)[2:] == ["restore.start", "restore.error"]
        eventually(lambda: announced(first, node)[2:] == ["restore.start", "restore.end"])
        # The BMC still believes in the session of the killed conductor.
        assert server.console_readers
        with connect(port) as link:
            assert echoes(link)

        with Service(
            tmp_path / "second",
            DEFAULT={"host": "second"},
            conductor=quick | {"conductor_group": "far"},
            database={"connection": f"sqlite:///{database(first)}"},
            console={"socat_address": "127.0.0.2"},
        ):
            node.patch(conductor_group="far")
            eventually(
                lambda: not is_listening(port) and announced(first, node)[4:] == ["restore.start", "restore.end"]
            )
            with socket.create_connection(("127.0.0.2", port), timeout=30) as link:
                assert echoes(link)
                site.api.delete(node.path)
                assert link.recv(1) == b""
    assert "Traceback" not in first.log
