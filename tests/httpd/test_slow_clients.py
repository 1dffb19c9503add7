"""Clients that send slowly, stop half-way or never read, on the API and on the provisioning listener."""

import http.client
import json
import select
import socket
import uuid
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from ironic_lite import errors
from ironic_lite.httpd import replies, uploads
from ironic_lite.httpd.workers import Workers
from tests.service import Service, eventually

MIB = 2**20
INSPECTION = "/v1/continue_inspection"
BOTH = pytest.mark.parametrize("where", ["url", "provisioning_url"])


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("impatient"), api={"client_timeout": 2}) as running:
        # It also closes idle connections that soon.
        running.api.session.headers["Connection"] = "close"
        yield running
    assert "Traceback" not in running.log


@pytest.fixture
def connect():
    def open_and_send(url, data):
        client = stack.enter_context(socket.socket())
        client.settimeout(60)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", urlsplit(url).port))
        client.sendall(data)
        return client

    with ExitStack() as stack:
        yield open_and_send


def head(method, path, *headers):
    lines = [f"{method} {path} HTTP/1.1", "Host: test", "X-OpenStack-Ironic-API-Version: 1.115", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def post(path, length):
    return head("POST", path, f"Content-Length: {length}")


def status(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        response.read()
        return response.status


def has_reply(client, seconds=0):
    poller = select.poll()
    poller.register(client, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


def is_dropped(client):
    """Told without reading. A client whose window is full learns of it only when it sends."""
    with suppress(OSError):
        client.send(b"\n")
    established = 1
    return client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != established


@BOTH
@pytest.mark.parametrize("length", [100, 100_000])
def test_more_slow_bodies_than_workers_delay_nobody(service, connect, where, length):
    url = getattr(service, where)
    slow = [connect(url, post(INSPECTION, length) + b"{") for _ in range(270)]
    assert status(connect(url, head("GET", "/healthcheck"))) == 200
    assert not any(map(has_reply, slow))
    slow[0].sendall(b'"inventory": {"interfaces": []}}'.ljust(length - 1))
    assert status(slow[0]) == 404


def test_slow_bodies_and_headers_are_timed_out(impatient, connect):
    urls = (impatient.url, impatient.provisioning_url)
    starts = (post(INSPECTION, 1000), post(INSPECTION, MIB), head("POST", INSPECTION, "Transfer-Encoding: chunked"))
    silent = [connect(url, start) for url in urls for start in starts]
    unfinished_headers = [connect(url, b"GET / HTTP/1.1\r\nHost: te") for url in urls]
    trickling = connect(impatient.url, post(INSPECTION, MIB))
    for _ in range(600):
        if has_reply(trickling, 0.1):
            break
        trickling.sendall(b" ")
    assert has_reply(trickling)
    for client in (trickling, *silent):
        assert status(client) == 408
    for client in (*silent, *unfinished_headers):
        assert client.recv(1) == b""


@pytest.mark.parametrize("framing", ["small", "large", "chunked"])
def test_a_body_that_ends_early_does_nothing(service, api, connect, framing):
    def request(name, *, whole):
        body = json.dumps({"driver": "fake-hardware", "name": name}).encode().ljust(100_000 * (framing == "large"))
        if framing == "chunked":
            start = head("POST", "/v1/nodes", "Transfer-Encoding: chunked")
            return start + b"%x\r\n%b\r\n" % (len(body), body) + b"0\r\n\r\n" * whole
        return post("/v1/nodes", len(body) + (not whole)) + body

    cut_name, whole_name = f"cut-{uuid.uuid4()}", f"whole-{uuid.uuid4()}"
    cut = connect(service.url, request(cut_name, whole=False))
    cut.shutdown(socket.SHUT_WR)
    with suppress(ConnectionError):
        assert status(cut) == 400
    assert status(connect(service.url, request(whole_name, whole=True))) == 201
    api.refused(404, "GET", f"/nodes/{cut_name}")


def test_a_large_body_is_refused_before_it_is_sent(service, connect):
    assert status(connect(service.url, post("/v1/nodes", MIB + 1))) == 413
    assert status(connect(service.provisioning_url, post(INSPECTION, 16 * MIB + 1))) == 413
    assert status(connect(service.url, head("PUT", "/v1/nodes/none/states/provision", "Content-Length: 99999"))) == 404


def test_unfinished_bodies_share_a_bounded_memory(service, api, connect):
    size, clients = 16 * MIB, []
    for _ in range(uploads.MOST_BYTES // size + 1):
        clients.append(connect(service.url, post(INSPECTION, size)))
        with suppress(ConnectionError):
            clients[-1].sendall(bytes(size - 1))
    assert status(eventually(lambda: next(filter(has_reply, clients), None))) == 503
    assert api.create_node()
    for client in clients:
        client.close()

    def has_room():
        with suppress(ConnectionError):
            return status(connect(service.url, post(INSPECTION, size) + b"{}".ljust(size))) == 400

    eventually(has_room)


@pytest.fixture(scope="module")
def large_list(impatient):
    """The path of a reply that is larger than the sockets' buffers."""
    for _ in range(8):
        impatient.api.post("/chassis", {"extra": {"text": "x" * 1_000_000}})
    return "/v1/chassis/detail"


def test_a_client_that_does_not_read_is_dropped(impatient, connect, large_list):
    page = connect(impatient.url, head("GET", large_list))
    stream = connect(impatient.url, head("GET", "/v1/notifications?after=0", "Accept: text/event-stream"))
    small_replies = connect(impatient.url, head("GET", "/v1/drivers") * 50)
    eventually(lambda: all(map(is_dropped, (page, stream, small_replies))))
    assert len(impatient.api.get("/chassis/detail")["chassis"]) == 8


@pytest.fixture
def stalled(connect):
    """Gives the name that a server has for a client who reads nothing, that client, and the server's end."""

    def accept():
        client = connect(f"//127.0.0.1:{accept.port}", b"")
        served, (host, port) = listening.accept()
        stack.enter_context(served).setblocking(False)
        served.send(bytes(MIB))
        return f"{host}:{port}", client, served

    with socket.create_server(("127.0.0.1", 0)) as listening, ExitStack() as stack:
        accept.port = listening.getsockname()[1]
        yield accept


def is_shut_down(served):
    return has_reply(served)


def test_the_oldest_unread_replies_make_room(stalled):
    watched = replies.Replies(stalled.port, timeout=600)
    ends = [stalled() for _ in range(3)]
    for name, _, _ in ends:
        watched.watch(name, replies.MOST_BYTES // 2)
    eventually(lambda: watched.drop_slow_readers() or is_shut_down(ends[0][2]))
    assert not any(is_shut_down(served) for _, _, served in ends[1:])


def test_a_stream_is_not_read_ahead_of_its_client(stalled):
    name, _, served = stalled()
    sent = []
    replies.Replies(stalled.port, timeout=0.2).stream(name, [bytes(MIB)] * 100, sent.append)
    assert len(sent) == 2
    assert is_shut_down(served)


def test_requests_wait_for_a_worker_within_a_bound():
    workers, done = Workers(most_running=1, most_waiting=2), []

    def first():
        workers.run(lambda: done.append("second"))
        workers.run(lambda: done.append("third"))
        with pytest.raises(errors.Unavailable):
            workers.run(lambda: done.append("refused"))
        done.append("first")

    workers.run(first)
    workers.run(lambda: done.append("later"))
    assert done == ["first", "second", "third", "later"]
