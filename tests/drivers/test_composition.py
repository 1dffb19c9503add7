"""Hardware types, interfaces and classic drivers: the loader, then the API."""

import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest
import stevedore

from ironic_lite import composition, errors
from ironic_lite.conf import CONF
from ironic_lite.drivers import fake, hardware, loader, noop
from ironic_lite.drivers.ipmi.hardware import IpmiHardware
from ironic_lite.kinds import INTERFACE_FIELDS, INTERFACE_KINDS
from tests import programs
from tests.service import Service, eventually
from tests.site import Site, holds_image

PLUGINS = '''
from pathlib import Path
from ironic_lite.drivers import fake, hardware, interfaces
from ironic_lite.drivers.ipmi.hardware import IpmiHardware

class Picky(fake.FakePower):
    def __init__(self):
        raise RuntimeError("libpicky is missing")

class Plain(fake.FakePower):
    pass

class Old(hardware.ManualManagementHardware):
    supported_power_interfaces = IpmiHardware.supported_power_interfaces + [Picky]

class New(Old):
    supported_power_interfaces = Old.supported_power_interfaces + [Plain]

class Powerless(hardware.GenericHardwareType):
    supported_management_interfaces = [fake.FakeManagement]

class Mortal(fake.FakeConsole):
    """It runs while a file exists."""
    def start_console(self, task):
        Path(task.node.extra["sign"]).touch()
    def is_running(self, task):
        return Path(task.node.extra["sign"]).exists()

class Failing(interfaces.VendorInterface):
    @interfaces.passthru("POST", asynchronous=True)
    def fail(self, task, password):
        raise interfaces.errors.BMCError(f"it rejects {password}")
'''
ENTRY_POINTS = """
[ironic_lite.hardware.types]
old = trial_plugins:Old
new = trial_plugins:New
twin = trial_plugins:New
powerless = trial_plugins:Powerless
lost = no_such_module:Hardware
[ironic_lite.drivers]
twin = ironic_lite.drivers.hardware:FakeDriver
[ironic_lite.hardware.interfaces.power]
picky = trial_plugins:Picky
plain = trial_plugins:Plain
lost = no_such_module:Power
[ironic_lite.hardware.interfaces.console]
mortal = trial_plugins:Mortal
[ironic_lite.hardware.interfaces.vendor]
failing = trial_plugins:Failing
"""


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plugins")
    (directory / "trial_plugins.py").write_text(PLUGINS)
    metadata = directory / "trial_plugins-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: trial-plugins\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    return directory


@pytest.fixture
def load(plugins, monkeypatch):
    """The real loader, with these options."""
    monkeypatch.setattr(sys, "path", [str(plugins), *sys.path])
    monkeypatch.setattr(stevedore.ExtensionManager, "ENTRY_POINT_CACHE", {})

    def load(types, **options):
        options["enabled_hardware_types"] = types
        for name, value in options.items():
            CONF.set_override(name, value)
        try:
            return loader.Drivers()
        finally:
            for name in options:
                CONF.clear_override(name)

    return load


@pytest.fixture(scope="module")
def mixed(plugins, tmp_path_factory):
    """A site with classic drivers and the trial plugins."""
    programs.require("ipmitool")
    enabled = {
        "enabled_hardware_types": "ipmi,generic-ipmi,fake-hardware,manual-management",
        "enabled_drivers": "fake,agent_ipmitool,pxe_ipmitool",
    }
    env = os.environ | {"PYTHONPATH": str(plugins)}
    with Site(
        tmp_path_factory.mktemp("mixed"), env=env, DEFAULT=enabled, conductor={"heartbeat_interval": 0.2}
    ) as site:
        yield site


def replace(**fields):
    return [{"op": "replace", "path": f"/{name}", "value": value} for name, value in fields.items()]


def interfaces_of(node):
    return {name: node[name] for name in INTERFACE_FIELDS}


def defaults_of(api, driver):
    shown = api.get(f"/drivers/{driver}")
    return {name: shown[f"default_{name}"] for name in INTERFACE_FIELDS}


