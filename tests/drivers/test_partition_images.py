import struct

import pytest

from ironic_lite.simulator.commands import Commands
from tests.site import Site

# As Nova sends them.
SIZES = {"root_gb": "2", "swap_mb": "512", "ephemeral_gb": "1", "ephemeral_format": "xfs"}
PARTITION = {"image_type": "partition"} | SIZES


@pytest.fixture(scope="module")
def trusting(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("partitions"), agent={"enable_bios_bootloader_install": True}) as running:
        yield running
    assert "Traceback" not in running.service.log


@pytest.fixture
def sent(monkeypatch):
    """The last parameters of each command. The simulated agent makes no partitions, so it is lent their UUIDs."""
    commands, start = {}, Commands.start

    async def recording(self, name, params):
        commands[name] = params
        commands["config"] = self.agent.config
        return await start(self, name, params)

    async def partition_uuids(self):
        return {"root uuid": "root-1", "efi system partition uuid": "ESP-1", "partitions": {}}

    monkeypatch.setattr(Commands, "start", recording)
    monkeypatch.setattr(Commands, "_get_partition_uuids", partition_uuids)
    return commands


def available(site, info, **fields):
    server, node = site.enrol(fields={"instance_info": site.image | info, "automated_clean": False, **fields})
    return server, node.make_available()


def image_of(site, gib):
    """The site's qcow2 image, with a header that says it holds this much."""
    data = bytearray((site.service.directory / "os.qcow2").read_bytes())
    struct.pack_into(">Q", data, 24, gib * 2**30)
    return site.publish(f"{gib}.qcow2", bytes(data))


def test_the_agent_is_told_the_partitions_and_where_the_boot_loader_goes(trusting, sent):
    _, node = available(trusting, SIZES | {"kernel": "k", "ramdisk": "r"})
    node.go("active", "active")
    wanted = {"image_type": "partition", "root_mb": 2048, "swap_mb": 512, "ephemeral_mb": 1024}
    wanted |= {"ephemeral_format": "xfs", "preserve_ephemeral": False}
    assert sent["deploy.execute_deploy_step"]["step"]["args"]["image_info"].items() >= wanted.items()
    loader = {"root_uuid": "root-1", "efi_system_part_uuid": "ESP-1", "target_boot_mode": "uefi"}
    assert sent["image.install_bootloader"] == loader
    assert sent["config"]["enable_bios_bootloader_install"]

    keep = trusting.image | PARTITION | {"preserve_ephemeral": "True"}
    for change in ({"swap_mb": "0"}, {"image_type": "whole-disk"}):
        node.patch(instance_info=keep | change)
        assert "preserve_ephemeral needs the partitions" in node.refuses(400, "rebuild")
    node.patch(instance_info=keep)
    node.go("rebuild", "active")
    assert sent["deploy.execute_deploy_step"]["step"]["args"]["image_info"]["preserve_ephemeral"] is True
    assert "partition_layout" not in node.go("deleted", "available")["driver_internal_info"]


def test_a_whole_disk_image_gives_the_agent_nothing_to_run(trusting, sent):
    _, node = available(trusting, SIZES)
    node.go("active", "active")
    assert "root_mb" not in sent["deploy.execute_deploy_step"]["step"]["args"]["image_info"]
    assert sent["image.install_bootloader"]["root_uuid"] is None


def test_wrong_requests_are_refused(trusting):
    _, node = available(trusting, {})
    for change, complaint in [
        ({"root_gb": None}, "root_gb"),
        ({"swap_mb": "-1"}, "swap_mb"),
        ({"ephemeral_format": "ext4 -F"}, "ephemeral_format"),
        ({"preserve_ephemeral": "perhaps"}, "preserve_ephemeral"),
        ({"image_type": "partiton"}, "image_type"),
        ({"capabilities": '{"boot_mode": "bios"}'}, "need UEFI"),
        ({"capabilities": {"disk_label": "msdos"}}, "disk_label"),
    ]:
        node.patch(instance_info=trusting.image | PARTITION | change)
        assert complaint in node.refuses(400, "active")


def test_by_default_nothing_from_an_image_is_run(site):
    _, node = available(site, PARTITION)
    assert "enable_bios_bootloader_install" in node.refuses(400, "active")


@pytest.mark.parametrize(
    ("info", "gib", "complaint"),
    [
        (PARTITION, 3, "root_gb gives its partition 2048 MiB"),
        (PARTITION | {"root_gb": "10"}, 1, "The partitions need 11776 MiB"),
        ({}, 10, "The image needs 10240 MiB, but the root disk has at most 9216 MiB"),
    ],
)
def test_what_cannot_fit_fails_before_the_server_is_touched(trusting, info, gib, complaint):
    server, node = available(trusting, image_of(trusting, gib) | info, properties={"local_gb": "7"})
    assert complaint in node.go("active", "deploy failed")["last_error"]
    assert server.events == []


def test_the_inventory_gives_the_size_of_the_disk_that_hints_choose(trusting):
    info = image_of(trusting, 17) | {"root_device": {"name": "/dev/sdb"}}
    _, node = trusting.enrol(fields={"instance_info": info, "automated_clean": False})
    node.go("manage", "manageable")
    node.go("inspect", "manageable")
    node.go("provide", "available")
    assert "at most 16384 MiB" in node.go("active", "deploy failed")["last_error"]


def test_software_raid_under_bios_has_the_boot_loader_installed(trusting, sent):
    volume = {"controller": "software", "raid_level": "1", "size_gb": "MAX"}
    arguments = {"raid_config": {"logical_disks": [volume]}}
    steps = [{"interface": "raid", "step": "apply_configuration", "priority": 97, "args": arguments}]
    _, node = available(trusting, {}, properties={"capabilities": "boot_mode:bios"})
    assert "image_rootfs_uuid" in node.refuses(400, "active", deploy_steps=steps)
    node.patch(instance_info=trusting.image | {"image_rootfs_uuid": "fs-1"})
    node.go("active", "active", deploy_steps=steps)
    assert sent["image.install_bootloader"].items() >= {"root_uuid": "fs-1", "target_boot_mode": "bios"}.items()
