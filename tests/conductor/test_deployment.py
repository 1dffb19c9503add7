"""The main job, over real IPMI, iPXE scripts and the agent's protocol."""

import base64
import gzip
import io
import json
import os
import tarfile

import pycdlib
import pytest

from tests.service import eventually
from tests.site import CONTENT, holds_image


def read_from_iso(image, path):
    iso, found = pycdlib.PyCdlib(), io.BytesIO()
    iso.open_fp(io.BytesIO(image))
    assert iso.pvd.volume_identifier.strip() == b"config-2"
    iso.get_file_from_iso_fp(found, rr_path=path)
    return found.getvalue()


@pytest.mark.parametrize("mode", ["uefi", "bios"])
def test_a_server_goes_through_its_whole_life(site, mode):
    server, node = site.enrol(uefi=mode == "uefi", fields={"properties": {"capabilities": f"boot_mode:{mode}"}})
    assert node.go("manage", "manageable")["power_state"] == "power off"

    inspected = node.go("inspect", "manageable")
    assert inspected["properties"]["local_gb"] == 7
    assert inspected["properties"]["cpus"] > 0 < inspected["properties"]["memory_mb"]
    assert inspected["inspection_finished_at"]
    assert site.api.get(f"{node.path}/inventory")["inventory"]["disks"]

    node.go("provide", "available")
    assert "finished clean erase_devices_metadata" in server.events
    assert not server.power

    deployed = node.go(
        "active", "active", configdrive={"meta_data": {"hostname": "web1"}, "user_data": "#cloud-config"}
    )
    assert (deployed["power_state"], deployed["deploy_step"]) == ("power on", {})
    assert deployed["instance_info"]["configdrive"] == "******"
    assert holds_image(server.disk)
    assert server.uefi == (mode == "uefi")
    assert ("command image.install_bootloader" in server.events) == (mode == "uefi")
    assert json.loads(read_from_iso(server.configdrive, "/openstack/latest/meta_data.json"))["hostname"] == "web1"
    assert read_from_iso(server.configdrive, "/openstack/latest/user_data") == b"#cloud-config"
    node.until(lambda _: server.running == "disk")

    released = node.go("deleted", "available")
    assert released["instance_info"] == {}
    assert not holds_image(server.disk)
    assert not server.power


def test_rebuild_writes_a_raw_image_and_keeps_the_config_drive(site):
    server, node = site.enrol()
    drive = os.urandom(200 * 1024)
    node.make_active(configdrive=base64.b64encode(gzip.compress(drive)).decode())
    assert server.configdrive == drive
    raw = site.publish("second.raw", CONTENT.upper())
    site.api.ok("PATCH", node.path, [{"op": "add", "path": f"/instance_info/{key}", "value": raw[key]} for key in raw])
    node.go("rebuild", "active")
    with server.disk.open("rb") as disk:
        assert disk.read(len(CONTENT)) == CONTENT.upper()
    assert server.configdrive == drive


def test_root_device_hints_choose_the_disk(site):
    server, node = site.enrol(fields={"properties": {"root_device": {"size": ">= 10"}}})
    node.go("manage", "manageable")
    assert node.go("inspect", "manageable")["properties"]["local_gb"] == 15
    node.go("provide", "available")
    node.go("active", "active")
    assert [holds_image(disk.path) for disk in server.disks] == [False, True]


def test_a_wrong_checksum_fails_before_the_server_is_touched(site):
    server, node = site.enrol(fields={"instance_info": site.image | {"image_checksum": "0" * 64}})
    node.make_available()
    before = list(server.events)
    assert "Checksum mismatch" in node.go("active", "deploy failed")["last_error"]
    assert server.events == before


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"instance_info": {}}, "image_source"),
        ({"instance_info": {"image_source": "http://127.0.0.1:9/os.img"}}, "checksum"),
        ({"instance_info": {"image_source": "file:///etc/passwd"}}, "file_url_allowed_paths"),
        ({"properties": {"root_device": {"colour": "red"}}}, "colour"),
        ({"properties": {"capabilities": "boot_mode:magic"}}, "boot_mode"),
    ],
)
def test_a_deployment_that_cannot_work_is_refused(site, fields, named):
    _, node = site.enrol(fields=fields | {"automated_clean": False})
    node.make_available()
    assert named in node.refuses(400, "active")
    assert named in site.api.get(f"{node.path}/validate")["deploy"]["reason"]
    assert node["provision_state"] == "available"


def test_a_failure_keeps_its_reason_and_the_agents_logs(site):
    server, node = site.enrol(failing_steps={"write_image"})
    node.make_available()
    failed = node.go("active", "deploy failed")
    assert "deploy.write_image" in failed["last_error"]
    assert not server.power
    (bundle,) = (site.service.state_path / "agent-logs").glob(f"{node.uuid}_*")
    assert bundle.stat().st_mode & 0o077 == 0
    assert tarfile.is_tarfile(bundle)

    assert node.patch(extra={"seen": True})["last_error"] == failed["last_error"]
    server.options.failing_steps = set()
    assert node.go("active", "active")["last_error"] is None


def test_a_deployment_can_be_aborted_or_undeployed_while_it_waits(site):
    server, node = site.enrol()
    node.make_available()
    server.options.calls_home = False
    node.go("active", "wait call-back")
    assert "aborted" in node.go("abort", "deploy failed")["last_error"]
    assert not server.power
    node.go("active", "wait call-back")
    server.options.calls_home = True
    node.go("deleted", "available")


def test_adoption_touches_nothing(site):
    server, node = site.enrol()
    server.power_on()
    node.go("manage", "manageable")
    assert node.go("adopt", "active")["power_state"] == "power on"
    assert [event for event in server.events if event.startswith(("power", "boot device"))] == ["power on"]


def test_the_ramdisk_deploy_interface_boots_the_users_kernel_every_time(site):
    files = {
        "kernel": site.origin.url("kernel"),
        "ramdisk": site.origin.url("ramdisk"),
        "kernel_append_params": "root=live",
    }
    server, node = site.enrol(fields={"deploy_interface": "ramdisk", "instance_info": files})
    node.make_active()
    node.power("rebooting")

    def script_once_ready():
        # While the conductor confirms its copies of the files, the script only tells the server to ask again.
        text = site.api.request("GET", f"{site.service.provisioning_url}/boot/{server.mac}.ipxe").text
        return text if "\nkernel " in text else None

    script = eventually(script_once_ready)
    assert "root=live" in script
    assert "ipa-api-url" not in script
    assert server.boot_device == "pxe"
    assert not holds_image(server.disk)
    node.go("deleted", "available")
    assert "exit" in site.api.request("GET", f"{site.service.provisioning_url}/boot/{server.mac}.ipxe").text


def test_rescue_and_unrescue(site):
    server, node = site.enrol()
    node.make_active()
    node.go("rescue", "rescue", rescue_password="let-me-in-now")
    assert "command rescue.finalize_rescue" in server.events
    assert "let-me-in-now" not in site.service.log
    node.go("unrescue", "active")
    node.until(lambda _: server.running == "disk")
    assert holds_image(server.disk)


def test_a_config_drive_that_is_broken_json_is_refused_on_any_interface(api):
    node = api.create_node()
    node.make_available()
    assert "config drive" in node.refuses(400, "active", configdrive='{"user_data": "http://a/b"')
    node.go("active", "active", configdrive="http://127.0.0.1:9/drive")
