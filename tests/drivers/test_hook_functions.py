import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.drivers.inspection import hooks, ports
from ironic_lite.drivers.inspection.findings import Findings
from ironic_lite.objects import Node, Port
from tests.lldp import SWITCH_MAC, tlvs

GIB = 2**30
FIRST, SECOND, THIRD = (f"02:00:00:00:00:0{n}" for n in (1, 2, 3))
NICS = {
    "interfaces": [
        {"name": "eth0", "mac_address": FIRST},
        {"name": "eth1", "mac_address": SECOND, "ipv4_address": "192.0.2.2"},
    ],
    "boot": {"pxe_interface": FIRST},
}
GPU = {"vendor_id": "10de", "product_id": "1eb8", "class": "030200", "bus": "0000:3b:00.0"}
VGA = {"vendor_id": "102b", "product_id": "0536", "class": "030000", "bus": "0000:03:00.0"}


@pytest.fixture
def configure():
    changed = []

    def override(**options):
        for name, value in options.items():
            CONF.set_override(name, value, "inspector")
            changed.append(name)

    yield override
    for name in changed:
        CONF.clear_override(name, "inspector")


def run(names, inventory=None, properties=None, previous=None, **plugin_data):
    findings = Findings(Node.new(properties=properties or {}), inventory or {}, plugin_data, previous)
    hooks.run(findings, hooks.names_in(names))
    return findings


def port(address, **fields):
    return Port.new(address=address, **fields)


@pytest.mark.parametrize(
    ("add", "created"), [("all", [FIRST, SECOND]), ("pxe", [FIRST]), ("active", [SECOND]), ("disabled", [])]
)
def test_add_ports(configure, add, created):
    configure(add_ports=add)
    assert [each.address for each in ports.plan(run("ports", NICS), []).create] == created
    assert ports.plan(run("", NICS), []).create == []


@pytest.mark.parametrize(("keep", "deleted"), [("all", []), ("present", [THIRD]), ("added", [SECOND, THIRD])])
def test_keep_ports(configure, keep, deleted):
    configure(add_ports="pxe", keep_ports=keep)
    existing = [port(FIRST), port(SECOND), port(THIRD)]
    assert [each.address for each in ports.plan(run("ports", NICS), existing).delete] == deleted
    assert ports.plan(run("ports", {"interfaces": []}), existing).delete == []


@pytest.mark.parametrize(
    ("update", "changed"), [(None, {FIRST: True}), (True, {FIRST: True, SECOND: False}), (False, {})]
)
def test_update_pxe_enabled(configure, update, changed):
    configure(update_pxe_enabled=update)
    existing = [port(FIRST, pxe_enabled=False), port(SECOND, pxe_enabled=True)]
    assert {
        each.address: new["pxe_enabled"] for each, new in ports.plan(run("ports", NICS), existing).update
    } == changed
    assert ports.plan(run("ports", NICS | {"boot": {}}), existing).update == []


def test_lldp_completes_a_link_but_never_contradicts_it():
    findings = run("local-link-connection", NICS, lldp_raw={"eth0": tlvs("1"), "eth1": tlvs("2")})
    existing = [
        port(address, local_link_connection={"switch_id": SWITCH_MAC, "port_id": "1"}) for address in (FIRST, SECOND)
    ]
    plan = ports.plan(findings, existing)
    assert [(each.address, new["local_link_connection"]["switch_info"]) for each, new in plan.update] == [
        (FIRST, "leaf-7.example.org")
    ]
    assert SECOND in plan.warnings[0]


def test_a_new_raid_volume_becomes_the_root_disk_in_any_order_of_hooks(configure):
    configure(disk_partitioning_spacing=False)
    before = {"disks": [{"serial": "old", "size": 10 * GIB}]}
    after = {"disks": [*before["disks"], {"serial": "new", "size": 500 * GIB}]}
    found = run("root-device,raid-device", after, previous=before).properties
    assert found == {"root_device": {"serial": "new"}, "local_gb": 500}
    assert run("raid-device", after).properties == run("raid-device", after, previous={}).properties == {}