@pytest.mark.parametrize(
    ("types", "options", "cause"),
    [
        ("ipmi", {"default_power_interface": "fake"}, 'default_power_interface is "fake", which is not enabled'),
        ("ipmi", {"default_boot_interface": "pxe", "enabled_boot_interfaces": "ipxe"}, '"pxe", which is not enabled'),
        ("old", {"enabled_power_interfaces": "picky"}, '"picky", which cannot load: libpicky is missing'),
        ("old", {"enabled_power_interfaces": "lost"}, '"lost", which cannot load: .*no_such_module'),
        ("old", {"enabled_power_interfaces": "typo"}, '"typo", which is not installed. Installed: .*ipminative'),
        ("lost", {}, 'enabled_hardware_types names "lost", which cannot load: .*no_such_module'),
        ("powerless", {}, "cannot load: .*supported_power_interfaces"),
        ("ipmi", {"enabled_drivers": "ipmi2"}, 'enabled_drivers names "ipmi2", which is not installed'),
        ("twin", {"enabled_drivers": "twin"}, '"twin" is enabled both as a classic driver and as a hardware type'),
        ([], {}, "both empty"),
    ],
)
def test_the_loader_refuses_and_names_the_cause(load, types, options, cause):
    with pytest.raises(errors.ConfigurationError, match=cause):
        load(types, **options)


def test_a_refusal_ends_the_service(tmp_path):
    service = Service(tmp_path, DEFAULT={"default_raid_interface": "magic"})
    assert service.run_to_end() != 0
    assert 'default_raid_interface is "magic"' in service.log
    assert "Traceback" not in service.log


