"""Files, through the real command's entry point and a real service."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import xlsxwriter

from ironic_lite import errors
from ironic_lite.cli import importing
from ironic_lite.client.connection import Connection
from ironic_lite.importer.remote import Target
from tests.service import BIN, NodeClient

FLEETS = Path(__file__).parents[1] / "fleets"


class Importer:
    """Runs the command and records its writes. With `cut`, the connection fails after so many."""

    def __init__(self, url, capsys, monkeypatch):
        self.url, self.capsys, self.cut, self.writes = url, capsys, None, []
        real = Connection.request

        def request(connection, method, path, body=None, **options):
            if method != "GET":
                assert connection.endpoint == url
                if self.cut is not None and len(self.writes) >= self.cut:
                    raise errors.Unavailable("The connection is lost.")
                self.writes.append((method, path, body))
            return real(connection, method, path, body, **options)

        monkeypatch.setattr(Connection, "request", request)

    def __call__(self, *arguments, fails=False, cut=None):
        self.writes, self.cut, status = [], cut, None
        try:
            importing.main(["--endpoint", self.url, *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        output = "".join(self.capsys.readouterr()) + (status or "")
        assert fails is None or bool(status) == fails, output
        return output


@pytest.fixture
def run(service, capsys, monkeypatch):
    return Importer(service.url, capsys, monkeypatch)


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "fleet").write_text(text)
        return tmp_path / "fleet"

    return write


def ipmi(address, user="admin", **more):
    return {"ipmi_address": address, "ipmi_username": user, "ipmi_password": "******", **more}


# sample: a node's MAC, some of its fields, and what must be reported
EXPECTED = {
    "fleet.csv": (
        "52:54:00:10:00:0a",
        {"name": "csv-2", "driver_info": ipmi("127.0.1.2", ipmi_port=6230), "properties": {"cpus": 16}},
        "nodes: 3 created\nports: 4 created",
    ),
    "eks-anywhere.csv": (
        "52:54:00:20:00:01",
        {
            "driver_info": ipmi("127.0.2.1", "root"),
            "properties": {"root_device": {"name": "/dev/sda"}},
            "extra": {"labels": {"type": "cp", "rack": "2"}},
        },
        '"netmask" has no place here, and is not imported: line 2, column 7; line 3, column 7',
    ),
    "create.yaml": (
        "52:54:00:30:00:0a",
        {"name": "0042", "automated_clean": False, "driver_info": ipmi("127.0.3.2")},
        "chassis: 1 created",
    ),
    "bifrost.yaml": (
        "52:54:00:40:00:01",
        {
            "uuid": "6f1d2c3b-0000-4000-8000-000000000001",
            "driver": "ipmi",
            "driver_info": ipmi("127.0.4.1"),
            "properties": {"cpu_arch": "x86_64", "cpus": 4, "memory_mb": 8192, "local_gb": 100},
        },
        '"host_groups" has no place',
    ),
    "instackenv.json": (
        "52:54:00:50:00:01",
        {"name": None, "driver": "ipmi", "driver_info": ipmi("127.0.5.1", ipmi_port=6230)},
        '"platform" has no place',
    ),
    "metal3.yaml": (
        "52:54:00:60:00:01",
        {
            "name": "metal3~host-1",
            "boot_interface": "redfish-virtual-media",
            "automated_clean": False,
            "driver_info": {
                "redfish_address": "http://127.0.6.1:8000",
                "redfish_system_id": "/redfish/v1/Systems/1",
                "redfish_username": "admin",
                "redfish_password": "******",
                "redfish_verify_ca": False,
            },
            "properties": {"capabilities": "boot_mode:bios", "root_device": {"serial": "00123", "size": ">= 100"}},
        },
        '"spec.online" has no place',
    ),
}


@pytest.mark.parametrize("sample", EXPECTED)
def test_a_sample_is_enrolled_once(run, api, sample):
    mac, fields, words = EXPECTED[sample]
    assert "Would create" in run(FLEETS / sample, "--dry-run")
    assert not run.writes

    output = run(FLEETS / sample)
    assert words in output
    assert "007123" not in output
    assert "_password': '007123'" in repr(run.writes)
    [port] = api.get("/ports/detail", address=mac)["ports"]
    node = api.get(f"/nodes/{port['node_uuid']}")
    assert {name: node[name] for name in fields} == fields
    assert node["provision_state"] == "enroll"

    assert "created" not in run(FLEETS / sample)
    assert not run.writes


def test_an_import_that_is_cut_off_anywhere_can_be_repeated(run, api, file):
    path = file("""
chassis:
- description: cut off
  nodes:
  - driver: fake-hardware
    traits: [CUSTOM_CUT]
    portgroups: [{ports: [{address: "52:54:00:70:00:01"}, {address: "52:54:00:70:00:02"}]}]
""")
    for _ in range(5):
        assert "again" in run(path, cut=1, fails=True)
    run(path, cut=1)
    [chassis] = [found for found in api.get("/chassis")["chassis"] if found["description"] == "cut off"]
    [node] = api.get("/nodes/detail", chassis_uuid=chassis["uuid"])["nodes"]
    [group] = api.get(f"/nodes/{node['uuid']}/portgroups")["portgroups"]
    assert node["traits"] == ["CUSTOM_CUT"]
    assert len(api.get(f"/portgroups/{group['uuid']}/ports")["ports"]) == 2


def test_every_problem_is_named_and_nothing_is_written(run, api, file):
    holder = api.create_node(name="holder", driver_info={"ipmi_address": "127.0.8.9"})
    api.post("/ports", {"node_uuid": holder.uuid, "address": "52:54:00:80:00:09"})
    text = """name,driver,mac,bmc,password,conductor_group,power_interface,traits,cpus
