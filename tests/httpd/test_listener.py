"""Downloads from the provisioning listener."""

import hashlib
import http.client
import os
import socket
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psutil
import pytest
import requests

from ironic_lite.api.routes import ROUTES
from ironic_lite.images.store import Store
from tests.service import eventually

# More than loopback's socket buffers hold, so that a reader that stalls does stall the sender.
SIZE = 16 * 2**20
DATA = os.urandom(SIZE)


@pytest.fixture(scope="module")
def web():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture(scope="module")
def grant(site):
    """Makes URLs for a cached file, with the conductor's own key."""
    image = site.publish("listener.raw", DATA)
    wanted = {"id": image["image_source"], "checksum": image["image_checksum"]}
    site.api.post("/os-aggregates/all/images", {"cache": [wanted]})
    root = site.service.state_path / "cache"
    eventually((root / "used" / wanted["checksum"]).exists)
    store = Store(root, time.time)
    yield lambda seconds=600: f"{site.service.provisioning_url}/images/{store.grant(wanted['checksum'], seconds)}/os"
    store.close()


def test_a_whole_file_and_its_head(web, grant):
    whole, head = web.get(grant()), web.head(grant())
    assert whole.content == DATA
    assert head.content == b""
    for response in (whole, head):
        assert response.status_code == 200
        assert (response.headers["Content-Length"], response.headers["Accept-Ranges"]) == (str(SIZE), "bytes")


@pytest.mark.parametrize(
    ("asked", "first", "last"),
    [
        ("0-0", 0, 0),
        ("100-199", 100, 199),
        (f"{SIZE - 5}-", SIZE - 5, SIZE - 1),
        (f"{SIZE - 5}-{'9' * 25}", SIZE - 5, SIZE - 1),
        ("-7", SIZE - 7, SIZE - 1),
        (f"-{SIZE + 1}", 0, SIZE - 1),
    ],
)
def test_a_range(web, grant, asked, first, last):
    for method in ("HEAD", "GET"):
        response = web.request(method, grant(), headers={"Range": f"bytes={asked}"})
        assert (response.status_code, response.headers["Content-Range"]) == (206, f"bytes {first}-{last}/{SIZE}")
        assert response.headers["Content-Length"] == str(last - first + 1)
    assert response.content == DATA[first : last + 1]


@pytest.mark.parametrize("asked", [f"{SIZE}-", f"{SIZE}-{SIZE + 1}", "-0"])
def test_a_range_past_the_end(web, grant, asked):
    response = web.get(grant(), headers={"Range": f"bytes={asked}"})
    assert (response.status_code, response.headers["Content-Range"]) == (416, f"bytes */{SIZE}")


@pytest.mark.parametrize("header", ["bytes=-", "bytes=5-2", "bytes=a-b", "lines=1-2", "bytes=0-1,5-6"])
def test_anything_but_one_sound_range_gets_the_whole_file(web, grant, header):
    response = web.head(grant(), headers={"Range": header})
    assert (response.status_code, response.headers["Content-Length"]) == (200, str(SIZE))


def test_a_wrong_or_expired_grant_opens_nothing(web, grant):
    url, digest = grant(), hashlib.sha256(DATA).hexdigest()
    token = url.split("/")[-2]
    _, until, signature = token.split("-")
    altered = (f"{digest}-{int(until) + 1}-{signature}", f"{digest}-{until}-{'0' * 32}", digest, token[:-1], "é")
    for wrong in (grant(-1), *(url.replace(token, each) for each in altered)):
        response = web.get(wrong)
        assert (response.status_code, response.text) == (404, "This image URL is wrong or has expired.\n")
        assert web.head(wrong).status_code == 404


def test_none_of_the_operators_api_is_served(web, site):
    node = site.api.create_node()
    private = [route for route in ROUTES if not route.public]
    assert len(private) > 50
    for route in private:
        path = "/".join(node.uuid if part.startswith("{") else part for part in route.path.split("/"))
        url, version = f"{site.service.provisioning_url}/v1{path}", {"X-OpenStack-Ironic-API-Version": "1.115"}
        response = web.request(route.method, url, headers=version)
        assert response.status_code == 404, route
        assert "There is nothing at" in response.text, route


def test_the_api_and_the_listener_answer_while_many_transfers_stall(web, site, grant):
    url = urlsplit(grant())
    with ExitStack() as stack:
        replies = []
        # More than the API and the listener have threads.
        for _ in range(200):
            reader = stack.enter_context(socket.socket())
            reader.settimeout(60)
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
            reader.connect((url.hostname, url.port))
            reader.sendall(f"GET {url.path} HTTP/1.1\r\nHost: conductor\r\nConnection: close\r\n\r\n".encode())
            replies.append(stack.enter_context(reader.makefile("rb")))
        assert {reply.readline() for reply in replies} == {b"HTTP/1.1 200 OK\r\n"}
        assert site.api.create_node().go("manage", "manageable")
        assert web.get(f"{site.service.provisioning_url}/boot.ipxe", timeout=60).text.startswith("#!ipxe")
        assert web.get(url.geturl(), timeout=60).content == DATA
        assert replies[0].read().endswith(DATA)


def test_a_large_range_after_a_small_one_on_the_same_connection(grant):
    url = urlsplit(grant())
    with closing(http.client.HTTPConnection(url.netloc, timeout=60)) as connection:
        for first, last, stays_open in ((5, 9, True), (7, SIZE - 3, False)):
            connection.request("GET", url.path, headers={"Range": f"bytes={first}-{last}"})
            reply = connection.getresponse()
            assert (reply.status, reply.headers["Content-Range"]) == (206, f"bytes {first}-{last}/{SIZE}")
            assert reply.read() == DATA[first : last + 1]
            assert reply.will_close is not stays_open


def test_nothing_follows_the_file_and_no_connection_is_left_behind(site, grant):
    url, ports = urlsplit(grant()), set()
    for reads_all in (True, False) * 5:
        with socket.create_connection((url.hostname, url.port), timeout=60) as client, client.makefile("rb") as reply:
            ports.add(client.getsockname()[1])
            client.sendall(f"GET {url.path} HTTP/1.1\r\nHost: conductor\r\n\r\n".encode())
            assert reply.readline() == b"HTTP/1.1 200 OK\r\n"
            if reads_all:
                assert reply.read().partition(b"\r\n\r\n")[2] == DATA

    def left_behind():
        connections = psutil.Process(site.service.process.pid).net_connections()
        return [each for each in connections if each.laddr.port == url.port and each.raddr and each.raddr.port in ports]

    eventually(lambda: not left_behind())