def test_without_ipmitool_its_interfaces_are_left_out_unless_asked_for(load, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    offers = load("ipmi").offers["ipmi"]
    assert (offers["power"].enabled, offers["console"].default) == (["ipminative"], "ipmitool-socat")
    for options in ({"enabled_power_interfaces": "ipmitool"}, {"enabled_drivers": "pxe_ipmitool"}):
        with pytest.raises(errors.ConfigurationError, match="cannot load: the program ipmitool"):
            load("ipmi", **options)


def test_interfaces_are_singletons_and_loaded_only_if_used(load):
    # Picky's constructor would raise.
    drivers = load("ipmi,generic-ipmi", enabled_power_interfaces="ipminative,picky,fake")
    assert fake.FakePower not in drivers.singletons
    one, another = drivers.compose("ipmi"), drivers.compose("generic-ipmi")
    assert one is not another
    assert all(getattr(one, kind) is getattr(another, kind) is not None for kind in INTERFACE_KINDS)
    assert not hasattr(one, "__dict__")


def test_the_default_is_the_option_or_else_the_types_first_enabled_one(load):
    def chosen(drivers, driver, **wanted):
        return composition.compose(driver, drivers.offers, wanted)["power_interface"]

    drivers = load("old,new", enabled_power_interfaces="plain,ipminative")
    assert drivers.offers["new"]["power"].enabled == ["ipminative", "plain"]
    assert chosen(drivers, "new") == "ipminative"

    drivers = load("old,new", default_power_interface="plain")
    assert "picky" not in drivers.offers["new"]["power"].enabled
    assert chosen(drivers, "new") == "plain"
    assert chosen(drivers, "old", power_interface="ipminative") == "ipminative"
    with pytest.raises(errors.Invalid, match="old does not support the configured default_power_interface"):
        chosen(drivers, "old")

    with pytest.raises(errors.Invalid, match="None of the power interfaces that old supports is enabled"):
        chosen(load("old,new", enabled_power_interfaces="plain"), "old")


def test_optional_interfaces_default_to_none_and_ignore_internal_calls():
    class Minimal(hardware.AbstractHardwareType):
        supported_boot_interfaces = supported_deploy_interfaces = ()
        supported_management_interfaces = supported_power_interfaces = IpmiHardware.supported_power_interfaces

    optional = ("bios", "console", "firmware", "inspect", "raid", "rescue", "vendor")
    absent = {kind: Minimal().supported(kind, ())[0]() for kind in optional}
    assert all(isinstance(interface, noop.Absent) and interface.kind == kind for kind, interface in absent.items())
    # With no task to act on, anything but ignoring the call would raise.
    assert absent["bios"].refresh(None) is absent["firmware"].refresh(None) is None
    assert absent["console"].stop_console(None) is None


def test_no_interfaces_refuse_users_and_do_not_hinder_a_life_cycle(api):
    optional = ("bios", "console", "firmware", "inspect", "raid", "rescue", "vendor")
    node = api.create_node(**{f"{kind}_interface": f"no-{kind}" for kind in optional})
    verdicts = api.get(f"{node.path}/validate")
    assert all(verdicts[kind]["result"] is None and f"no-{kind}" in verdicts[kind]["reason"] for kind in optional[:-1])
    assert "no-console" in api.refused(400, "PUT", f"{node.path}/states/console", {"enabled": True})
    assert "no vendor passthru" in api.refused(400, "POST", f"{node.path}/vendor_passthru?method=echo", {})
    node.go("manage", "manageable")
    assert "no-inspect" in node.refuses(400, "inspect")
    node.go("provide", "available")
    node.go("active", "active")
    assert "no-rescue" in node.refuses(400, "rescue", rescue_password="secret")
    node.go("deleted", "available")


@pytest.mark.parametrize("version", ["1.1", "1.30", "1.115"])
def test_hardware_types_work_at_every_version_and_defaults_are_stored(api, version):
    node = api.at(version).create_node("ipmi")
    assert ("power_interface" in node.show()) == (version == "1.115")
    stored = interfaces_of(api.get(node.path))
    assert stored == defaults_of(api, "ipmi")
    assert (stored["power_interface"], stored["deploy_interface"]) == ("ipminative", "direct")


def test_naming_an_interface_needs_version_31(api):
    body = {"driver": "ipmi", "boot_interface": "pxe"}
    api.at("1.30").refused(406, "POST", "/nodes", body)
    assert api.at("1.31").post("/nodes", body)["boot_interface"] == "pxe"
    assert "one of: http, http-ipxe, ipxe, pxe" in api.refused(400, "POST", "/nodes", body | {"boot_interface": "fake"})
    assert "fake-hardware" in api.refused(400, "POST", "/nodes", {"driver": "fake"})


def test_a_patch_is_atomic_and_null_means_the_default(api):
    node = api.create_node("ipmi", boot_interface="pxe")
    before = node.show()
    partial = replace(description="moved", driver="manual-management", power_interface="fake")
    assert "manual-management does not support it" in api.refused(400, "PATCH", node.path, partial)
    assert node.show() == before
    whole = replace(management_interface="noop", console_interface=None) + partial
    assert interfaces_of(api.ok("PATCH", node.path, whole)) == defaults_of(api, "manual-management") | {
        "boot_interface": "pxe"
    }
    assert api.ok("PATCH", node.path, [{"op": "remove", "path": "/boot_interface"}])["boot_interface"] == "ipxe"


def test_reset_interfaces(api):
    node = api.create_node()
    path, patch = f"{node.path}?reset_interfaces=true", replace(driver="ipmi", boot_interface="pxe")
    api.at("1.44").refused(406, "PATCH", path, patch)
    assert "sets the driver" in api.refused(400, "PATCH", path, patch[1:])
    assert interfaces_of(api.at("1.45").ok("PATCH", path, patch) and node.show()) == defaults_of(api, "ipmi") | {
        "boot_interface": "pxe"
    }


@pytest.mark.parametrize("kind", INTERFACE_KINDS)
def test_nodes_filter_by_interface(api, kind):
    field = f"{kind}_interface"
    node = api.create_node(resource_class=f"filter-{kind}")

    def found(name):
        return [item["uuid"] for item in api.get("/nodes", resource_class=f"filter-{kind}", **{field: name})["nodes"]]

    assert (found(node[field]), found("another")) == ([node.uuid], [])
    api.at("1.30").refused(406, "GET", f"/nodes?{field}=fake")


def test_fake_hardware_supports_everything_with_fake_first(api):
    shown, ipmi = api.get("/drivers/fake-hardware"), api.get("/drivers/ipmi")
    for kind in INTERFACE_KINDS:
        assert set(shown[f"enabled_{kind}_interfaces"]) >= set(ipmi[f"enabled_{kind}_interfaces"])
        assert shown[f"default_{kind}_interface"] == ("noop" if kind in ("network", "storage") else "fake")


def test_manual_management_deploys_a_server_that_somebody_switches(site):
    server, node = site.enrol(fields={"driver": "manual-management", "driver_info": {}, "automated_clean": False})
    shown = node.make_available().show()
    kinds = ("power", "management", "boot", "deploy")
    assert [shown[f"{kind}_interface"] for kind in kinds] == ["fake", "noop", "ipxe", "direct"]
    node.send("active")
    node.reaches("wait call-back")
    server.set_boot_device("pxe", persistent=True)
    server.power_on()
    node.reaches("active")
    assert holds_image(server.disk)


@pytest.mark.parametrize("version", ["1.1", "1.115"])
def test_classic_drivers_have_no_interface_fields(mixed, version):
    api, nothing = mixed.api, dict.fromkeys(INTERFACE_FIELDS)
    node = api.at(version).create_node("fake")
    assert interfaces_of(api.get(node.path)) == nothing
    assert node.power("power on")["power_state"] == "power on"
    assert "classic" in api.refused(400, "PATCH", node.path, replace(power_interface="fake"))
    assert "classic" in api.refused(400, "POST", "/nodes", {"driver": "fake", "power_interface": "fake"})
    node.patch(driver="generic-ipmi")
    assert interfaces_of(api.get(node.path)) == defaults_of(api, "ipmi")
    assert "classic" in api.refused(400, "PATCH", node.path, replace(driver="pxe_ipmitool", boot_interface="pxe"))
    node.patch(driver="agent_ipmitool")
    assert interfaces_of(api.get(node.path)) == nothing


def test_a_classic_driver_deploys(mixed):
    server, node = mixed.enrol(fields={"driver": "pxe_ipmitool"})
    node.make_active()
    assert holds_image(server.disk)
    # ipmitool logs in for each command; ipminative would have done so once.
    assert server.bmc.logins > 5


def test_the_list_of_drivers(mixed):
    api, classic = mixed.api, ["agent_ipmitool", "fake", "pxe_ipmitool"]
    dynamic = ["fake-hardware", "generic-ipmi", "ipmi", "manual-management"]

    def listed(version, **query):
        return {item["name"]: item for item in api.at(version).get("/drivers", **query)["drivers"]}

    assert list(listed("1.1")) == sorted(classic + dynamic)
    assert listed("1.1")["ipmi"].keys() == {"name", "hosts", "links"}
    assert listed("1.30")["ipmi"].keys() == {"name", "hosts", "links", "properties", "type"}
    assert (list(listed("1.30", type="classic")), list(listed("1.30", type="dynamic"))) == (classic, dynamic)
    for query in ("type=classic", "detail=true"):
        api.at("1.29").refused(406, "GET", f"/drivers?{query}")
    for query in ("type=modern", "detail=true&fields=name", "fields=colour"):
        api.refused(400, "GET", f"/drivers?{query}")
    assert listed("1.77", fields="name,default_boot_interface")["ipmi"].keys() == {
        *("name", "default_boot_interface", "links")
    }

    detailed = listed("1.115", detail="true")
    assert detailed["ipmi"] == api.get("/drivers/ipmi")
    assert detailed["ipmi"]["enabled_power_interfaces"] == ["ipminative", "ipmitool"]
    assert detailed["fake"]["type"] == "classic"
    assert detailed["fake"]["default_power_interface"] is detailed["fake"]["enabled_power_interfaces"] is None
    assert "default_power_interface" not in api.at("1.29").get("/drivers/ipmi")
    old = api.at("1.30").get("/drivers/ipmi")
    assert ("default_network_interface" in old, "default_storage_interface" in old) == (True, False)
    for driver in ("ipmi", "pxe_ipmitool"):
        assert {"ipmi_address", "ipmi_terminal_port"} <= api.get(f"/drivers/{driver}/properties").keys()
    for path in ("", "/properties", "/vendor_passthru/methods"):
        assert "Enabled: agent_ipmitool" in api.refused(404, "GET", f"/drivers/ilo{path}")


@pytest.mark.parametrize("driver", ["fake", "fake-hardware"])
def test_passthru(mixed, driver):
    api, node, of_driver = mixed.api, mixed.api.create_node(driver), f"/drivers/{driver}/vendor_passthru"
    of_node = f"{node.path}/vendor_passthru"
    assert list(api.get(f"{of_driver}/methods")) == ["driver_echo"]
    assert api.post(f"{of_driver}?method=driver_echo", {"a": 1}) == {"arguments": {"a": 1}}
    assert api.get(f"{of_node}/methods")["log_passthrough"]["async"] is True
    assert api.get(of_node, method="echo", a="1") == {"node": node.uuid, "arguments": {"a": "1"}}
    assert api.request("POST", f"{of_node}?method=log_passthrough").status_code == 202
    eventually(lambda: f"log_passthrough ran on node {node.uuid}" in mixed.service.log)
    assert "required" in api.refused(400, "POST", of_node, {})
    assert "takes GET, POST" in api.refused(400, "PUT", f"{of_node}?method=echo", {})
    assert "Known: " in api.refused(400, "POST", f"{of_node}?method=validate", {})
    for name in ("task", "self"):
        assert "Wrong arguments" in api.refused(400, "POST", f"{of_node}?method=echo", {name: 1})


def test_a_failed_asynchronous_passthru_is_reported_without_its_secret(mixed):
    node = mixed.api.create_node(vendor_interface="failing")
    mixed.api.post(f"{node.path}/vendor_passthru?method=fail", {"password": "hunter2"})
    assert node.until(lambda found: found["last_error"])["last_error"].endswith("failed: it rejects ******")
    assert "hunter2" not in mixed.service.log


def test_a_console_that_dies_is_restored(mixed, tmp_path):
    sign = tmp_path / "running"
    node = mixed.api.create_node(console_interface="mortal", extra={"sign": str(sign)})
    mixed.api.put(f"{node.path}/states/console", {"enabled": True})
    sign.unlink()
    eventually(sign.exists)


def test_the_cli(mixed):
    cli = mixed.service.openstack
    listed = json.loads(cli("driver", "list", "--type", "classic", "--long", "-f", "json"))
    assert [(row["name"], row["type"]) for row in listed] == [
        (name, "classic") for name in ("agent_ipmitool", "fake", "pxe_ipmitool")
    ]
    assert json.loads(cli("driver", "show", "ipmi", "-f", "json"))["default_power_interface"] == "ipminative"
    node = mixed.api.create_node()
    cli("node", "set", node.uuid, "--driver", "ipmi", "--reset-interfaces")
    assert interfaces_of(node.show()) == defaults_of(mixed.api, "ipmi")


def test_an_interface_that_is_disabled_later_and_conductors_that_disagree(tmp_path):
    file = tmp_path / "shared.sqlite"
    shared = {"connection": f"sqlite:///{file}"}

    def registered(kind):
        query = """SELECT hostname, interface_name, "default" FROM conductor_hardware_interfaces
            JOIN conductors ON conductors.id = conductor_id WHERE hardware_type = 'ipmi' AND interface_type = ?"""
        with closing(sqlite3.connect(file)) as connection:
            return set(connection.execute(query, [kind]))

    narrow = {"host": "two", "enabled_boot_interfaces": "pxe,fake", "enabled_power_interfaces": "ipminative"}
    second = Service(
        tmp_path / "two", DEFAULT=narrow | {"enabled_hardware_types": "ipmi,fake-hardware"}, database=shared
    )
    with Service(tmp_path / "one", DEFAULT={"host": "one"}, database=shared) as first:
        assert registered("boot") == {("one", name, name == "ipxe") for name in ("ipxe", "pxe", "http", "http-ipxe")}
        paths = [first.api.create_node().path for _ in range(2)]
        with second:
            api = second.api
            assert "disagree" not in first.log
            assert "WARNING" in next(line for line in second.log.splitlines() if "two and one disagree" in line)
            assert "disagree on the boot" in second.log
            assert "of manual-management" not in second.log
            assert api.get("/drivers/ipmi")["hosts"] == ["one", "two"]
            assert first.stop() == 0
            assert registered("boot") == {("two", "pxe", 1)}
            api.refused(404, "GET", "/drivers/manual-management")

            assert api.get(paths[0])["power_interface"] == "fake"
            verdicts = api.get(f"{paths[0]}/validate")
            assert (verdicts["power"]["result"], verdicts["deploy"]["result"]) == (False, True)
            assert '"fake" is not enabled' in verdicts["power"]["reason"]
            for what, target in (("power", "power on"), ("provision", "manage")):
                assert "not enabled" in api.refused(400, "PUT", f"{paths[0]}/states/{what}", {"target": target})
            assert api.patch(paths[0], description="still editable")["power_interface"] == "fake"
            assert api.patch(paths[0], power_interface=None)["power_interface"] == "ipminative"
            api.delete(paths[1])
            assert "Traceback" not in second.log
