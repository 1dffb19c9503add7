"""Nova's driver and a real Glance against the service. test_nova.py runs these in a network namespace."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ironic_lite.simulator.disk import build_qcow2
from tests.conductor.test_deployment import read_from_iso
from tests.drivers import test_partition_images
from tests.glance import Glance
from tests.namespace import require_only_loopback
from tests.site import CONTENT, Site, holds_image

ROOT = Path(__file__).parents[2]
NOVA_PYTHON = ROOT / ".venv-nova/bin/python"

sent = test_partition_images.sent


def run_in_nova(module, *arguments, stdin=""):
    command = [NOVA_PYTHON, "-W", "ignore", "-m", f"tests.yardsticks.{module}", *arguments]
    env = os.environ | {"OS_NOVA_DISABLE_EVENTLET_PATCHING": "true"}
    # Nova polls for ever if a state never comes.
    done = subprocess.run(command, cwd=ROOT, env=env, input=stdin, capture_output=True, text=True, timeout=170)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def glance(tmp_path_factory):
    with Glance(tmp_path_factory.mktemp("glance")) as running:
        yield running


@pytest.fixture(scope="module")
def cloud(tmp_path_factory, glance):
    options = {"glance": {"endpoint_override": glance.url}, "agent": {"enable_bios_bootloader_install": True}}
    with Site(tmp_path_factory.mktemp("cloud"), **options) as running:
        yield running
    assert "Traceback" not in running.service.log


def available(cloud, **info):
    fields = {"instance_info": info, "automated_clean": False, "deploy_interface": "direct"}
    server, node = cloud.enrol(fields=fields | {"resource_class": "metal"})
    return server, node.make_available()


def test_the_driver_passes_every_check(cloud):
    assert run_in_nova("nova_check", cloud.service.url, "--strict").endswith("\n26 passed, 0 failed")


def test_nova_spawns_from_glance_onto_a_server(cloud, glance, tmp_path):
    build_qcow2(tmp_path / "image", CONTENT)
    image = glance.add((tmp_path / "image").read_bytes(), disk_format="qcow2", visibility="private", owner="red")
    server, node = available(cloud)
    cloud.api.put(f"{node.path}/traits", {"traits": ["CUSTOM_CHECK"]})
    assert not holds_image(server.disk)

    instance = run_in_nova("nova_spawn", cloud.service.url, node.uuid, server.mac, image, "red")

    assert node.reaches("active")["instance_uuid"] == instance
    assert holds_image(server.disk)
    node.until(lambda _: server.running == "disk")
    meta, network = (
        json.loads(read_from_iso(server.configdrive, f"/openstack/latest/{name}_data.json"))
        for name in ("meta", "network")
    )
    assert (meta["uuid"], meta["name"], meta["admin_pass"]) == (instance, "web-1", "admin-pw")
    assert [link["ethernet_mac_address"] for link in network["links"]] == [server.mac]
    assert [each["ip_address"] for each in network["networks"]] == ["192.0.2.10"]
    assert read_from_iso(server.configdrive, "/openstack/latest/user_data") == b"#cloud-config\n"


def test_glance_tells_a_partition_image_from_a_whole_disk(cloud, glance, sent):
    def written():
        return sent["deploy.execute_deploy_step"]["step"]["args"]["image_info"]

    def rebuild(state="active", **info):
        node.patch(instance_info=sizes | info)
        return node.go("rebuild", state)

    parts = {"kernel_id": glance.add(b"kernel"), "ramdisk_id": glance.add(b"ramdisk")}
    first, second = glance.add(CONTENT, **parts), glance.add(CONTENT, img_type="partition")
    sizes = {"root_gb": "2", "ephemeral_gb": "1"}
    server, node = available(cloud, image_source=first)
    assert "root_gb" in node.go("active", "deploy failed")["last_error"]
    assert server.events == []

    rebuild(image_source=first)
    assert (written()["image_type"], written()["root_mb"]) == ("partition", 2048)
    assert sent["image.install_bootloader"]["root_uuid"] == "root-1"
    rebuild(image_source=second, preserve_ephemeral="True")
    assert written()["preserve_ephemeral"] is True

    whole = glance.add(CONTENT, img_type="whole-disk", **parts)
    refused = rebuild("deploy failed", image_source=whole, preserve_ephemeral="True")
    assert "preserve_ephemeral needs the partitions" in refused["last_error"]
    for info in ({"image_source": whole}, {"image_source": first, "image_type": "whole-disk"}):
        rebuild(**info)
        assert written()["image_type"] == "whole-disk-image"


if __name__ == "__main__":
    require_only_loopback()
    sys.exit(pytest.main([__file__, *sys.argv[1:]]))
