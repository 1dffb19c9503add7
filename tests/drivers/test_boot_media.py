"""What goes onto an ISO and which one is booted, how long a BMC can read it, UEFI HTTP boot, and a second attempt."""

import json
import subprocess

import pytest
import requests

from ironic_lite.drivers.boot import iso
from tests.drivers.test_redfish import enrol
from tests.origin import Origin
from tests.programs import require
from tests.service import eventually
from tests.site import Site, holds_image

NO_CLEANING = {"automated_clean": False}
CA = b"a certificate"
NETWORK_DATA = {
    "links": [{"id": "nic", "type": "phy", "ethernet_mac_address": "52:54:02:00:02:01"}],
    "networks": [{"id": "net", "type": "ipv4_dhcp", "link": "nic", "network_id": "provisioning"}],
    "services": [],
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("media")
    (directory / "ca").write_bytes(CA)
    (directory / "snponly.efi").write_text("a stand-in for iPXE")
    with Origin() as arm:
        by_arch = {name: arm.add(name, name.encode()) for name in ("deploy_kernel", "deploy_ramdisk", "bootloader")}
        options = {
            "conductor": {f"{name}_by_arch": f"aarch64:{url}" for name, url in by_arch.items()},
            "agent": {"api_ca_file": directory / "ca"},
            "dhcp": {"ipxe_paths": directory},
            "pxe": {"kernel_append_params": "by=network"},
            "redfish": {"kernel_append_params": 'by=iso  sshkey="ssh-rsa AAAA"'},
            "inspector": {"extra_kernel_params": "ipa-inspection-collectors=default", "force_dhcp": True},
        }
        options["conductor"]["boot_files_interval"] = 0.3
        with Site(directory, **options) as running:
            running.arm = arm
            yield running
    assert "Traceback" not in running.service.log


def booted(server, node, verb="provide"):
    """The kernel's arguments."""
    node.go("manage", "manageable")
    node.send(verb)
    return eventually(lambda: server.agent).kernel_arguments


def ready_made(site, directory, name, command_line):
    (part := directory / "part").write_bytes(b"part" * 1000)
    iso.write(directory / name, part, part, command_line, esp=part, isolinux=None)
    return site.origin.add(name, (directory / name).read_bytes())


def status_of(url):
    return requests.get(url, timeout=60).status_code


def test_the_iso_carries_the_ca_the_network_data_and_its_own_parameters(site, tmp_path):
    require("xorriso")
    info = {"kernel_append_params": "%default% own=1"}
    server, node = enrol(site, media=True, info=info, fields={"network_data": NETWORK_DATA}, calls_home=False)
    arguments = booted(server, node)
    assert (arguments["by"], arguments["sshkey"], arguments["own"]) == ("iso", "ssh-rsa AAAA", "1")
    assert (server.disc.label, server.disc.publisher) == ("config-2", arguments["ir_pub_id"])

    (tmp_path / "iso").write_bytes(requests.get(server.cdrom, timeout=60).content)
    extract = ["xorriso", "-osirrox", "on:auto_chmod_on", "-indev", tmp_path / "iso", "-extract", "/", tmp_path / "cd"]
    subprocess.run(extract, check=True, capture_output=True)
    assert json.loads((tmp_path / "cd/openstack/latest/network_data.json").read_text()) == NETWORK_DATA
    (setting,) = (tmp_path / "cd/etc/ironic-python-agent.d").glob("*.conf")
    assert (tmp_path / "cd" / setting.read_text().split("cafile = /")[1].strip()).read_bytes() == CA


def test_inspection_has_its_own_parameters_and_may_force_dhcp(site):
    fields = {"network_data": NETWORK_DATA, "inspect_interface": "agent"}
    server, node = enrol(site, media=True, fields=fields, calls_home=False)
    arguments = booted(server, node, "inspect")
    assert (arguments["ipa-inspection-collectors"], arguments["ipa-collect-lldp"]) == ("default", "1")
    assert server.disc.label == "VMEDIA_BOOT_ISO"
    assert not any("network_data" in path for path in server.disc.settings)


def test_an_instance_gets_nothing_that_is_meant_for_the_agent(site):
    info = {part: site.origin.url(part) for part in ("kernel", "ramdisk")}
    fields = NO_CLEANING | {"deploy_interface": "ramdisk", "instance_info": info, "network_data": NETWORK_DATA}
    server, node = enrol(site, media=True, fields=fields)
    node.make_active()
    assert not any(key.startswith("ipa-") for key in eventually(lambda: server.agent).kernel_arguments)
    assert server.disc.settings == {}


def test_the_ramdisk_and_the_bootloader_go_by_architecture(site):
    server, node = site.enrol(fields={"properties": {"cpu_arch": "x86_64"}}, calls_home=False)
    site.arm.requests.clear()
    assert booted(server, node)["by"] == "network"
    assert site.arm.requests == []
    fields = {"properties": {"cpu_arch": "aarch64"}, "boot_interface": "redfish-virtual-media"}
    booted(*enrol(site, fields=fields, calls_home=False))
    assert {request.name for request in site.arm.requests} == {"deploy_kernel", "deploy_ramdisk", "bootloader"}


def test_servicing_falls_back_to_the_deploy_ramdisk_of_the_architecture(site):
    server, node = site.enrol(fields={"properties": {"cpu_arch": "aarch64"}})
    node.go("manage", "manageable")
    node.go("adopt", "active")
    node.go("service", "active", service_steps=[{"interface": "deploy", "step": "burnin_cpu"}])
    assert "finished service burnin_cpu" in server.events


def test_ready_made_isos_deploy_and_rescue(site, tmp_path):
    call_home = f"ipa-api-url={site.service.provisioning_url}"
    info = {
        f"{purpose}_iso": ready_made(site, tmp_path, f"{purpose}.iso", f"{call_home} made_for={purpose}")
        for purpose in ("deploy", "rescue")
    }
    fields = NO_CLEANING | {"boot_interface": "redfish-virtual-media", "rescue_interface": "agent"}
    server, node = enrol(site, info=info, fields=fields)
    gate = server.gate("write_image")
    node.make_available().send("active")
    assert eventually(lambda: server.agent).kernel_arguments["made_for"] == "deploy"
    gate.set()
    node.reaches("active")
    assert holds_image(server.disk)
    node.go("rescue", "rescue", rescue_password="secret")
    assert server.agent.kernel_arguments["made_for"] == "rescue"


def test_redfish_https_deploys_with_no_virtual_drive(site):
    server, node = enrol(site, media=True)
    node.patch(boot_interface="redfish-https")
    node.make_active()
    assert holds_image(server.disk)
    assert "http boot" in server.events
    assert "insert cdrom" not in server.events
    assert status_of(server.http_boot_uri) == 404


def test_redfish_https_is_refused_in_bios_mode(site):
    _, node = enrol(site, fields={"boot_interface": "redfish-https", "properties": {"capabilities": "boot_mode:bios"}})
    assert "UEFI" in site.api.get(f"{node.path}/validate")["boot"]["reason"]


@pytest.mark.parametrize("boot", ["redfish-https", "http-ipxe"])
def test_a_live_iso_boots_by_http_at_every_power_on(site, tmp_path, boot):
    info = {"boot_iso": ready_made(site, tmp_path, f"{boot}.iso", "live=yes")}
    fields = NO_CLEANING | {"deploy_interface": "ramdisk", "boot_interface": boot, "instance_info": info}
    server, node = enrol(site, fields=fields)
    server.dhcp_http_url = f"{site.service.provisioning_url}/snponly.efi"
    node.make_active()
    eventually(lambda: server.agent)
    node.power("rebooting")
    assert eventually(lambda: server.agent).kernel_arguments == {"live": "yes"}
    assert server.events.count("http boot") == 2


def test_a_bmc_can_read_a_live_iso_at_its_origin(site, tmp_path):
    url = ready_made(site, tmp_path, "origin.iso", "live=yes")
    info = {"boot_iso": url, "ramdisk_image_download_source": "ftp"}
    server, node = enrol(site, media=True, fields=NO_CLEANING | {"deploy_interface": "ramdisk", "instance_info": info})
    assert "ramdisk_image_download_source" in node.make_available().refuses(400, "active")
    node.patch(instance_info=info | {"ramdisk_image_download_source": "http"})
    node.go("active", "active")
    eventually(lambda: server.agent)
    assert server.cdrom == url


def test_an_attached_image_lasts_until_it_leaves_the_drive(tmp_path):
    with Site(tmp_path, image_cache={"url_lifetime": 1}, conductor={"boot_files_interval": 0.3}) as site:
        server, node = enrol(site)

        def attach(name):
            before = server.cdrom
            site.api.post(f"{node.path}/vmedia", {"device_type": "cdrom", "image_url": site.origin.add(name, b"data")})
            eventually(lambda: server.cdrom not in (before, None))
            node.until(lambda shown: not shown["reservation"])
            return server.cdrom

        first = attach("first.iso")
        site.service.kill()
        # As the cache's eviction would, once a grant had expired.
        for blob in (site.service.state_path / "cache/blobs").iterdir():
            blob.unlink()
        site.service.start()
        assert requests.get(first, timeout=60).content == b"data"
        assert status_of(first.replace("-0-", "-1-")) == 404

        second = attach("second.iso")
        eventually(lambda: status_of(first) == 404)
        assert status_of(second) == 200
        site.api.delete(f"{node.path}/vmedia")
        assert status_of(second) == 404

        third = attach("third.iso")
        site.api.delete(node.path)
        eventually(lambda: status_of(third) == 404)


def test_a_network_boot_that_brings_no_agent_is_tried_again_until_the_flow_times_out(tmp_path):
    with Site(tmp_path, pxe={"boot_retry_timeout": 1}) as site:
        server, node = site.enrol(calls_home=False)
        node.go("manage", "manageable")
        node.send("provide")
        eventually(lambda: server.events.count("power on") >= 3)
        site.service.kill()
        site.service.options["conductor"]["clean_callback_timeout"] = 5
        site.service.start()
        assert "clean_callback_timeout" in node.reaches("clean failed")["last_error"]
