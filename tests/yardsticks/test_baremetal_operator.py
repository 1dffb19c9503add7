"""The calls that Metal3's baremetal-operator makes in a host's life, against a service that is set up as Metal3's is.

This is a replay, written from the source of the operator's provisioner (pkg/provisioner/ironic). The operator itself
needs Kubernetes, and does not run here.
"""

import base64
import json
import uuid

import pytest
import requests

from ironic_lite.simulator import inventory
from ironic_lite.simulator.options import Step
from tests.conductor.test_deployment import read_from_iso
from tests.drivers.test_boot_media import NETWORK_DATA, ready_made
from tests.drivers.test_redfish_steps import bios, flash
from tests.drivers.test_web_root import deployment
from tests.lldp import SWITCH_MAC, tlvs
from tests.registry import Registry
from tests.service import NodeClient, eventually
from tests.site import CONTENT, holds_image

LOGIN = "robot:pull-secret"
METAL3 = {
    "DEFAULT": {
        "enabled_hardware_types": "ipmi,idrac,fake-hardware,redfish,manual-management",
        "enabled_deploy_interfaces": "direct,fake,ramdisk,custom-agent,bootc,autodetect",
        "default_deploy_interface": "autodetect",
        "autodetect_deploy_interfaces": "ramdisk,bootc,direct",
    },
    "conductor": {"verify_step_priority_override": "management.clear_job_queue:90"},
    "deploy": {"erase_devices_priority": 0, "erase_devices_metadata_priority": 10, "fast_track": True},
    "inspector": {
        "hooks": "$default_hooks,parse-lldp",
        "add_ports": "all",
        "keep_ports": "present",
        "power_off": False,
        "require_managed_boot": False,
    },
    "dhcp": {"dhcp_provider": "none"},
}
# By the scheme of a host's BMC address: the hardware type, the boot interface, and the name of the other interfaces.
SCHEMES = {
    "ipmi": ("ipmi", "ipxe", None),
    "redfish-virtualmedia": ("redfish", "redfish-virtual-media", "redfish"),
    "redfish-uefihttp": ("redfish", "redfish-https", "redfish"),
    "idrac-virtualmedia": ("idrac", "idrac-redfish-virtual-media", "idrac-redfish"),
}
NO_IMAGE = dict.fromkeys(
    ("boot_iso", "image_source", "image_checksum", "image_os_hash_algo", "image_os_hash_value", "image_disk_format")
)


@pytest.fixture(scope="module")
def metal3(tmp_path_factory):
    directory = tmp_path_factory.mktemp("metal3")
    with Registry(LOGIN) as registry, deployment(directory, oci={"verify_ca": registry.ca_file}, **METAL3) as site:
        site.registry, site.directory = registry, directory
        site.origin.add("esp", b"esp" * 1000)
        yield site


