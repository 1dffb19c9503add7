"""Private RabbitMQ, MariaDB and PostgreSQL servers on loopback, from Debian's programs.

    with RabbitMQ() as broker:
        broker.url; broker.stop(); broker.start(); broker.kill()

Data and port stay the same across `start`s.
"""

import os
import pwd
import random
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import amqp
import sqlalchemy as sa

from tests.programs import require
from tests.service import eventually, free_port


def children_of(parent):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == parent:
                found.append(int(path.parent.name))
    return found


def _signal(processes, number):
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


class Peer:
    programs = ()
    stop_signal = signal.SIGTERM
    not_ready = ()  # what `probe` raises until the server is up

    def __init__(self):
        require(*self.programs)
        self.port = free_port()
        self.process = None
        self.env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}

    def __enter__(self):
        # Not pytest's directory: PostgreSQL refuses root, and no other user can enter that one.
        self.directory = Path(tempfile.mkdtemp(prefix="peer-"))
        self.env["HOME"] = str(self.directory)
        self._account = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        try:
            self.prepare()
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def spawn(self, *command):
        with (self.directory / "log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.directory, env=self.env, **streams, **self._account)

    def run(self, *command):
        assert self.spawn(*command).wait() == 0, self.log

    def start(self):
        def is_ready():
            assert self.process.poll() is None, self.log
            with suppress(*self.not_ready):
                self.probe()
                return True

        self.process = self.spawn(*self.command())
        eventually(is_ready, 120, lambda: self.log)
        return self

    def stop(self):
        """A clean shutdown."""
        self.process.send_signal(self.stop_signal)
        self.process.wait(120)

    @contextmanager
    def frozen(self):
        """It hangs, with its connections open."""
        self.process.send_signal(signal.SIGSTOP)
        family = [self.process.pid, *children_of(self.process.pid)]
        try:
            _signal(family, signal.SIGSTOP)
            yield
        finally:
            _signal(family, signal.SIGCONT)

    def kill(self):
        """A crash."""
        if self.process:
            self.process.kill()
            self.process.wait()


class RabbitMQ(Peer):
    """It has its own port mapper and Erlang cookie."""

    programs = ("/usr/lib/rabbitmq/bin/rabbitmq-server", "epmd")
    not_ready = (OSError, amqp.exceptions.AMQPError)
    _mapper = None

    @property
    def url(self):
        return f"rabbit://guest:guest@127.0.0.1:{self.port}/"

    def prepare(self):
        # The size is RabbitMQ 4's default.
        settings = f"listeners.tcp.1 = 127.0.0.1:{self.port}\nmax_message_size = {16 * 2**20}\n"
        (self.directory / "rabbitmq.conf").write_text(settings)
        (self.directory / "plugins").write_text("[].\n")
        files = {
            "CONF_ENV_FILE": "env.conf",
            "CONFIG_FILE": "rabbitmq.conf",
            "ADVANCED_CONFIG_FILE": "advanced.config",
            "ENABLED_PLUGINS_FILE": "plugins",
            "MNESIA_BASE": "data",
            "LOG_BASE": "logs",
        }
        self.env |= {f"RABBITMQ_{name}": str(self.directory / file) for name, file in files.items()} | {
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": f"peer{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_LOGS": "-",
            # For every Erlang machine that the broker starts: loopback only, no daemon, no busy waiting.
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} "
            "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none",
            # The script then becomes the broker, so that signals reach it.
            "RUNNING_UNDER_SYSTEMD": "true",
        }
        self._mapper = self.spawn("epmd")

    def __exit__(self, *_):
        super().__exit__()
        if self._mapper:
            self._mapper.kill()
            self._mapper.wait()

    def command(self):
        return self.programs[:1]

    def probe(self):
        with amqp.Connection(f"127.0.0.1:{self.port}", connect_timeout=5) as connection:
            connection.channel()


class Database(Peer):
    not_ready = (sa.exc.OperationalError,)

    def connect(self):
        return sa.create_engine(self.url, poolclass=sa.NullPool).connect()

    def probe(self):
        self.connect().close()


class MariaDB(Database):
    programs = ("mariadbd", "mariadb-install-db")

    @property
    def url(self):
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/test"

    def _options(self):
        return ("--no-defaults", f"--datadir={self.directory}/data", "--innodb-log-file-size=16M")

    def prepare(self):
        self.run("mariadb-install-db", *self._options(), "--auth-root-authentication-method=normal")

    def command(self):
        address = ("--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.directory}/socket")
        return ("mariadbd", *self._options(), *address, "--max-connections=500")


class PostgreSQL(Database):
    _BIN = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name), default=Path())
    programs = (str(_BIN / "postgres"), str(_BIN / "initdb"))
    stop_signal = signal.SIGINT  # SIGTERM would wait for the clients to leave

    @property
    def url(self):
        return f"postgresql+psycopg://postgres@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        self.run(self.programs[1], "--pgdata=data", "--username=postgres", "--auth=trust", "--no-sync")

    def command(self):
        return (self.programs[0], "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "300")

    def kill(self):
        """PostgreSQL's own crash: SIGKILL would leave the backends serving their clients."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()


class LossyLink(socketserver.ThreadingTCPServer):
    """A way to a database that, while `cutting`, breaks at some commits: before they arrive, or just after."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, database):
        super().__init__(("127.0.0.1", 0), None)
        self.url = database.url.replace(f":{database.port}/", f":{self.server_address[1]}/")
        self.cutting, self.cuts = False, []
        self._port, self._chance = database.port, random.Random(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _address):
        has_written = False
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                has_written |= b"UPDATE" in data
                is_commit = self.cutting and has_written and source is client and b"COMMIT" in data and len(data) < 20
                cut = is_commit and self._chance.choice(["before", "after", None, None])
                if cut != "before":
                    (server if source is client else client).sendall(data)
                if cut == "after":
                    server.recv(65536)
                if cut:
                    self.cuts.append(cut)
                    return