def test_a_disk_that_is_to_be_skipped_is_no_root_disk():
    disks = [{"name": "/dev/sda", "size": 10 * GIB}, {"name": "/dev/sdb", "size": 20 * GIB}]
    skipped = {"skip_block_devices": [{"volume_name": "data"}, {"name": "/dev/sda"}]}
    assert run("root-device", {"disks": disks}, skipped).properties == {"local_gb": 19}


def test_cpu_flags_and_pci_devices_become_capabilities(configure):
    configure(pci_device_alias=['{"vendor_id": "10DE", "product_id": "1eb8", "name": "t4"}'])
    findings = run("cpu-capabilities,pci-devices", {"cpu": {"flags": ["svm", "fpu"]}}, pci_devices=[GPU, VGA, GPU])
    assert findings.capabilities == {"cpu_vt": "true", "t4": "2"}


def test_accelerators_are_known_by_their_class_or_by_a_file(configure, tmp_path):
    [found] = run("accelerators", pci_devices=[GPU, VGA]).properties["accelerators"]
    assert found == {"vendor_id": "10de", "device_id": "1eb8", "type": "GPU", "pci_address": GPU["bus"]}
    listed = tmp_path / "known.yaml"
    listed.write_bytes(b"\xef\xbb\xbfpci_devices:\r\n- {vendor_id: 102b, device_id: 0536, type: Odd}\r\n")
    configure(known_accelerators=str(listed))
    [found] = run("accelerators", pci_devices=[GPU, VGA]).properties["accelerators"]
    assert (found["type"], found["pci_address"]) == ("Odd", VGA["bus"])


@pytest.mark.parametrize(
    ("hook", "option", "value"),
    [
        ("accelerators", "known_accelerators", "/nowhere.yaml"),
        ("pci-devices", "pci_device_alias", ['{"name": "t4"}']),
        ("physical-network", "physical_network_cidr_map", ["192.0.2.0/24"]),
    ],
)
def test_a_wrong_option_is_named_at_the_start_and_fails_the_inspection(configure, caplog, hook, option, value):
    configure(**{option: value})
    hooks.warn_of_faults("hooks", {hook})
    assert option in caplog.text
    with pytest.raises(errors.ConfigurationError, match=option):
        run(hook, pci_devices=[GPU])


def test_extra_hardware_becomes_a_tree(configure):
    records = [["disk", "sda", "size", "480"], ["disk", "sda", "model", "SSD"], ["short"]]
    assert run("extra-hardware", data=records).plugin_data == {
        "extra": {"disk": {"sda": {"size": 480, "model": "SSD"}}}
    }
    configure(extra_hardware_strict=True)
    assert run("extra-hardware", data=records).plugin_data == {}


def test_the_agents_error_counts_only_with_its_hook():
    run("ports", NICS, error="no disks")
    with pytest.raises(errors.AgentError):
        run("ramdisk-error", NICS, error="no disks")


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(0, 127) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["eth0", *GPU]), inner, max_size=3),
    max_leaves=8,
)
NIC = st.fixed_dictionaries(
    {"mac_address": st.just(FIRST)}, optional=dict.fromkeys(("name", "ipv4_address", "client_id", "lldp"), ANYTHING)
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(NIC, ANYTHING, st.fixed_dictionaries({}, optional=dict.fromkeys(("lldp_raw", "pci_devices", "data"), ANYTHING)))
def test_no_report_breaks_a_hook(nic, odd, plugin_data):
    inventory = {"interfaces": [nic], "cpu": {"flags": odd}, "disks": [{"size": 9 * GIB, "serial": odd}]}
    findings = run(",".join(hooks.HOOKS), inventory, previous={"disks": odd}, **plugin_data)
    assert [each.address for each in ports.plan(findings, []).create] == [FIRST]
    orjson.dumps([findings.plugin_data, findings.properties])
