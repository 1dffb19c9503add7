"""A cluster of real processes on a private broker and database, with simulated servers."""

import hashlib
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import sqlalchemy as sa

from ironic_lite.simulator import Fleet, Step
from ironic_lite.simulator.disk import build_qcow2
from tests.origin import Origin
from tests.peers import MariaDB, PostgreSQL, RabbitMQ
from tests.service import BIN, Service, eventually
from tests.site import CONTENT, Site, holds_image
from tests.steps import agent_steps, step, steps_done

DATABASES = {"mariadb": MariaDB, "postgresql": PostgreSQL}
# Steps that are not safe to repeat.
REBOOT = step("reboot", "power")
FLASH = Step("flash", ["service"])


def chosen_database(default):
    """TEST_DATABASE runs the same tests on the other one."""
    return DATABASES[os.environ.get("TEST_DATABASE", default)]


def each(function, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(function, items))


class Cluster(ExitStack):
    """`options` go to every process; the time-outs of leases are the defaults."""

    def __init__(self, directory, database, hosts=("c1", "c2"), by_host=None, programs=BIN, **options):
        super().__init__()
        self.directory, self.options, self.programs = directory, options, programs
        with ExitStack() as stack:
            self.origin = stack.enter_context(Origin())
            for name in ("kernel", "ramdisk"):
                self.origin.add(name, name.encode() * 1000)
            build_qcow2(directory / "os.qcow2", CONTENT)
            image = (directory / "os.qcow2").read_bytes()
            url = self.origin.add("os.qcow2", image)
            self.image = {"image_source": url, "image_checksum": hashlib.sha256(image).hexdigest()}
            self.broker, self.database = each(stack.enter_context, (RabbitMQ(), database()))
            dbsync = self.process("dbsync", "dbsync", "upgrade")
            assert dbsync.run_to_end() == 0, dbsync.log
            self.conductors = {host: self.process(host, "conductor", **(by_host or {}).get(host, {})) for host in hosts}
            self.front = self.process("api", "api")
            self.api = self.front.api
            each(stack.enter_context, [self.front, *self.conductors.values()])
            self.fleet = stack.enter_context(Fleet(directory / "fleet"))
            self.boot_from(hosts[0])
            self.await_ring(*hosts)
            self.push(stack.pop_all())

    def process(self, host, program, *arguments, **options):
        own = {
            "DEFAULT": {"transport_url": self.broker.url, "host": host, "debug": False},
            "database": {"connection": self.database.url},
            "conductor": {f"deploy_{part}": self.origin.url(part) for part in ("kernel", "ramdisk")}
            | {"interrupted_boot_timeout": 5},
        }
        for layer in (self.options, options):
            own |= {group: own.get(group, {}) | values for group, values in layer.items()}
        return Service(
            self.directory / host, command=(f"ironic-lite-{program}", *arguments), programs=self.programs, **own
        )

    def boot_from(self, host):
        """What the site's DHCP or floating address does when a conductor goes."""
        self.fleet.boot_url = f"{self.conductors[host].provisioning_url}/boot.ipxe"

    def await_ring(self, *hosts):
        def serving():
            return set(self.api.get("/drivers/fake-hardware")["hosts"])

        eventually(lambda: serving() == set(hosts), describe=serving)

    def enrol(self, **options):
        return Site.enrol(self, extra_steps=[FLASH], **options)

    def on(self, host, *, simulated=False, **fields):
        """A new node that `host` serves, after its server if it is simulated."""
        while True:
            server, node = self.enrol() if simulated else (None, self.api.create_node(**fields))
            if node["conductor"] == host:
                return (server, node) if simulated else node
            self.api.delete(node.path)

    def query(self, sql, **parameters):
        with self.database.connect() as connection:
            return connection.execute(sa.text(sql), parameters).all()

    @contextmanager
    def frozen(self, host):
        process = self.conductors[host].process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)


