"""Sensor data, as the real ironic-prometheus-exporter turns it into metrics."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from ironic_lite.simulator.redfish.protocol import CHASSIS, SYSTEM, Reply
from tests.drivers.test_redfish import enrol
from tests.service import eventually
from tests.site import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sensors")
    options = {
        # Bifrost has the older name, and Metal3 the newer ones.
        "conductor": {"send_sensor_data": True},
        "sensor_data": {"interval": 1},
        "oslo_messaging_notifications": {
            "driver": "prometheus_exporter",
            "transport_url": "fake://",
            "location": directory / "metrics",
        },
    }
    with Site(directory, **options) as running:
        running.metrics = directory / "metrics"
        yield running
    assert "Traceback" not in running.service.log


def exported(site, file_name):
    file = site.metrics / file_name
    eventually(file.exists, describe=lambda: site.service.log[-3000:])
    return [sample for family in text_string_to_metric_families(file.read_text()) for sample in family.samples]


def adopted(server, node):
    server.power_on()
    node.go("manage", "manageable")
    node.go("adopt", "active")
    return node


def test_ipmi_readings_of_deployed_nodes_become_metrics(site):
    _, idle = site.enrol()
    idle.go("manage", "manageable")
    node = adopted(*site.enrol(fields={"name": "by-ipmi"}))
    samples = exported(site, "by-ipmi-hardware.ipmi.metrics")
    readings = {(sample.name, sample.value) for sample in samples}
    assert readings >= {("baremetal_cpu_temp_celsius", 48), ("baremetal_fan_1_rpm", 5400)}
    assert {sample.labels["node_uuid"] for sample in samples} == {node.uuid}
    assert not list(site.metrics.glob(f"{idle.uuid}*"))


def test_redfish_readings_become_metrics(site):
    server, node = enrol(site, fields={"name": "by-redfish"})
    failing = {"Status": {"State": "Enabled", "Health": "Critical"}}
    # Only one of the supplies has a serial number, and the exporter needs the same labels on both.
    supplies = [{"MemberId": "0", "SerialNumber": "P1"} | failing, {"MemberId": "1"} | failing]
    parts = {part: {"@odata.id": f"{CHASSIS}/{part}"} for part in ("Thermal", "Power")}
    server.bmc.overrides |= {
        CHASSIS: Reply(200, {"@odata.id": CHASSIS, "Id": "1"} | parts),
        f"{CHASSIS}/Power": Reply(200, {"PowerSupplies": supplies}),
        f"{SYSTEM}/Storage/SATA/Drives/0": Reply(200, {"Id": "0", "Name": "Disk 0"} | failing),
    }
    adopted(server, node)
    samples = exported(site, "by-redfish-hardware.redfish.metrics")
    readings = [(sample.name, sample.value) for sample in samples]
    assert {("baremetal_temp_other_celsius", 22), ("baremetal_fan_status", 0)} <= set(readings)
    assert (readings.count(("baremetal_power_status", 2)), readings.count(("baremetal_drive_status", 2))) == (2, 1)


def test_the_conductors_own_figures_become_metrics(site):
    names = {sample.name for sample in exported(site, "test-ironic.metrics")}
    assert names >= {"ironic_lite_queue_depth_steps", "ironic_lite_bmc_errors_total_ipmi"}
