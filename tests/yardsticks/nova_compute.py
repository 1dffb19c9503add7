"""Nova's real IronicDriver, SDK connection and config drive builder, without a Nova deployment.

Only Nova's database, and its security group lookup in Neutron, are replaced. Runs in .venv-nova.
"""

# ruff: noqa: E402
from nova import monkey_patch

monkey_patch.patch(backend="threading")

import base64
import json
import logging
import uuid
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import nova.conf
from nova import context, objects

objects.register_all()

from nova.network import model
from nova.virt.ironic import driver

CONF = nova.conf.CONF
HOST = "nova-check"
USER_DATA = b"#cloud-config\n"

CONFIG = """
[DEFAULT]
host = {host}
my_ip = 127.0.0.1
state_path = {directory}
mkisofs_cmd = {directory}/mkisofs
[oslo_concurrency]
lock_path = {directory}
[ironic]
auth_type = none
endpoint_override = {endpoint}
api_retry_interval = 1
"""
# xorrisofs lacks two of the flags with which Nova relaxes file names.
MKISOFS = """#!/bin/sh
for word; do shift; case $word in -ldots|-allow-multidot) ;; *) set -- "$@" "$word";; esac; done
exec xorrisofs "$@"
"""


class Sent(NamedTuple):
    url: str
    body: object
    status: int


def new_id():
    return str(uuid.uuid4())


def image_meta(image_id):
    return objects.ImageMeta.from_dict({"id": image_id, "properties": {}})


class Compute:
    def __init__(self, endpoint, directory):
        self.instances, self.sent = [], []
        config, mkisofs = Path(directory, "nova.conf"), Path(directory, "mkisofs")
        config.write_text(CONFIG.format(host=HOST, directory=directory, endpoint=endpoint))
        mkisofs.write_text(MKISOFS)
        mkisofs.chmod(0o755)
        CONF([], project="nova", default_config_files=[str(config)], default_config_dirs=[])
        logging.basicConfig(level=logging.ERROR)
        for target, result in {
            "objects.ServiceList.get_all_computes_by_hv_type": [],
            "objects.Instance.save": None,
            "objects.Instance.refresh": None,
            "objects.Instance.get_bdms": [],
            "objects.BlockDeviceMappingList.get_by_instance_uuid": [],
            "network.security_group_api.get_instance_security_groups": [],
        }.items():
            mock.patch(f"nova.{target}", return_value=result).start()
        mock.patch(
            "nova.objects.InstanceList.get_uuids_by_host", lambda *_: [each.uuid for each in self.instances]
        ).start()
        self.context = context.get_admin_context()
        self.driver = driver.IronicDriver(None)
        self.driver.ironic_connection.session.session.hooks["response"].append(self._record)

    def _record(self, response, **_):
        request = response.request
        self.sent.append(Sent(request.url, request.body and json.loads(request.body), response.status_code))

    def sent_to(self, ending):
        return [each for each in self.sent if each.url.endswith(ending)]

    def new_instance(self, node_uuid, image_id, *, project=None, root_gb=10, mac="52:54:00:00:00:01"):
        """An instance that is being built, and its network info."""
        gateway = model.IP(address="192.0.2.1", type="gateway")
        subnet = model.Subnet(cidr="192.0.2.0/24", gateway=gateway, ips=[model.FixedIP(address="192.0.2.10")])
        network = model.Network(id=new_id(), label="net", subnets=[subnet], mtu=1500)
        vifs = model.NetworkInfo([model.VIF(id=new_id(), address=mac, type="other", devname="tap0", network=network)])
        specs = {"trait:CUSTOM_CHECK": "required", "capabilities:boot_mode": "uefi"}
        flavor = objects.Flavor(
            name="bm", flavorid="1", memory_mb=4096, vcpus=2, root_gb=root_gb, ephemeral_gb=0, swap=0, extra_specs=specs
        )
        unset = "old_flavor new_flavor key_name key_data device_metadata numa_topology default_ephemeral_device"
        instance = objects.Instance(
            self.context,
            id=len(self.instances) + 1,
            uuid=new_id(),
            node=node_uuid,
            host=HOST,
            flavor=flavor,
            display_name="web-1",
            hostname="web-1",
            project_id=project or uuid.uuid4().hex,
            user_id=uuid.uuid4().hex,
            image_ref=image_id,
            config_drive="True",
            vm_state="building",
            task_state="spawning",
            system_metadata={},
            metadata={},
            availability_zone="nova",
            launch_index=0,
            user_data=base64.b64encode(USER_DATA).decode(),
            keypairs=objects.KeyPairList(objects=[]),
            reservation_id="r-1",
            root_device_name="/dev/sda",
            default_swap_device=None,
            kernel_id="",
            ramdisk_id="",
            info_cache=objects.InstanceInfoCache(network_info=vifs),
            ec2_ids=objects.EC2Ids(instance_id="i-1", ami_id="ami-1", kernel_id=None, ramdisk_id=None),
            **dict.fromkeys(unset.split()),
        )
        self.instances.append(instance)
        return instance, vifs
