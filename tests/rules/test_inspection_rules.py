import json

import pytest


@pytest.fixture
def rule(site):
    def create(*actions, **fields):
        listed = [{"op": op, "args": args} for op, *args in actions]
        return site.api.post("/inspection_rules", {"actions": listed, **fields})["uuid"]

    yield create
    site.api.delete("/inspection_rules")


def managed(site, **options):
    server, node = site.enrol(**options)
    node.go("manage", "manageable")
    return server, node


def test_rules_run_by_priority_on_what_the_agent_found(site, rule):
    server, node = managed(site, port=False)
    rule(("extend-attribute", "/extra/order", "low"), ("log", "Seen {node.name}: {node.driver_info}"))
    rule(("fail", "not this one"), conditions=[{"op": "!in-net", "args": ["{inventory[bmc_address]}", "127.0.0.0/8"]}])
    rule(
        ("extend-attribute", "/extra/order", "high"),
        ("set-attribute", "/name", "rule-{inventory[system_vendor][serial_number]}"),
        ("set-attribute", "/properties/root_device", {"serial": "{inventory[disks][1][serial]}"}),
        ("set-attribute", "/deploy_interface", "ramdisk"),
        ("set-capability", "cores", "{inventory[cpu][count]}"),
        ("add-trait", "CUSTOM_SEEN"),
        ("set-port-attribute", "{plugin_data[boot_interface]}", "/physical_network", "rack1"),
        ("set-plugin-data", "/verdict", "fine"),
        priority=10,
        conditions=[{"op": "gt", "args": ["{inventory[cpu][count]}", 0]}],
    )
    found = node.go("inspect", "manageable")
    assert (found["name"], found["extra"]) == (f"rule-{server.serial}", {"order": ["high", "low"]})
    assert (found["traits"], found["deploy_interface"]) == (["CUSTOM_SEEN"], "ramdisk")
    assert found["properties"]["capabilities"] == f"cores:{found['properties']['cpus']}"
    assert found["properties"]["local_gb"] == 15
    assert site.api.get(f"/ports/detail?address={server.mac}")["ports"][0]["physical_network"] == "rack1"
    assert site.api.get(f"{node.path}/inventory")["plugin_data"]["verdict"] == "fine"
    assert f"Seen rule-{server.serial}" in site.service.log
    events = site.api.get("/notifications", node=node.uuid, event_type="*.update.end")["notifications"]
    assert {event["event_type"].split(".")[1] for event in events} == {"node", "port"}


def test_maintenance_that_a_rule_sets_is_in_the_history(site, rule):
    _, node = managed(site, bmc="redfish", fields={"driver": "redfish", "inspect_interface": "redfish"})
    rule(("set-attribute", "/maintenance", True), ("set-attribute", "/maintenance_reason", "too little memory"))
    assert node.go("inspect", "manageable")["maintenance"]
    history = site.api.get(f"{node.path}/history", detail=True)["history"]
    [entry] = [entry for entry in history if entry["event_type"] == "maintenance"]
    assert "too little memory" in entry["event"]


def test_rules_run_out_of_band_too(site, rule):
    server, node = managed(site, bmc="redfish", fields={"driver": "redfish", "inspect_interface": "redfish"})
    rule(("set-attribute", "/extra/serial", "{inventory[system_vendor][serial_number]}"))
    assert node.go("inspect", "manageable")["extra"] == {"serial": server.serial}
    assert "boot agent" not in server.events


@pytest.mark.parametrize(
    ("action", "complaint"),
    [
        (("fail", "Only {inventory[disks][0][name]}"), "rejects the node: Only /dev/sda"),
        (("set-attribute", "/boot_interface", "floppy"), 'boot interface "floppy" is not enabled'),
        (("set-attribute", "/conductor_group", "nowhere"), "No conductor serves"),
        (("set-attribute", "/name", "taken-from-rules"), "is taken"),
    ],
)
def test_a_failing_rule_fails_the_inspection_and_no_rule_takes_effect(site, rule, action, complaint):
    site.api.request("POST", "/nodes", {"driver": "fake-hardware", "name": "taken-from-rules"})
    server, node = managed(site)
    rule(("set-attribute", "/extra/early", 1), priority=1)
    rule(action)
    failed = node.go("inspect", "inspect failed")
    assert complaint in failed["last_error"]
    assert (failed["extra"], server.power) == ({}, False)


def test_notifications_hide_sensitive_rules_and_passwords(site, rule):
    plain = rule(("log", "hello"))
    hidden = rule(("set-attribute", "/extra/code", "opensesame"), sensitive=True)
    rule(("set-attribute", "/driver_info/ipmi_password", "opensesame"))
    site.api.refused(400, "PATCH", f"/inspection_rules/{hidden}", [{"op": "remove", "path": "/sensitive"}])
    site.api.delete("/inspection_rules")
    events = site.api.get("/notifications", after=0, event_type="baremetal.inspectionrule.*")["notifications"]
    assert "opensesame" not in json.dumps(events)
    ours = [event for event in events if event["payload"]["ironic_object.data"]["uuid"] == plain]
    kinds = [event["event_type"].removeprefix("baremetal.inspectionrule.") for event in ours]
    assert kinds == ["create.start", "create.end", "delete.start", "delete.end"]
    assert ours[0]["payload"]["ironic_object.data"]["actions"] == [{"op": "log", "args": ["hello"]}]