class Host:
    """A BareMetalHost, with a method for each thing that the operator does with one."""

    def __init__(self, site, scheme, *, boot_mode="UEFI", disable_power_off=False, **server_options):
        self.site, self.api, self.scheme = site, site.api.at("1.110"), scheme
        self.uid, self.disable_power_off = str(uuid.uuid4()), disable_power_off
        self.name = f"metal3~{self.uid[:8]}"
        self.capability = "boot_mode:uefi" if boot_mode == "UEFI" else "boot_mode:bios"
        self.server = site.fleet.add(
            bmc="ipmi" if scheme == "ipmi" else "redfish", uefi=boot_mode == "UEFI", **server_options
        )

    def update(self, **wanted):
        """As its updater does: a key that is to be None is removed, and only differences are sent."""
        shown, patch = self.node.show(), []
        for field, value in wanted.items():
            if field in ("driver_info", "instance_info", "properties"):
                changes = [(f"/{field}/{key}", shown[field].get(key), each) for key, each in value.items()]
            else:
                changes = [(f"/{field}", shown[field], value)]
            for path, old, new in changes:
                if old != new:
                    patch.append(
                        {"op": "remove", "path": path} if new is None else {"op": "add", "path": path, "value": new}
                    )
        if patch:
            self.api.ok("PATCH", self.node.path, patch)

    def register(self, *, cleans=True, **ramdisk):
        api, (driver, boot, others) = self.api, SCHEMES[self.scheme]
        api.refused(404, "GET", f"/nodes/{self.name}")
        assert api.get("/ports", address=self.server.mac, fields="node_uuid")["ports"] == []
        assert "agent" in api.get(f"/drivers/{driver}")["enabled_inspect_interfaces"]
        kinds = ("bios", "management", "power", "raid", "vendor")
        interfaces = {f"{kind}_interface": others for kind in kinds} | {"firmware_interface": "redfish"}
        created = api.create_node(
            driver,
            name=self.name,
            driver_info=self.server.driver_info | {"bootloader": self.site.origin.url("esp")},
            boot_interface=boot,
            inspect_interface="agent",
            disable_power_off=self.disable_power_off,
            properties={"capabilities": self.capability, "cpu_arch": "x86_64"},
            **interfaces if others else {"raid_interface": "no-raid"},
        )
        self.node = NodeClient(api, created.uuid)
        api.post("/ports", {"node_uuid": created.uuid, "address": self.server.mac, "pxe_enabled": True})
        self.update(network_data=NETWORK_DATA)
        self.node.go("manage", "manageable")
        ramdisk = ramdisk or {
            "deploy_kernel": self.site.origin.url("kernel"),
            "deploy_ramdisk": self.site.origin.url("ramdisk"),
            "kernel_append_params": "%default% of=host",
        }
        self.update(driver_info=ramdisk, automated_clean=cleans)
        assert api.get(f"/nodes/{self.name}")["uuid"] == created.uuid

    def inspect(self):
        self.api.refused(404, "GET", f"{self.node.path}/inventory")
        self.node.go("inspect", "manageable")
        # The operator's next call comes seconds later, when the agent has begun its heartbeats.
        eventually(lambda: self.server.agent.heartbeats)
        return self.api.get(f"{self.node.path}/inventory")

    def provision(self, image, deploy_interface=None, **request):
        if self.node["provision_state"] == "manageable":
            self.node.go("provide", "available")
        self.update(
            instance_uuid=self.uid,
            instance_info=NO_IMAGE | image | {"capabilities": {}, "display_name": self.name},
            driver_info={"force_persistent_boot_device": "Default"},
            properties={"root_device": {"name": "s== /dev/sda"}},
        )
        if deploy_interface or self.node["deploy_interface"] in ("ramdisk", "custom-agent"):
            self.update(deploy_interface=deploy_interface)
        verdict = self.api.get(f"{self.node.path}/validate")
        assert verdict["boot"]["result"] and verdict["deploy"]["result"], verdict
        meta_data = {"uuid": self.uid, "metal3-name": self.name}
        drive = {} if "boot_iso" in image else {"meta_data": meta_data, "user_data": "#cloud-config"}
        self.node.go("active", "active", configdrive=drive, **request)

    def provision_image(self):
        image = self.site.image
        checksum = {"image_os_hash_algo": "sha256", "image_os_hash_value": image["image_checksum"]}
        self.provision({"image_source": image["image_source"], "image_disk_format": "qcow2"} | checksum)
        assert holds_image(self.server.disk)
        meta_data = json.loads(read_from_iso(self.server.configdrive, "/openstack/latest/meta_data.json"))
        assert meta_data["metal3-name"] == self.name
        eventually(lambda: self.server.running == "disk")

    def deprovision(self):
        shown = self.node.go("deleted", "available")
        # It changes the power only of a node that has no target state and no error.
        assert [shown[field] for field in ("instance_uuid", "target_provision_state", "last_error")] == [None] * 3

    def delete(self):
        if self.node["provision_state"] not in ("available", "manageable"):
            self.api.put(f"{self.node.path}/maintenance", {"reason": "forcing deletion"})
        self.api.delete(self.node.path)
        self.api.refused(404, "GET", self.node.path)