good,ipmi,52:54:00:80:00:01,127.0.8.1,hunter2
bad name,ipmi,52:54:00:80:00:02,127.0.8.2,hunter2
b,ilo,hunter2,127.0.8.3,******
c,ipmi,52:54:00:80:00:09,127.0.8.4,hunter2,nowhere,redfish,FAST,many
good,ipmi,52:54:00:80:00:01,127.0.8.5,hunter2
holder,ipmi,52:54:00:80:00:06,127.0.8.6,hunter2
Total,,,,,,,,88
"""
    output = run(file(text), fails=True)
    found = [line.split(": ")[1] for line in output.splitlines() if "/fleet: " in line]
    places = [(3, 1), (4, 2), (4, 3), (4, 5), (5, 3), (5, 6), (5, 7), (5, 8), (5, 9), (6, 1), (6, 3), (7, 1), (8, 1)]
    assert found == [f"line {line}, column {column}" for line, column in places], output
    assert "52:54:00:80:00:09 already belongs to node holder" in output
    assert "hunter2" not in output
    assert not run.writes


def test_a_problem_deep_in_yaml_has_its_place(run, file):
    output = run(file("nodes:\n- name: deep\n  driver: ipmi\n  properties:\n    cpus: -1\n  colour: red\n"), fails=True)
    assert "line 5, column 11: properties.cpus must be a number that is not negative" in output
    assert '"colour" has no place' in output


def test_edits_are_applied_and_passwords_only_on_request(run, api, file):
    text = "name,driver,bmc,password,resource_class\nedited,fake-hardware,127.0.9.1,{},{}\n"
    run(file(text.format("one", "small")))
    node = NodeClient(api, "edited")
    node.patch(extra={"mine": 1})

    run(file(text.format("two", "large")))
    assert [body for _, _, body in run.writes] == [[{"op": "add", "path": "/resource_class", "value": "large"}]]
    assert (node["resource_class"], node["extra"]) == ("large", {"mine": 1})

    node.make_active()
    assert '"active", which is left as it is' in run(file(text.format("two", "huge")))
    assert not run.writes
    run(file("name,password\nedited,three\n"), "--update-passwords")
    assert run.writes[0][2] == [{"op": "add", "path": "/driver_info/ipmi_password", "value": "three"}]


def test_the_command_reads_standard_input_and_shows_progress_on_a_terminal(service):
    ours, theirs = pty.openpty()
    done = subprocess.run(
        [BIN / "ironic-lite", "import", "-"],
        input=b"name,driver\npiped,fake-hardware\n",
        env={"OS_AUTH_TYPE": "none", "OS_ENDPOINT": service.url, "TERM": "xterm", "HOME": str(service.directory)},
        stdout=subprocess.PIPE,
        stderr=theirs,
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    assert (done.returncode, done.stdout) == (0, b"nodes: 1 created\n"), shown
    assert b"1/1" in shown


def test_every_row_whose_name_the_api_would_refuse_is_named_before_any_write(run, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "fleet.xlsx") as book:
        sheet = book.add_worksheet()
        for number, name in enumerate(["name", "xlsx-1", "服务器-2", "xlsx-3", "größe-4"]):
            sheet.write_row(number, 0, [name, "fake-hardware" if number else "driver"])
    output = run(tmp_path / "fleet.xlsx", fails=True)
    assert re.findall(r"line (\d), column 1", output) == ["3", "5"]
    assert run.writes == []


@pytest.mark.parametrize("kind", ["nodes", "ports"])
def test_whatever_passes_the_check_is_taken_by_the_api(run, file, api, kind):
    deep = {}
    for _ in range(25):
        deep = {"a": deep}
    awkward = [
        "服务器",
        "٣",
        "a\0b",
        "a b",
        "",
        "x" * 5000,
        7,
        ["a"],
        deep,
        {"a": "x" * 2**20},
        {"links": [{}]},
    ]
    fields = Target(Connection(api.url)).schemas(kind).keys() - {"driver", "address", "node_uuid", "portgroup_uuid"}
    cases = [
        {field: value} for field in sorted(fields) for value in awkward if field == "extra" or value != awkward[-2]
    ]

    def document(numbers):
        def node(number):
            port = {"address": f"52:54:01:{len(kind) + ord(kind[0]):02x}:{number // 256:02x}:{number % 256:02x}"}
            node = {"driver": "fake-hardware", "ports": [port]}
            (node if kind == "nodes" else port).update(cases[number])
            return json.dumps(node)

        return file('{"nodes": [\n' + ",\n".join(map(node, numbers)) + "\n]}")

    refused = {
        int(line) - 2 for line in re.findall(r"line (\d+), column \d+: ", run(document(range(len(cases))), fails=True))
    }
    assert run.writes == []
    passed = sorted(set(range(len(cases))) - refused)
    assert passed
    run(document(passed))
    for _, path, body in reversed(run.writes):
        if path == "/nodes":
            api.patch(f"/nodes/{body['uuid']}", maintenance=True)
            api.delete(f"/nodes/{body['uuid']}")
