"""Every command of the stock `openstack baremetal` CLI, through OpenStackClient's own shell."""

import io
import json
import os
import shlex
import subprocess
import sys
import uuid
from contextlib import redirect_stdout
from importlib.metadata import distribution
from pathlib import Path

import pytest

from tests.service import eventually
from tests.site import Site

# python-ironicclient 6.3 cannot show a driver method's reply, whatever the server, so this method has none.
QUIET_DRIVER = """
import pathlib
from ironic_lite.drivers import hardware, interfaces

class Vendor(interfaces.VendorInterface):
    @interfaces.passthru("POST", for_driver=True)
    def touch(self, path):
        pathlib.Path(path).touch()

class Hardware(hardware.FakeHardware):
    supported_vendor_interfaces = [Vendor]
"""
ENTRY_POINTS = """
[ironic_lite.hardware.types]
quiet = quiet_driver:Hardware
[ironic_lite.hardware.interfaces.vendor]
quiet = quiet_driver:Vendor
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cli")
    (metadata := directory / "quiet_driver-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: quiet-driver\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    (directory / "quiet_driver.py").write_text(QUIET_DRIVER)
    env = os.environ | {"PYTHONPATH": str(directory)}
    with Site(directory, env=env, DEFAULT={"enabled_hardware_types": "fake-hardware,ipmi,redfish,quiet"}) as running:
        yield running
    assert "Traceback" not in running.service.log


def serve_commands():
    """Runs a command for each line of input. The shell starts once, as it does when it is interactive."""
    from openstackclient.shell import OpenStackShell

    shell = OpenStackShell()
    run = shell.run
    for line in sys.stdin:
        arguments = json.loads(line)
        shell.stdout = output = io.StringIO()
        with redirect_stdout(output):
            status = run(list(arguments))
        run = shell.run_subcommand
        print(json.dumps([shell.command_manager.find_command(arguments)[1], status, output.getvalue()]), flush=True)


class Cli:
    def __init__(self, process):
        self.process, self.ran = process, set()

    def __call__(self, line, *more):
        """`more` are further words; those that are not text go as JSON."""
        words = [word if isinstance(word, str) else json.dumps(word) for word in more]
        print(json.dumps(["baremetal", *shlex.split(line), *words]), file=self.process.stdin, flush=True)
        name, status, output = json.loads(self.process.stdout.readline())
        assert status == 0, f"{line}: see the captured stderr"
        self.ran.add(name.replace(" ", "_"))
        return output

    def json(self, line, *more):
        return json.loads(self(line, *more, "-f", "json"))

    def column(self, line):
        """The first one of a list."""
        return [next(iter(row.values())) for row in self.json(line)]


def drivers_and_conductors(cli, directory):
    assert {"ipmi", "fake-hardware"} <= set(cli.column("driver list"))
    assert cli.json("driver show ipmi")["default_deploy_interface"] == "direct"
    assert "ipmi_address" in cli.column("driver property list ipmi")
    assert "raid_level" in cli.column("driver raid property list fake-hardware")
    assert cli.column("driver passthru list quiet") == ["touch"]
    cli("driver passthru call quiet touch --arg", f"path={directory}/touched")
    assert (directory / "touched").exists()
    assert cli.column("conductor list") == ["test"]
    assert cli.json("conductor show test")["alive"] is True


def records(cli, api):
    """Create, list, set, show, unset and delete, for each kind."""
    node = api.create_node(resource_class="cli").make_available()
    on = f"--node {node.uuid}"
    step = {"interface": "deploy", "step": "deploy", "args": {}}
    extra = ("extra", "--extra rack=7", {"rack": 7}, "--extra rack")
    description = ("description", "--description new", "new", "--description")
    never = json.dumps([{"op": "eq", "args": [1, 2]}])
    for kind, path, options, (field, setting, value, unsetting) in [
        ("node", "nodes", "--driver fake-hardware", extra),
        ("chassis", "chassis", "", extra),
        ("port", "ports", f"02:c1:00:00:00:01 {on}", extra),
        ("port group", "portgroups", on, extra),
        ("volume connector", "volume/connectors", f"{on} --type iqn --connector-id iqn.2000-01.cli", extra),
        ("volume target", "volume/targets", f"{on} --type iscsi --boot-index 0 --volume-id v1", extra),
        ("allocation", "allocations", "--resource-class cli", extra),
        ("deploy template", "deploy_templates", f"CUSTOM_CLI --steps '{json.dumps([step | {'priority': 0}])}'", extra),
        ("runbook", "runbooks", f"--name CUSTOM_CLI --steps '{json.dumps([step | {'order': 1}])}'", extra),
        (
            "inspection rule",
            "inspection_rules",
            f"""--conditions '{never}' --actions '[{{"op": "log", "args": ["cli"]}}]'""",
            description,
        ),
    ]:
        made = cli.json(f"{kind} create {options}")["uuid"]
        item = f"/{path}/{made}"
        assert api.get(item)["uuid"] == made
        assert made in cli(f"{kind} list -f value"), kind
        cli(f"{kind} set {made} {setting}")
        assert cli.json(f"{kind} show {made}")[field] == api.get(item)[field] == value
        cli(f"{kind} unset {made} {unsetting}")
        assert not api.get(item)[field]
        cli(f"{kind} delete {made}")
        api.refused(404, "GET", item)


def traits(cli, api):
    node = api.create_node()
    steps = [{"interface": "raid", "step": "delete_configuration", "args": {}, "order": 1}]
    runbook = api.post("/runbooks", {"name": "cli-traits", "steps": steps})["uuid"]
    for kind, made in (("node", node.uuid), ("runbook", runbook)):
        cli(f"{kind} trait add {made} CUSTOM_A CUSTOM_B")
        assert sorted(cli.column(f"{kind} trait list {made}")) == ["CUSTOM_A", "CUSTOM_B"]
        cli(f"{kind} trait remove {made} CUSTOM_A")
        assert api.get(f"/{kind}s/{made}")["traits"] == ["CUSTOM_B"]
    cli(f"node add trait {node.uuid} CUSTOM_C")
    cli(f"node remove trait {node.uuid} CUSTOM_B")
    assert node["traits"] == ["CUSTOM_C"]


def provisioning(cli, api):
    node = api.create_node()

    def go(verb, state, *more):
        before = len(node.history())
        cli(f"node {verb} {node.uuid}", *more)
        node.reaches(state)
        assert len(node.history()) > before, verb

    bios = {"interface": "bios", "step": "apply_configuration", "args": {"settings": [{"name": "VT", "value": "On"}]}}
    image = {"component": "bios", "url": f"{api.url}/2.0"}
    firmware = {"interface": "firmware", "step": "update", "args": {"settings": [image]}}
    hold = {"interface": "deploy", "step": "hold"}
    go("manage", "manageable")
    go("inspect", "manageable")
    assert node["inspection_finished_at"]
    go("clean", "clean hold", "--clean-steps", [hold, bios])
    go("unhold", "manageable")
    assert cli.column(f"node bios setting list {node.uuid}") == ["VT"]
    assert cli.json(f"node bios setting show {node.uuid} VT")["value"] == "On"
    go("adopt", "active")
    go("undeploy", "available")
    go("deploy", "active", "--config-drive", {"user_data": "#cloud-config"})
    assert node["instance_info"]["configdrive"]
    go("rebuild", "active")
    go("rescue", "rescue", "--rescue-password", "secret")
    go("unrescue", "active")
    go("service", "active", "--service-steps", [firmware])
    assert [row["current_version"] for row in cli.json(f"node firmware list {node.uuid}")] == ["2.0"]

    events = cli.column(f"node history list {node.uuid}")
    assert len(events) == len(node.history())
    assert cli.json(f"node history get {node.uuid} {events[0]}")["event"] == node.history()[0]

    node = api.create_node()
    node.go("manage", "manageable")
    node.go("clean", "clean hold", clean_steps=[hold])
    go("abort", "clean failed")
    node.go("manage", "manageable")
    go("provide", "available")


def settings(cli, api):
    node = api.create_node(shard="cli")
    for line, field, value in [
        ("boot mode set {} bios", "boot_mode", "bios"),
        ("secure boot on {}", "secure_boot", True),
        ("secure boot off {}", "secure_boot", False),
        ("maintenance set {} --reason fan", "maintenance_reason", "fan"),
        ("maintenance unset {}", "maintenance", False),
    ]:
        assert node[field] != value
        cli(f"node {line.format(node.uuid)}")
        node.until(lambda shown, field=field, value=value: shown[field] == value and not shown["reservation"])
    assert {"name": "cli", "count": 1} in cli.json("shard list")

    child = api.create_node(parent_node=node.uuid)
    assert list(cli.json(f"node children list {node.uuid}").values()) == [[child.uuid]]

    vif = str(uuid.uuid4())
    api.post("/ports", {"node_uuid": node.uuid, "address": "02:c1:00:00:00:02"})
    cli(f"node vif attach {node.uuid} {vif}")
    assert cli.column(f"node vif list {node.uuid}") == [vif]
    cli(f"node vif detach {node.uuid} {vif}")
    assert api.get(f"{node.path}/vifs") == {"vifs": []}

    assert "echo" in cli.column(f"node passthru list {node.uuid}")
    assert node.uuid in cli(f"node passthru call {node.uuid} echo")


def a_simulated_server(cli, site):
    server, node = site.enrol()
    results = {row["Interface"]: row["Result"] for row in cli.json(f"node validate {node.uuid}")}
    assert results["power"] is results["deploy"] is True
    node.go("manage", "manageable")
    node.go("inspect", "manageable")
    assert server.mac in str(json.loads(cli(f"node inventory save {node.uuid}"))["inventory"]["interfaces"])

    cli(f"node boot device set {node.uuid} disk --persistent")
    assert cli.json(f"node boot device show {node.uuid}") == {"boot_device": "disk", "persistent": True}
    for verb, is_on in (("power on", True), ("power off", False), ("reboot", True)):
        assert server.power != is_on
        cli(f"node {verb} {node.uuid}")
        node.until(lambda shown: not shown["target_power_state"])
        assert server.power == is_on
    cli(f"node inject nmi {node.uuid}")
    eventually(lambda: "diagnostic interrupt" in server.events, describe=lambda: str(server.events))

    cli(f"node console enable {node.uuid}")
    node.until(lambda shown: shown["console_enabled"])
    assert cli.json(f"node console show {node.uuid}")["console_info"]["type"] == "socat"
    cli(f"node console disable {node.uuid}")
    node.until(lambda shown: not shown["console_enabled"])


def enrolment_from_a_file(cli, api, path):
    node = {"name": "cli-from-file", "driver": "fake-hardware", "ports": [{"address": "02:c1:00:00:00:03"}]}
    path.write_text(json.dumps({"nodes": [node]}))
    cli("create", str(path))
    assert [port["address"] for port in api.get("/nodes/cli-from-file/ports")["ports"]] == ["02:c1:00:00:00:03"]


def test_every_command_works(site, tmp_path):
    env = {"OS_AUTH_TYPE": "none", "OS_ENDPOINT": site.service.url, "HOME": str(tmp_path)}
    command, pipe = [sys.executable, "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=env, stdin=pipe, stdout=pipe, text=True) as shell:
        cli = Cli(shell)
        drivers_and_conductors(cli, tmp_path)
        for scenario in (records, traits, provisioning, settings):
            scenario(cli, site.api)
        a_simulated_server(cli, site)
        enrolment_from_a_file(cli, site.api, tmp_path / "nodes.json")
    stock = distribution("python-ironicclient").entry_points.select(group="openstack.baremetal.v1").names
    assert cli.ran == stock
    assert len(stock) >= 118


def test_what_is_out_of_scope_is_refused_in_words_that_the_cli_shows(site):
    """The CLI takes any 406 for a matter of versions, and hides its message."""
    api = site.api
    node = api.create_node()
    for field, name in [("console_interface", "redfish-graphical"), ("storage_interface", "cinder")]:
        patch = [{"op": "add", "path": f"/{field}", "value": name}]
        for message in (
            api.refused(400, "POST", "/nodes", {"driver": "redfish", field: name}),
            api.refused(400, "PATCH", node.path, patch),
        ):
            assert name in message and f"Set {field} to one of" in message


if __name__ == "__main__":
    serve_commands()