def test_a_host_goes_through_its_whole_life(metal3):
    host = Host(metal3, "redfish-virtualmedia", extra_steps=[Step("install_coreos", ["deploy"], abortable=False)])
    api, server = host.api, host.server
    host.register()
    node = host.node
    assert (node["deploy_interface"], node["health"]) == ("autodetect", "OK")
    assert host.name in json.dumps(api.get("/nodes", fields="uuid,name,provision_state,boot_interface"))

    nic = inventory.collect(server)["interfaces"][0]
    server.options.inventory = {"interfaces": [nic | {"lldp": tlvs()}]}
    found = host.inspect()
    assert found["inventory"]["memory"]["physical_mb"] and found["inventory"]["disks"]
    assert found["plugin_data"]["all_interfaces"][nic["name"]]["pxe_enabled"] is True
    assert found["plugin_data"]["parsed_lldp"][nic["name"]]["switch_chassis_id"] == SWITCH_MAC
    assert server.agent.kernel_arguments["of"] == "host"
    assert json.loads(server.disc.settings["/openstack/latest/network_data.json"]) == NETWORK_DATA

    # Prepare. Its client reads every BIOS value as text.
    settings = api.get(f"{node.path}/bios", detail="true")["bios"]
    assert {each["name"]: each["value"] for each in settings}["BootDelay"] == "5"
    volume = {"size_gb": "MAX", "raid_level": "1", "volume_name": "system", "disk_type": "ssd"}
    api.put(f"{node.path}/states/raid", {"logical_disks": [volume]})
    raid = [{"interface": "raid", "step": step} for step in ("delete_configuration", "create_configuration")]
    node.go("clean", "manageable", clean_steps=[*raid, bios(BootDelay=9), flash(metal3, ("bmc", "2.0"))])
    assert (len(server.bmc.storage.volumes), server.bmc.firmware.settings["BootDelay"]) == (1, 9)

    host.provision_image()
    assert "finished clean erase_devices_metadata" in server.events
    assert "finished clean erase_devices" not in server.events

    node.go("service", "active", service_steps=[bios(Hyperthreading="Disabled"), flash(metal3, ("bios", "2.1"))])
    versions = {each["component"]: each["current_version"] for each in api.get(f"{node.path}/firmware")["firmware"]}
    assert (versions["bios"], versions["bmc"]) == ("2.1", "2.0")
    assert any(name.startswith("nic:") for name in versions)
    assert server.bmc.firmware.settings["Hyperthreading"] == "Disabled"
    assert holds_image(server.disk)

    passthru = f"{node.path}/vendor_passthru?method="
    wanted = {"Destination": "https://alerts.example/", "Context": "metal3", "HttpHeaders": [{"X-Token": "a"}]}
    subscription = api.post(f"{passthru}create_subscription", wanted)["Id"]
    assert server.bmc.events.subscriptions[subscription].items() >= wanted.items()
    assert api.request("DELETE", f"{passthru}delete_subscription", {"id": subscription}).status_code in (200, 202, 204)
    assert server.bmc.events.subscriptions == {}

    # A data image is attached while the host is off, in a reboot.
    assert node.power("soft power off", timeout=180)["power_state"] == "power off"
    api.post(f"{node.path}/vmedia", {"device_type": "cdrom", "image_url": metal3.origin.add("data.iso", b"data")})
    node.until(lambda shown: server.cdrom and not shown["reservation"])
    assert [each for each in api.get(f"{node.path}/vmedia") if each["inserted"] and "CD" in each["media_types"]]
    assert node.power("power on")["last_error"] is None
    assert requests.get(server.cdrom, timeout=60).content == b"data"
    api.ok("DELETE", f"{node.path}/vmedia", params={"device_types": "cdrom"})
    assert server.cdrom is None

    host.deprovision()
    assert not holds_image(server.disk)

    host.provision({"boot_iso": ready_made(metal3, metal3.directory, "live.iso", "live=yes")}, "ramdisk")
    eventually(lambda: (agent := server.agent) and agent.kernel_arguments == {"live": "yes"})
    host.deprovision()

    step = {"interface": "deploy", "step": "install_coreos", "args": {}, "priority": 80}
    host.provision({}, "custom-agent", deploy_steps=[step])
    assert "finished deploy install_coreos" in server.events
    assert server.events.count("finished deploy write_image") == 1
    assert (server.power, server.boot_device, server.cdrom) == (True, "disk", None)
    host.deprovision()

    url = metal3.registry.push_disk("os/node:1", CONTENT)
    host.provision({"image_source": url, "image_pull_secret": base64.b64encode(LOGIN.encode()).decode()})
    assert (holds_image(server.disk), node["deploy_interface"]) == (True, "autodetect")
    host.deprovision()

    node.power("power off")
    host.delete()
    assert not server.power


