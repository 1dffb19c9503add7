"""The parts of agent-extras that do not import the agent. The lab runs the hardware manager itself."""

import importlib
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "agent-extras"


@pytest.fixture
def check(monkeypatch):
    monkeypatch.syspath_prepend(SOURCE)
    return importlib.import_module("ironic_lite_agent_extras.conditions").check


def python(code):
    return [sys.executable, "-S", "-c", code]


def test_file_is_met_once_it_exists(check, tmp_path):
    path = tmp_path / "ready"
    assert check(file=str(path)) == {"met": False, "detail": f"{path} does not exist"}
    path.touch()
    assert check(file=str(path)) == {"met": True, "detail": f"{path} exists"}


@pytest.mark.parametrize(("status", "met"), [(0, True), (3, False)])
def test_command_is_judged_by_its_exit_status(check, status, met):
    result = check(command=python(f"import sys; print('said', file=sys.stderr); sys.exit({status})"))
    assert result == {"met": met, "detail": f"{sys.executable} exited with {status}: said"}


def test_command_meets_no_shell(check):
    assert check(command=["echo", "$HOME; false *"])["detail"] == "echo exited with 0: $HOME; false *"


def test_only_the_end_of_long_binary_output_is_kept(check):
    detail = check(command=python(r"import sys; sys.stdout.buffer.write(b'\xff' * 100000 + b'end')"))["detail"]
    assert detail.endswith(": " + "\ufffd" * 497 + "end")


def test_command_that_runs_out_of_time_is_not_met(check):
    result = check(command=["sleep", "600"], timeout=0.05)
    assert result == {"met": False, "detail": "sleep did not finish in 0.05 s"}


def test_missing_program_is_not_met(check, tmp_path):
    result = check(command=[str(tmp_path / "absent")])
    assert not result["met"]
    assert "could not start: No such file" in result["detail"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "exactly one"),
        ({"file": "/a", "command": ["true"]}, "exactly one"),
        *(({"file": file}, "absolute path") for file in ("", "ready", 7, "/a\0")),
        *(({"command": command}, "list of strings") for command in ("true", [], ["echo", 1], ["a\0"])),
        *(({"command": ["true"], "timeout": limit}, "'timeout'") for limit in (0, 61, "5", True, None)),
    ],
)
def test_malformed_arguments_are_refused(check, arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        check(**arguments)


class Ramdisk:
    """Stand-in clients and interfaces, with nothing else on PATH: the host's leases must stay as they are."""

    def __init__(self, root):
        self.root = root
        (root / "net").mkdir()

    def program(self, name, script="exit 0"):
        (self.root / name).write_text(f'#!/bin/sh\necho {name} "$@" >>{self.root}/calls\n{script}\n')
        (self.root / name).chmod(0o755)

    def interface(self, name, state="up", physical=True):
        directory = self.root / "net" / name
        directory.mkdir()
        (directory / "operstate").write_text(f"{state}\n")
        if physical:
            (directory / "device").mkdir()

    def renew(self):
        return importlib.import_module("ironic_lite_agent_extras.dhcp").renew(self.root / "net")

    def calls(self):
        return (self.root / "calls").read_text().splitlines()


@pytest.fixture
def ramdisk(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(SOURCE)
    monkeypatch.setenv("PATH", str(tmp_path))
    return Ramdisk(tmp_path)


def test_renews_on_physical_interfaces_that_are_up(ramdisk):
    ramdisk.program("udhcpc", '[ "$4" = eth0 ]')
    ramdisk.interface("eth0")
    ramdisk.interface("eth1")
    ramdisk.interface("eth2", state="down")
    ramdisk.interface("lo", state="unknown", physical=False)
    failed = {"eth1": "udhcpc exited with 1"}
    assert ramdisk.renew() == {"client": "udhcpc", "renewed": ["eth0"], "failed": failed}
    assert ramdisk.calls() == ["udhcpc -n -q -i eth0", "udhcpc -n -q -i eth1"]


@pytest.mark.parametrize(("status", "call"), [(0, "nmcli device connect eth0"), (8, "dhclient -1 eth0")])
def test_network_manager_is_used_only_while_it_runs(ramdisk, status, call):
    ramdisk.program("nmcli", f"exit {status}")
    ramdisk.program("dhclient")
    ramdisk.interface("eth0")
    ramdisk.renew()
    assert ramdisk.calls() == ["nmcli general status", call]


def test_failure_to_renew_names_its_cause(ramdisk):
    with pytest.raises(RuntimeError, match="no usable DHCP client"):
        ramdisk.renew()
    ramdisk.program("dhcpcd", "echo no offer; exit 1")
    with pytest.raises(RuntimeError, match="no network interface is up"):
        ramdisk.renew()
    ramdisk.interface("eth0")
    with pytest.raises(RuntimeError, match="eth0: dhcpcd exited with 1: no offer"):
        ramdisk.renew()
