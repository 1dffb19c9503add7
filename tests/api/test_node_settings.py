"""BIOS settings, firmware, boot mode, RAID, indicators and virtual media, on the fake interfaces."""

import json

import pytest

from tests.service import eventually

MIRROR = {"raid_level": "1", "size_gb": 100}
DISC = {"device_type": "cdrom", "image_url": "http://127.0.0.1:1/a.iso"}


@pytest.fixture(scope="module")
def node(service):
    node = service.api.create_node()
    node.go("manage", "manageable")
    settings = [{"name": "Cores", "value": 4}, {"name": "AdminPassword", "value": "open-sesame"}]
    images = [{"component": "bmc", "url": "http://127.0.0.1:1/2.5"}]
    steps = [
        {"interface": "bios", "step": "apply_configuration", "args": {"settings": settings}},
        {"interface": "firmware", "step": "update", "args": {"settings": images}},
    ]
    node.go("clean", "manageable", clean_steps=steps)
    return node


@pytest.mark.parametrize(
    ("since", "method", "path", "body", "before", "after"),
    [
        (12, "PUT", "/states/raid", {}, 406, 204),
        (40, "GET", "/bios", None, 404, 200),
        (40, "GET", "/bios/Cores", None, 404, 200),
        (74, "GET", "/bios?detail=true", None, 406, 200),
        (76, "PUT", "/states/boot_mode", {"target": "uefi"}, 404, 202),
        (76, "PUT", "/states/secure_boot", {"target": False}, 404, 202),
        (86, "GET", "/firmware", None, 404, 200),
        (114, "GET", "/firmware?fields=vendor", None, 400, 200),
        (89, "PUT", "/vmedia", DISC, 404, 405),
    ],
)
def test_versions(api, node, since, method, path, body, before, after):
    found = [api.at(f"1.{minor}").request(method, node.path + path, body).status_code for minor in (since - 1, since)]
    assert found == [before, after]


@pytest.mark.parametrize(("since", "method", "body"), [(89, "POST", DISC), (89, "DELETE", None), (93, "GET", None)])
def test_virtual_media_need_their_version_and_a_driver_that_has_them(api, since, method, body):
    path = f"{api.create_node('manual-management').path}/vmedia"
    api.at(f"1.{since - 1}").refused(404, method, path, body)
    assert "virtual media" in api.at(f"1.{since}").refused(400, method, path, body)


def test_fake_virtual_media_are_remembered(api):
    path = f"{api.create_node().path}/vmedia"
    api.post(path, DISC | {"image_download_source": "http"})
    assert eventually(lambda: api.get(path))[0]["image"] == DISC["image_url"]
    api.delete(path)
    assert api.get(path) == []


def test_bios_settings(api, node):
    listed = api.get(f"{node.path}/bios")["bios"]
    assert {each["name"]: each["value"] for each in listed} == {"Cores": "4", "AdminPassword": "******"}
    assert set(listed[0]) == {"name", "value", "created_at", "updated_at", "links"}
    assert "read_only" in api.get(listed[0]["links"][0]["href"])["Cores"]
    assert "read_only" not in api.at("1.73").get(f"{node.path}/bios/Cores")["Cores"]
    assert "value" not in api.get(f"{node.path}/bios", fields="name,unique")["bios"][0]
    api.refused(404, "GET", f"{node.path}/bios/Threads")
    api.refused(400, "GET", f"{node.path}/bios?fields=name&detail=true")


@pytest.mark.parametrize(
    ("disks", "message"),
    [
        ([], "logical_disks"),
        ([MIRROR | {"raid_level": 1}], "as text"),
        ([MIRROR | {"size_gb": "max"}], '"MAX"'),
        ([MIRROR | {"physical_disks": ["a", "b"]}], "controller"),
        ([MIRROR | {"is_root_volume": True}] * 2, "only one"),
    ],
)
def test_a_wrong_raid_configuration_is_refused(api, node, disks, message):
    assert message in api.refused(400, "PUT", f"{node.path}/states/raid", {"logical_disks": disks})


def test_raid_needs_an_interface(api):
    api.refused(
        404, "PUT", f"{api.create_node(raid_interface='no-raid').path}/states/raid", {"logical_disks": [MIRROR]}
    )
    api.refused(404, "GET", "/drivers/manual-management/raid/logical_disk_properties")
    api.at("1.11").refused(406, "GET", "/drivers/redfish/raid/logical_disk_properties")


def test_indicators(api, node):
    path = f"{node.path}/management/indicators"
    listed = {each["name"]: each for each in api.get(path)["indicators"]}
    assert listed["led@system"]["component"] == "system"
    api.put(f"{path}/led@system", {"state": "BLINKING"})
    assert api.get(listed["led@system"]["links"][0]["href"]) == {"state": "blinking"}
    assert "only be read" in api.refused(400, "PUT", f"{path}/led-0@chassis", {"state": "on"})
    assert "must be one of" in api.refused(400, "PUT", f"{path}/led@system", {"state": "red"})
    assert "no indicator" in api.refused(400, "GET", f"{path}/boot")


def test_the_stock_client(service, node):
    def shown(*arguments):
        return json.loads(service.openstack(*arguments, "-f", "json"))

    assert "4" in shown("node", "bios", "setting", "list", "--long", node.uuid)[0].values()
    assert shown("node", "firmware", "list", node.uuid)[0]["current_version"] == "2.5"
    assert "raid_level" in service.openstack("driver", "raid", "property", "list", "redfish")
    service.openstack("node", "set", node.uuid, "--target-raid-config", json.dumps({"logical_disks": [MIRROR]}))
    service.openstack("node", "boot", "mode", "set", node.uuid, "bios")
    service.openstack("node", "secure", "boot", "on", node.uuid)
    found = node.show()
    assert (found["target_raid_config"], found["boot_mode"], found["secure_boot"]) == (
        {"logical_disks": [MIRROR]},
        "bios",
        True,
    )
