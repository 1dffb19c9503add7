"""`ironic-lite discover`, against simulated BMCs on loopback addresses and against OpenIPMI."""

import itertools
import time
from types import SimpleNamespace

import pytest

from ironic_lite.cli.discover import scan
from ironic_lite.conf import CONF
from ironic_lite.simulator import Fleet, rmcp
from ironic_lite.simulator.ipmi import IpmiBMC
from ironic_lite.simulator.redfish.bmc import RedfishBMC
from ironic_lite.simulator.redfish.protocol import ROOT, SYSTEM, Quirk, Reply
from tests.cli.test_bmc_commands import replay
from tests.commands import ironic_lite
from tests.drivers.test_redfish import self_signed
from tests.openipmi import OpenIpmi
from tests.service import NodeClient, Service

PASSWORD = "open-sesame-42"
SESSIONS = f"{ROOT}/SessionService/Sessions"
_networks = itertools.count(1)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its own, because nodes of other tests have BMCs on 127.0.0.1 and the same simulated MACs."""
    with Service(tmp_path_factory.mktemp("discover")) as running:
        yield running
    assert "Traceback" not in running.log


@pytest.fixture(autouse=True)
def no_nodes(api):
    for node in api.get("/nodes")["nodes"]:
        api.delete(f"/nodes/{node['uuid']}")


@pytest.fixture
def rack(tmp_path):
    """add(3, "ipmi") puts a BMC on the third address of a network that no other test uses."""
    network = f"127.77.{next(_networks)}"

    def add(host, bmc, **options):
        return fleet.add(bmc=bmc, bmc_address=f"{network}.{host}", **{"password": PASSWORD} | options)

    def search():
        ports = {"redfish": [], "ipmi": []}
        for server in fleet.servers:
            ports[server.driver].append(port_of(server))
        flags = [f"--{protocol}-port={','.join(each)}" for protocol, each in ports.items() if each]
        only = [f"--protocol={fleet.servers[0].driver}"] if len(flags) == 1 else []
        return [f"{network}.0/29", *flags, *only, *(["--http"] if ports["redfish"] else [])]

    with Fleet(tmp_path / "fleet") as fleet:
        yield SimpleNamespace(add=add, search=search, fleet=fleet)


def port_of(server):
    return str(server.bmc.port) if server.driver == "ipmi" else server.bmc.url.rpartition(":")[2]


@pytest.fixture
def discover(service):
    def run(*arguments, answer="", password=PASSWORD):
        login = ["--username=admin", "--password-stdin", "--endpoint", service.url]
        try:
            done = ironic_lite("discover", "--rate=500", *login, *arguments, stdin=f"{password}\r\n{answer}")
        finally:
            CONF.clear_override("verify_ca", "redfish")
        assert PASSWORD not in done.out + done.err
        return done

    return run


@pytest.fixture
def seen(monkeypatch):
    """What reaches the simulated BMCs: each login that is tried, and each request that is no GET or no login."""
    seen = SimpleNamespace(logins=[], redfish_writes=[], ipmi_commands=set())
    answer, authenticate, execute = RedfishBMC._answer, IpmiBMC._authenticate, IpmiBMC._execute

    def note_redfish(bmc, method, target, headers, body):
        if method == "POST" or ("authorization" in headers and target.rstrip("/") != ROOT):
            seen.logins.append(bmc.server)
        if method != "GET" and not target.startswith(SESSIONS):
            seen.redfish_writes.append(target)
        return answer(bmc, method, target, headers, body)

    def note_ipmi_login(bmc, kind, request):
        seen.logins += [bmc.server] * (kind == rmcp.RAKP1)
        return authenticate(bmc, kind, request)

    def note_ipmi(bmc, session, netfn, number, data):
        seen.ipmi_commands.add((netfn, number))
        return execute(bmc, session, netfn, number, data)

    monkeypatch.setattr(RedfishBMC, "_answer", note_redfish)
    monkeypatch.setattr(IpmiBMC, "_authenticate", note_ipmi_login)
    monkeypatch.setattr(IpmiBMC, "_execute", note_ipmi)
    return seen


def names(api):
    return sorted(node["name"] for node in api.get("/nodes")["nodes"])


def statuses(done):
    return [(row["name"], row["status"]) for row in done.json]


def test_it_only_reads_enrols_working_nodes_and_enrols_nothing_twice(api, rack, discover, seen):
    servers = [rack.add(1, "redfish", make="dell"), rack.add(2, "ipmi"), rack.add(5, "redfish")]
    # The BMC at the first address speaks IPMI too.
    rack.add(1, "ipmi")
    api.create_node(name="web-01")
    done = discover(*rack.search(), "--name=web-{number:02}", answer="y\n")
    assert done.status == 0, done.err
    for text in (*(server.serial for server in servers), servers[0].mac, "Dell Inc."):
        assert text in done.out
    assert set(seen.logins) == set(servers)
    assert not seen.redfish_writes
    # The device's ID, its FRU inventory, and the commands of a session.
    assert seen.ipmi_commands <= {(6, 0x01), (10, 0x10), (10, 0x11), (6, 0x38), (6, 0x3B), (6, 0x3C)}
    assert [server.bmc.open_sessions for server in servers if server.driver == "redfish"] == [0, 0]
    nodes = [api.get(f"/nodes/web-0{number}") for number in (2, 3, 4)]
    assert [node["driver"] for node in nodes] == ["idrac", "ipmi", "redfish"]
    assert {(port["node_uuid"], port["address"]) for port in api.get("/ports/detail")["ports"]} == {
        (nodes[0]["uuid"], servers[0].mac),
        (nodes[2]["uuid"], servers[2].mac),
    }

    seen.logins.clear()
    again = discover(*rack.search(), "--yes", "--json")
    assert (again.status, statuses(again)) == (0, [(node["name"], "known") for node in nodes])
    assert not seen.logins
    assert len(names(api)) == 4
    for node in nodes:
        NodeClient(api, node["uuid"]).go("manage", "manageable")


def test_only_what_is_confirmed_is_enrolled(api, rack, discover):
    servers = [rack.add(host, "redfish") for host in (1, 2, 3)]
    for answer in ("", "n\n", "7\n"):
        assert discover(*rack.search(), answer=answer).status == 1
    assert discover(*rack.search(), "--dry-run", "--yes").status == 0
    assert names(api) == []
    assert discover(*rack.search(), "--name={serial}", answer="1,3\n").status == 0
    assert names(api) == [servers[0].serial, servers[2].serial]


def test_a_wrong_login_is_tried_once_for_each_address(api, rack, discover, seen):
    wrong = {"password": "another-one"}
    refusing = [
        rack.add(1, "redfish", **wrong),
        rack.add(2, "redfish", quirks=[Quirk.NO_SESSIONS], **wrong),
        rack.add(3, "ipmi", **wrong),
        rack.add(4, "ipmi", username="root"),
    ]
    rack.add(1, "ipmi", **wrong)
    on_one_address = [rack.add(5, "redfish", **wrong), rack.add(5, "redfish", **wrong)]
    rack.add(6, "redfish")
    done = discover(*rack.search(), "--yes", "--json")
    assert (done.status, statuses(done)) == (3, [(None, "failed")] * 6 + [("node-1", "enrolled")])
    assert [seen.logins.count(server) for server in refusing] == [1, 1, 1, 1]
    assert sum(map(seen.logins.count, on_one_address)) == 1
    assert len(seen.logins) == 6


def test_what_is_no_bmc_is_not_given_the_password(rack, discover, seen):
    for host, reply in enumerate([Reply(401), Reply(404), Reply(200, {"hello": "world"})], 1):
        rack.add(host, "redfish").bmc.overrides[ROOT] = reply
    done = discover(*rack.search(), "--yes", "--json")
    assert (done.status, statuses(done), seen.logins) == (3, [(None, "unsure")], [])


def test_a_server_is_known_by_its_mac_its_serial_number_or_its_bmcs_host_name(api, rack, discover):
    by_mac, by_serial, first, twin = (rack.add(host, "redfish" if host == 1 else "ipmi") for host in (1, 2, 3, 4))
    twin.serial = first.serial
    for host in (5, 6):
        rack.add(host, "ipmi").serial = "0123456789"
    api.post("/ports", {"node_uuid": api.create_node(name="mac").uuid, "address": by_mac.mac})
    api.create_node(name="serial", driver_info={"fake_serial_number": by_serial.serial}).go("manage", "manageable")
    api.post("/nodes/serial/refresh")
    expected = [("mac", "known"), ("serial", "known"), ("node-1", "enrolled"), ("node-1", "known")]
    assert statuses(discover(*rack.search(), "--yes", "--json")) == [
        *expected,
        *[("node-2", "enrolled"), ("node-3", "enrolled")],
    ]
    assert {row["status"] for row in discover(*rack.search(), "--yes", "--json").json} == {"known"}

    local = rack.fleet.add(bmc="redfish", bmc_address="127.0.0.1", password=PASSWORD)
    api.create_node("redfish", name="named", driver_info={"redfish_address": f"http://localhost:{port_of(local)}"})
    search = ["127.0.0.1", "--protocol=redfish", "--http", "--redfish-port", port_of(local), "--include-enrolled"]
    assert statuses(discover(*search, "--yes", "--json")) == [("named", "known")]


@pytest.mark.parametrize("bmc", ["redfish", "ipmi"])
def test_it_searches_ipv6(api, rack, discover, bmc):
    server = rack.fleet.add(bmc=bmc, bmc_address="::1", password=PASSWORD)
    search = ["::1/128", f"--protocol={bmc}", f"--{bmc}-port={port_of(server)}", *["--http"] * (bmc == "redfish")]
    assert statuses(discover(*search, "--yes", "--json")) == [("node-1", "enrolled")]
    assert statuses(discover(*search, "--yes", "--json")) == [("node-1", "known")]
    NodeClient(api, "node-1").go("manage", "manageable")


def test_each_system_behind_a_certificate_is_enrolled_once_that_is_trusted(api, rack, discover, tmp_path):
    paths = [f"{SYSTEM}-{number}" for number in (1, 2)]
    recording = {
        ROOT: {"RedfishVersion": "1.6.0", "Systems": {"@odata.id": f"{ROOT}/Systems"}},
        f"{ROOT}/Systems": {"Members": [{"@odata.id": path} for path in paths]},
        **{path: {"PowerState": "Off", "Model": "Blade\x1b[2J"} for path in paths},
    }
    tls, certificate = self_signed(tmp_path / "ca"), tmp_path / "ca/bmc.pem"
    url = replay(rack.fleet, recording, tls)
    search = ["127.0.0.1", "--protocol=redfish", "--redfish-port", url.rpartition(":")[2]]
    assert statuses(discover(*search, "--yes", "--json")) == [(None, "failed")]
    done = discover(*search, "--insecure", answer="2\n")
    assert "\x1b" not in done.out
    assert api.get("/nodes/node-2")["driver_info"]["redfish_verify_ca"] is False
    done = discover(*search, "--ca-file", certificate, "--include-enrolled", "--yes", "--json")
    assert statuses(done) == [("node-1", "enrolled"), ("node-2", "known")]
    info = api.get("/nodes/node-1")["driver_info"]
    assert (info["redfish_system_id"], info["redfish_verify_ca"]) == (paths[0], str(certificate))


def test_it_enrols_openipmi(api, discover, tmp_path):
    with OpenIpmi(tmp_path) as bmc:
        search = ["127.0.0.1", "--protocol=ipmi", "--ipmi-port", bmc.port, "--name=bmc-{address}", "--yes", "--json"]
        assert statuses(discover(*search)) == [(None, "failed")]
        assert statuses(discover(*search, password="secret")) == [("bmc-127-0-0-1", "enrolled")]
        assert bmc.events == []
        assert NodeClient(api, "bmc-127-0-0-1").go("manage", "manageable")["power_state"] == "power off"


def test_a_server_that_cannot_be_named_is_left_out(rack, discover):
    for host in (1, 2):
        rack.add(host, "redfish")
    assert statuses(discover(*rack.search(), "--name=same", "--yes", "--json")) == [
        ("same", "enrolled"),
        (None, "failed"),
    ]


@pytest.mark.parametrize(
    "flag",
    [
        *("--name={nope}", "--name={number.real}", "--name=a b", "--name={", "--name={serial:9999999999}"),
        *("--rate=501", "--redfish-port=0", "--redfish-port=1-65535", "--ipmi-port=623", "--insecure", "--json"),
        *("--driver-info=redfish_auth_type=maybe", "--driver-info=ipmi_priv_level=user", "--username="),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(rack, discover, monkeypatch, flag):
    rack.add(1, "redfish")
    monkeypatch.setattr(scan.Scanner, "probe", lambda *_: pytest.fail("A probe was sent."))
    assert discover(*rack.search(), flag).status == 1


def test_probes_keep_to_the_rate(rack, discover):
    rack.add(1, "redfish")
    started = time.monotonic()
    assert discover(*rack.search(), "--rate=10", "--dry-run").status == 0
    # Six probes and a login. A slow machine only takes longer.
    assert time.monotonic() - started >= 0.6
