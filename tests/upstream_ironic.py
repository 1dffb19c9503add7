"""Upstream Ironic 39 with fake hardware, from its own environment, for comparison and as a source to import from."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests

from tests.service import Api, eventually, free_port

BIN = Path(__file__).parents[1] / ".venv-ironic/bin"
_FAKE_KINDS = (
    "bios",
    "boot",
    "console",
    "deploy",
    "firmware",
    "inspect",
    "management",
    "power",
    "raid",
    "rescue",
    "vendor",
)


class Upstream:
    """`options` are by group, as for Service. `programs` are started side by side, as (name, host)."""

    def __init__(self, directory, programs=(("ironic", "upstream"),), **options):
        if not (BIN / "ironic").exists():
            pytest.skip("needs upstream Ironic: make peers")
        self.directory, self.programs, self.processes = Path(directory), programs, []
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = Api(self.url)
        defaults = {
            "DEFAULT": {
                "my_ip": "127.0.0.1",
                "my_ipv6": "::1",
                "auth_strategy": "noauth",
                "rpc_transport": "none",
                "state_path": directory,
                "tempdir": directory,
                "enabled_hardware_types": "fake-hardware",
                "enabled_network_interfaces": "noop",
                **{f"enabled_{kind}_interfaces": "fake" for kind in _FAKE_KINDS},
            },
            "api": {"host_ip": "127.0.0.1", "port": self.port, "api_workers": 1},
            "database": {"connection": f"sqlite:///{directory}/ironic.db"},
            "dhcp": {"dhcp_provider": "none"},
            "nova": {"send_power_notifications": False},
            "oslo_concurrency": {"lock_path": directory},
        }
        self.options = {group: defaults.get(group, {}) | options.get(group, {}) for group in defaults | options}

    def __enter__(self):
        self.prepare()
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def _spawn(self, program, host, *arguments):
        config = self.directory / f"{host}.conf"
        options = self.options | {"DEFAULT": self.options["DEFAULT"] | {"host": host}}
        config.write_text(
            "".join(
                f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in values.items())
                for group, values in options.items()
            )
        )
        with (self.directory / "log").open("a") as log:
            command = [BIN / program, "--config-file", config, *arguments]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

    def prepare(self):
        assert self._spawn("ironic-dbsync", "dbsync", "create_schema").wait() == 0, self.log

    def launch(self):
        self.processes = [self._spawn(program, host) for program, host in self.programs]

    def start(self):
        def lists_a_driver():
            assert all(process.poll() is None for process in self.processes), self.log
            with suppress(requests.ConnectionError):
                return self.api.request("GET", "/drivers").json().get("drivers")

        self.launch()
        eventually(lists_a_driver, 120, lambda: self.log)
        return self

    def kill(self):
        for process in self.processes:
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                family = psutil.Process(process.pid).children(recursive=True)
                os.killpg(process.pid, signal.SIGKILL)
                for child in family:
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            process.wait()
