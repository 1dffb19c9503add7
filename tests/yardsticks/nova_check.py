"""Drives Nova's IronicDriver against a bare metal API, and reads each result back over plain HTTP.

    .venv-nova/bin/python -m tests.yardsticks.nova_check ENDPOINT [--strict]

The API must ask for no login, and offer fake-hardware. The last line is "N passed, N failed".
"""

# This import must come first: it chooses Nova's threading.
from tests.yardsticks.nova_compute import CONF, HOST, Compute, image_meta, new_id

# isort: split
import argparse
import base64
import gzip
import json
import os
import sys
import tempfile
import traceback
from unittest import TestCase

from nova import exception, objects
from nova.compute import power_state, provider_tree
from nova.network import model
from nova.virt import block_device

from tests.service import Api, eventually

raises = TestCase().assertRaises


def same(actual, expected):
    assert actual == expected, f"got {actual!r}, expected {expected!r}"


def new_mac():
    return "52:54:" + os.urandom(4).hex(":")


def settle(node, **wanted):
    """The node, once it is unlocked and has these values."""
    wanted["reservation"] = None

    def settled():
        shown = node.show()
        return shown if shown.items() >= wanted.items() else None

    return eventually(settled, 30, lambda: f"got { ({name: node[name] for name in wanted}) }, expected {wanted}")