class Caught:
    """Nodes of one conductor, each stopped at another kind of moment. Its steps must be `slow_steps`."""

    # name: the state that it must reach, and the steps that its agent must have begun
    ON_AGENTS = {
        "booting": ("active", ["write_image"]),
        "installing": ("active", ["write_image"]),
        "erasing": ("available", ["erase_devices_metadata", "erase_devices"]),
        "flashing": ("active", ["flash"]),
    }

    def __init__(self, cluster, host):
        self.cluster, self.servers, self.nodes = cluster, {}, {}
        for name in self.ON_AGENTS:
            self.servers[name], self.nodes[name] = cluster.on(host, simulated=True)
        each(lambda node: node.make_active(), self.nodes.values())
        for name in ("deploying", "cleaning"):
            self.nodes[name] = cluster.on(host, automated_clean=False).make_available()
        self.nodes["cleaning"].go("manage", "manageable")
        for name in ("servicing", "unrepeatable"):
            self.nodes[name] = adopted(cluster.on(host))

    def catch_on_agents(self):
        servers, nodes = self.servers, self.nodes
        self.marks = {name: len(server.events) for name, server in servers.items()}
        gated = {"installing": "write_image", "erasing": "erase_devices", "flashing": "flash"}
        self.gates = [servers[name].gate(name_of_step) for name, name_of_step in gated.items()]
        servers["booting"].options.boot_delay = 600
        nodes["booting"].go("rebuild", "wait call-back")
        nodes["installing"].send("rebuild")
        nodes["erasing"].send("deleted")
        nodes["flashing"].send("service", service_steps=[step("flash")])
        for name, last in gated.items():
            eventually(lambda name=name, last=last: last in agent_steps(servers[name], self.marks[name]))

    def catch_running(self):
        nodes, logging = self.nodes, [step("log_passthrough", "vendor")]
        sent = {
            "deploying": ("active", {}),
            "cleaning": ("clean", {"clean_steps": logging}),
            "servicing": ("service", {"service_steps": logging}),
            "unrepeatable": ("service", {"service_steps": [REBOOT]}),
        }
        each(lambda name: nodes[name].send(sent[name][0], **sent[name][1]), sent)
        for name in sent:
            nodes[name].until(lambda node: node["deploy_step"] or node["clean_step"] or node["service_step"])

    def let_go(self):
        self.servers["booting"].options.boot_delay = 0
        for gate in self.gates:
            gate.set()

    def check_agents_finish(self):
        for name, (state, steps) in self.ON_AGENTS.items():
            server = self.servers[name]
            self.nodes[name].reaches(state, 120)
            begun = agent_steps(server, self.marks[name])
            # A download from a conductor that was away is made again.
            assert begun == steps or (name == "installing" and begun == steps * 2), name
            assert server.events[self.marks[name] :].count("boot agent") == 1, name
            assert holds_image(server.disk) == (state == "active"), name

    def check_repeatable_steps_finish(self):
        for name, state, last in (
            ("deploying", "active", "deploy"),
            ("cleaning", "manageable", "log_passthrough"),
            ("servicing", "active", "log_passthrough"),
        ):
            self.nodes[name].reaches(state, 120)
            assert steps_done(self.nodes[name]).count(last) == 1, name


def slow_steps(seconds):
    """For the fake steps that Caught runs."""
    return {f"{kind}_delay": seconds for kind in ("power", "vendor")}


def adopted(node):
    """Active, without a slow step."""
    node.go("manage", "manageable")
    node.go("adopt", "active")
    return node


def timed(request, *arguments, **options):
    """A response, and the seconds that it took."""
    began = time.monotonic()
    return request(*arguments, **options), time.monotonic() - began


def assert_refused(api, method, path, body=None, within=5):
    response, seconds = timed(api.request, method, path, body)
    assert response.status_code == 503, f"{method} {path}: {response.status_code} {response.text}"
    assert seconds < within
    assert int(response.headers["Retry-After"]) > 0
    assert not re.search("select|update |sql|psycopg", response.text, re.IGNORECASE), response.text