@pytest.mark.parametrize(
    ("scheme", "options"),
    [
        ("ipmi", {}),
        ("redfish-uefihttp", {}),
        ("redfish-virtualmedia", {"boot_mode": "legacy"}),
        ("idrac-virtualmedia", {"make": "dell"}),
    ],
)
def test_each_kind_of_bmc_is_provisioned_and_then_detached(metal3, scheme, options):
    host = Host(metal3, scheme, **options)
    host.register()
    verified = host.api.get(f"{host.node.path}/runs", flow="verify")["runs"][0]
    assert [step["step"] for step in verified["steps"]] == (["clear_job_queue"] if "idrac" in scheme else [])
    host.inspect()
    host.provision_image()
    # With fast track, one boot of the ramdisk serves inspection, cleaning and deployment.
    assert host.server.events.count("boot agent") == 1
    host.delete()
    assert host.server.running == "disk"


def test_a_new_preprovisioning_iso_restarts_the_inspection(metal3):
    host = Host(metal3, "redfish-virtualmedia")
    api_url = metal3.service.url
    line = f"ipa-api-url={api_url} ipa-inspection-callback-url={api_url}/v1/continue_inspection"
    host.register(deploy_iso=ready_made(metal3, metal3.directory, "broken.iso", "calls=nobody"))
    host.node.go("inspect", "inspect wait")
    host.update(driver_info={"deploy_iso": ready_made(metal3, metal3.directory, "mended.iso", line)})
    # It tells an abort from a failure by this word.
    assert "aborted" in host.node.go("abort", "inspect failed")["last_error"]
    host.inspect()
    host.provision_image()


def test_a_host_that_may_not_be_powered_off_is_provisioned_and_rebooted(metal3):
    host = Host(metal3, "redfish-virtualmedia", disable_power_off=True)
    host.register(cleans=False)
    host.provision_image()
    boots = host.server.events.count("boot disk")
    assert host.node.power("soft rebooting")["last_error"] is None
    eventually(lambda: host.server.events.count("boot disk") == boots + 1)
    host.deprovision()
    assert "power off" not in host.server.events


def test_a_key_that_is_null_counts_as_removed_and_its_own_keys_stay(metal3):
    host = Host(metal3, "redfish-virtualmedia")
    host.register(cleans=False)
    cleared = ("deploy_iso", "deploy_kernel", "deploy_ramdisk", "kernel_append_params", "external_http_url")
    driver_info = host.server.driver_info | {"bootloader": metal3.origin.url("esp"), "metal3_own": "kept"}
    instance_info = NO_IMAGE | metal3.image | {"image_pull_secret": None, "capabilities": None, "metal3_own": "kept"}
    host.node.patch(driver_info=driver_info | dict.fromkeys(cleared), instance_info=instance_info)
    host.node.go("provide", "available")
    shown = host.node.go("active", "active")
    assert holds_image(host.server.disk)
    assert shown["driver_info"]["metal3_own"] == shown["instance_info"]["metal3_own"] == "kept"


def test_a_provisioned_host_is_adopted_after_the_database_is_lost(metal3):
    host = Host(metal3, "ipmi")
    host.server.power_on()
    host.register()
    host.update(instance_uuid=host.uid, instance_info=metal3.image | {"capabilities": {}})
    assert host.node.go("adopt", "active")["power_state"] == "power on"
    assert "power off" not in host.server.events
    host.deprovision()
    assert "finished clean erase_devices_metadata" in host.server.events