class Checks:
    """They run in this order, and each starts from what the one before has left."""

    def __init__(self, compute, api, strict):
        self.compute, self.api, self.strict = compute, api, strict
        self.driver, self.context = compute.driver, compute.context
        self.image = image_meta(new_id())
        self.node, self.spare = self.enrol(), self.enrol()
        self.instance, self.vifs = self.instance_on(self.node)

    def enrol(self):
        properties = {"cpu_arch": "x86_64", "local_gb": 50, "capabilities": "boot_mode:uefi"}
        node = self.api.create_node(network_interface="noop", resource_class="check.small", properties=properties)
        self.api.post("/ports", {"node_uuid": node.uuid, "address": new_mac()})
        self.api.put(f"{node.path}/traits", {"traits": ["CUSTOM_CHECK"]})
        node.make_available().power("power off")
        settle(node, power_state="power off")
        return node

    def clean_up(self):
        for node in (self.node, self.spare):
            self.api.put(f"{node.path}/maintenance", {"reason": "The check is over."})
            self.api.delete(node.path)

    def instance_on(self, node):
        return self.compute.new_instance(node.uuid, self.image.id)

    def inventory(self, node):
        tree = provider_tree.ProviderTree()
        tree.new_root(node.uuid, node.uuid)
        self.driver.get_available_nodes()
        self.driver.update_provider_tree(tree, node.uuid)
        data = tree.data(node.uuid)
        return data.inventory["CUSTOM_CHECK_SMALL"] | {"traits": data.traits}

    def listed(self, **options):
        for name, value in options.items():
            CONF.set_override(name, value, "ironic")
        try:
            return set(self.driver.get_available_nodes())
        finally:
            for name in options:
                CONF.clear_override(name, "ironic")

    def power_state(self, instance):
        return self.driver.get_info(instance, use_cache=False).state

    def check_init_host(self):
        self.driver.init_host(HOST)
        same(self.driver.ironic_connection.get_endpoint().rstrip("/"), f"{self.api.url}/v1")

    def check_get_available_nodes(self):
        same({self.node.uuid, self.spare.uuid} - self.listed(), set())

    def check_get_available_nodes_by_conductor_group(self):
        same(self.listed(conductor_group=new_id(), peer_list=[HOST]), set())
        same({self.node.uuid, self.spare.uuid} - self.listed(conductor_group="", peer_list=[HOST]), set())

    def check_get_available_nodes_by_shard(self):
        shard = self.spare.patch(shard=new_id())["shard"]
        same(self.listed(shard=shard), {self.spare.uuid})

    def check_unknown_node(self):
        same(self.driver.node_is_available(new_id()), False)
        same(self.driver.is_node_deleted(new_id()), True)
        same(self.driver.is_node_deleted(self.node.uuid), False)

    def check_get_available_resource(self):
        found = self.driver.get_available_resource(self.node.uuid)
        same((found["hypervisor_hostname"], found["resource_class"]), (self.node.uuid, "check.small"))
        same(found["stats"], {"cpu_arch": "x86_64", "boot_mode": "uefi"})

    def check_update_provider_tree(self):
        stock = self.inventory(self.node)
        same((stock["total"], stock["reserved"], stock["traits"]), (1, 0, {"CUSTOM_CHECK"}))

    def check_maintenance_reserves_node(self):
        self.api.put(f"{self.spare.path}/maintenance", {"reason": "a check"})
        try:
            same(self.inventory(self.spare)["reserved"], 1)
        finally:
            self.api.delete(f"{self.spare.path}/maintenance")

    def check_prepare_for_spawn(self):
        self.driver.prepare_for_spawn(self.instance)
        settle(self.node, instance_uuid=self.instance.uuid)

    def check_second_claim_is_refused(self):
        rival, _ = self.instance_on(self.node)
        raises(exception.ComputeResourcesUnavailable, self.driver.prepare_for_spawn, rival)
        # Two computes can both see a free node; then the server has to refuse the slower one.
        stale = self.driver._get_node(self.node.uuid)
        stale._body.attributes["instance_uuid"] = stale._original_body["instance_uuid"] = None
        raises(exception.InstanceDeployFailure, self.driver._set_instance_id, stale, rival)
        settle(self.node, instance_uuid=self.instance.uuid)

    def check_plug_vifs(self):
        self.driver.plug_vifs(self.instance, self.vifs)  # sends nothing in this release; the next call does the work
        self.driver.prepare_networks_before_block_device_mapping(self.instance, self.vifs)
        same([(each.body, each.status) for each in self.compute.sent_to("/vifs")], [({"id": self.vifs[0]["id"]}, 204)])

    def check_spawn(self):
        self.driver.spawn(self.context, self.instance, self.image, [("/etc/motd", b"hello")], "pw", {}, self.vifs)
        info = settle(self.node, provision_state="active", target_provision_state=None)["instance_info"]
        same((info["image_source"], info["root_gb"], info["traits"]), (self.image.id, "10", ["CUSTOM_CHECK"]))
        iso = gzip.decompress(base64.b64decode(self.compute.sent_to("/provision")[-1].body["configdrive"]))
        same((iso[32769:32774], self.instance.uuid.encode() in iso), (b"CD001", True))
        self.instance.vm_state, self.instance.task_state = "active", None

    def check_list_instances(self):
        same(self.inventory(self.node)["reserved"], 1)
        same(self.instance.uuid in self.driver.list_instance_uuids(), True)
        same(self.driver.instance_exists(self.instance), True)

    def check_power_on(self):
        self.driver.power_on(self.context, self.instance, self.vifs)
        settle(self.node, power_state="power on", target_power_state=None)

    def check_get_info(self):
        same(self.power_state(self.instance), power_state.RUNNING)
        same(self.power_state(self.instance_on(self.spare)[0]), power_state.NOSTATE)

    def check_power_off(self):
        self.driver.power_off(self.instance)
        settle(self.node, power_state="power off")
        same(self.power_state(self.instance), power_state.SHUTDOWN)

    def check_power_off_soft(self):
        self.check_power_on()
        self.driver.power_off(self.instance, timeout=10)
        settle(self.node, power_state="power off")

    def check_reboot_hard(self):
        self.driver.reboot(self.context, self.instance, self.vifs, "HARD")
        settle(self.node, power_state="power on", last_error=None)

    def check_reboot_soft(self):
        self.driver.reboot(self.context, self.instance, self.vifs, "SOFT")
        settle(self.node, power_state="power on", last_error=None)

    def check_attach_and_detach_interface(self):
        vif = model.VIF(id=new_id())
        self.api.post("/ports", {"node_uuid": self.node.uuid, "address": new_mac()})
        self.driver.attach_interface(self.context, self.instance, self.image, vif)
        self.driver.detach_interface(self.context, self.instance, vif)
        same([each.status for each in self.compute.sent_to(("/vifs", vif["id"]))], [204, 204])

    def check_rebuild(self):
        image = image_meta(new_id())
        self.instance.task_state = "rebuilding"
        if not self.strict:  # Ironic 39 answers 500 to a rebuild when it cannot tell the image's type.
            self.node.patch(**{"instance_info/image_type": "whole-disk"})
        self.driver.rebuild(self.context, self.instance, image, [], "pw", {}, [], None, None, network_info=self.vifs)
        same(settle(self.node, provision_state="active")["instance_info"]["image_source"], image.id)
        self.instance.task_state = None

    def check_rescue(self):
        self.driver.rescue(self.context, self.instance, self.vifs, self.image, "rescue-pw", None, None)
        same("rescue-pw" in json.dumps(settle(self.node, provision_state="rescue")), False)

    def check_unrescue(self):
        self.driver.unrescue(self.context, self.instance)
        settle(self.node, provision_state="active")

    def check_destroy(self):
        self.driver.destroy(self.context, self.instance, self.vifs)
        # Nova does not clear these after an undeploy: the server must.
        settle(self.node, provision_state="available", instance_uuid=None, instance_info={})
        same(self.driver.instance_exists(self.instance), False)
        same(self.inventory(self.node)["reserved"], 0)
        self.driver.destroy(self.context, self.instance, self.vifs)

    def check_failed_spawn_cleanup(self):
        instance, _ = self.instance_on(self.spare)
        self.driver.prepare_for_spawn(instance)
        self.spare.patch(**{"instance_info/root_gb": "1"})
        self.driver.failed_spawn_cleanup(instance)
        settle(self.spare, instance_uuid=None, instance_info={}, provision_state="available")

    def check_boot_from_volume(self):
        instance, vifs = self.instance_on(self.spare)
        volume = new_id()
        connectors = {"iqn": f"iqn.2000-01.test:{volume}"}
        if self.strict:  # Nova then filters port groups by node and address at once, which Ironic 39 refuses.
            connectors["mac"] = new_mac()
        for kind, value in connectors.items():
            self.api.post("/volume/connectors", {"node_uuid": self.spare.uuid, "type": kind, "connector_id": value})
        same(self.driver.get_volume_connector(instance)["initiator"], connectors["iqn"])
        mapping = objects.BlockDeviceMapping(
            source_type="volume",
            destination_type="volume",
            boot_index=0,
            volume_id=volume,
            device_name="/dev/sda",
            connection_info=json.dumps({"driver_volume_type": "iscsi", "data": {"target_lun": 1}}),
            delete_on_termination=False,
            no_device=False,
            **dict.fromkeys(("guest_format", "disk_bus", "device_type", "attachment_id", "volume_size")),
        )
        disks = {"block_device_mapping": [block_device.DriverVolumeBlockDevice(mapping)]}
        self.driver.prepare_for_spawn(instance)
        self.driver.spawn(self.context, instance, self.image, [], None, {}, vifs, disks)
        settle(self.spare, provision_state="active")
        same([each["volume_id"] for each in self.api.get("/volume/targets", node=self.spare.uuid)["targets"]], [volume])
        self.driver.destroy(self.context, instance, vifs)
        settle(self.spare, provision_state="available", instance_uuid=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("endpoint", help="root URL of the API, without /v1")
    parser.add_argument("--strict", action="store_true", help="make no allowance for two faults of Ironic 39")
    arguments = parser.parse_args()
    endpoint = arguments.endpoint.rstrip("/")
    names, failed = [name for name in vars(Checks) if name.startswith("check_")], 0
    with tempfile.TemporaryDirectory() as directory:
        checks = Checks(Compute(endpoint, directory), Api(endpoint, "1.82"), arguments.strict)
        for name in names:
            checks.compute.sent.clear()
            try:
                getattr(checks, name)()
            except Exception:
                failed += 1
                print(f"FAIL {name}\n{traceback.format_exc(limit=-4)}", flush=True)
            else:
                print(f"ok   {name}", flush=True)
        checks.clean_up()
    print(f"{len(names) - failed} passed, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
