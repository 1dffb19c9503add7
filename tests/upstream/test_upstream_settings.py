"""What the start, `doctor` and node validation make of upstream's settings that are not carried out here."""

import os

import pytest

from ironic_lite import errors
from ironic_lite.conf import CONF
from ironic_lite.images import formats
from tests.cli.test_doctor import faults
from tests.service import Service

UPSTREAMS = {
    "DEFAULT": {"rpc_transport": "json-rpc"},
    "conductor": {"max_concurrent_clean": 5, "automated_claen": False, "enable_mdns": "False"},
    "cifs": {"password": "hunter2"},
    "env": os.environ | {"OS_REDFISH__USE_SWIFT": "true"},
}


def test_the_service_starts_and_names_each_option_that_it_does_not_carry_out(tmp_path):
    group = {"default_conductor_group": "Rack1"}
    options = UPSTREAMS | {"DEFAULT": UPSTREAMS["DEFAULT"] | group}
    options["conductor"] = UPSTREAMS["conductor"] | {"conductor_group": "rack1"}
    with Service(tmp_path, **options) as service:
        assert service.api.create_node()["conductor_group"] == "rack1"
        warnings = [line for line in service.log.splitlines() if " WARNING " in line]
    named = ("[conductor] max_concurrent_clean", "[cifs] password", "[redfish] use_swift", "automated_claen")
    assert len(warnings) == len(named), warnings
    assert all(name in line for name, line in zip(named, warnings, strict=True))
    (needless,) = (line for line in service.log.splitlines() if "needless" in line)
    assert needless.endswith("[DEFAULT] rpc_transport, [conductor] enable_mdns")
    assert "hunter2" not in service.log


def test_an_option_whose_loss_would_destroy_data_stops_the_start(tmp_path):
    service = Service(tmp_path, conductor={"automated_cleaning_step_source": "runbook"})
    assert service.run_to_end() == 1
    assert "automated_cleaning_step_source" in service.log.splitlines()[-1]


def test_json_rpc_between_processes_is_named_as_missing(tmp_path):
    # It has no schema, so it ends before it looks for a broker.
    api = Service(tmp_path, ("ironic-lite-api",), DEFAULT={"rpc_transport": "json-rpc"})
    assert api.run_to_end() == 1
    assert any(" WARNING " in line and "rpc_transport = json-rpc" in line for line in api.log.splitlines())


def test_doctor_says_what_will_differ(tmp_path):
    options = UPSTREAMS | {"api": {"middleware": "site_login"}, "ipmi": {"min_command_interval": 5}}
    found, printed = faults(tmp_path, nova={"auth_type": "pasword"}, **options)
    assert len(found) == 3, found

    def severity_of(name):
        return [line.split()[0] for line in printed.splitlines() if name in line and not line.startswith(" ")]

    assert severity_of("[api] middleware") == severity_of("automated_claen") == severity_of("[nova]") == ["FAULT"]
    assert severity_of("max_concurrent_clean") == severity_of("use_swift") == ["warning"]
    assert severity_of("rpc_transport") == severity_of("force_power_state_during_sync") == ["note"]
    assert severity_of("min_command_interval") == []
    assert "hunter2" not in printed


def test_a_refused_key_fails_validation_and_deployment_until_it_is_removed(api):
    harmless = {"vmedia_transport_protocol": "HTTP", "deploy_forces_oob_reboot": True, "my_own": 1}
    node = api.create_node(driver_info=harmless | {"config_via_removable": "True"}).make_available()
    boot = api.get(f"{node.path}/validate")["boot"]
    assert boot["result"] is False and "driver_info/config_via_removable" in boot["reason"]
    assert "config_via_removable" in node.refuses(400, "active")
    assert node.power("power on")["power_state"] == "power on"
    node.patch(driver_info=harmless | {"config_via_removable": None})
    assert api.get(f"{node.path}/validate")["boot"] == {"result": True}
    node.go("active", "active")


def test_deep_image_inspection_can_be_turned_off(tmp_path):
    (image := tmp_path / "disk.vdi").write_bytes((bytes(0x40) + bytes.fromhex("7f10dabe")).ljust(2**20, b"\0"))
    with pytest.raises(errors.ImageError, match="permitted_image_formats"):
        formats.inspect(image, disk=True)
    CONF.set_override("disable_deep_image_inspection", True, "conductor")
    try:
        assert formats.inspect(image, disk=True)[0] == "vdi"
    finally:
        CONF.clear_override("disable_deep_image_inspection", "conductor")
