"""Booting in either mode, on any NIC, securely, and from wherever the BMC can reach."""

import io
import subprocess
from unittest import mock

import pycdlib
import pytest
import requests

from ironic_lite.drivers.boot import iso
from tests import programs
from tests.drivers.test_redfish import enrol
from tests.drivers.test_redfish_steps import flash
from tests.service import eventually, free_port
from tests.site import Site, holds_image

SECURE = {"capabilities": {"secure_boot": "true"}}
SEED = "ds=nocloud-net;s=http://192.0.2.2/seed/"
NO_CLEANING = {"automated_clean": False}


@pytest.fixture(scope="module")
def tls_site(tmp_path_factory):
    """Its listener has a TLS port too, and its ISOLINUX is a stand-in, which the simulator does not run."""
    programs.require("openssl")
    directory = tmp_path_factory.mktemp("tls")
    key, certificate, isolinux = directory / "key", directory / "certificate", directory / "isolinux.bin"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lite -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    isolinux.write_bytes(bytes(4096))
    port = free_port()
    options = {
        "DEFAULT": {"isolinux_bin": isolinux, "ldlinux_c32": isolinux, "grub_config_path": "EFI/debian/grub.cfg"},
        "api": {"cert_file": certificate, "key_file": key},
        "provisioning": {"port": free_port(), "tls_port": port},
        "deploy": {"enable_ata_secure_erase": False, "erase_skip_read_only": True},
    }
    with Site(directory, **options) as site:
        site.fleet.ca_file, site.tls_url = certificate, f"https://127.0.0.1:{port}"
        yield site
    assert "Traceback" not in site.service.log


def script(site, mac):
    return requests.get(f"{site.service.provisioning_url}/boot/{mac}.ipxe", timeout=60).text


def cleaning(node):
    node.go("manage", "manageable")
    node.send("provide")


def test_one_iso_boots_both_ways_and_comes_over_tls(tls_site):
    server, node = enrol(tls_site, media=True, uefi=False, calls_home=False)
    cleaning(node)
    eventually(lambda: server.agent)
    assert not server.uefi
    assert server.cdrom.startswith(f"{tls_site.tls_url}/images/")
    under_bios = server.agent.kernel_arguments
    server.set_boot_device("cdrom", uefi=True)
    server.reset()
    assert eventually(lambda: server.agent).kernel_arguments == under_bios

    disc = pycdlib.PyCdlib()
    disc.open_fp(io.BytesIO(requests.get(server.cdrom, verify=tls_site.fleet.ca_file, timeout=60).content))
    assert disc.get_record(rr_path="/EFI/debian/grub.cfg").is_file()


def test_firmware_comes_over_tls_too(tls_site):
    server, node = enrol(tls_site)
    node.go("manage", "manageable")
    with mock.patch.object(server.bmc.firmware, "_fetch", wraps=server.bmc.firmware._fetch) as fetch:
        node.go("clean", "manageable", clean_steps=[flash(tls_site, ("bmc", "2.0"))])
    assert fetch.call_args.args[0].startswith(f"{tls_site.tls_url}/images/")


def test_bios_mode_needs_no_esp(tls_site):
    server, node = enrol(tls_site, uefi=False, fields={"boot_interface": "redfish-virtual-media"})
    node.make_active()
    assert holds_image(server.disk)
    assert "insert cdrom" in server.events


def test_the_erase_options_reach_the_agent(tls_site):
    server, node = tls_site.enrol()
    server.gate("erase_devices_metadata")
    cleaning(node)
    eventually(lambda: server.agent and server.agent.node.get("driver_internal_info"))
    # The keys that ironic-python-agent's hardware manager reads.
    expected = {
        "agent_enable_ata_secure_erase": False,
        "agent_enable_nvme_secure_erase": True,
        "agent_continue_if_secure_erase_failed": False,
        "agent_continue_if_ata_erase_failed": False,
        "agent_erase_devices_iterations": 1,
        "agent_erase_devices_zeroize": True,
        "agent_erase_skip_read_only": True,
        "disk_erasure_concurrency": 4,
    }
    assert expected.items() <= server.agent.node["driver_internal_info"].items()


def test_the_configured_external_urls_are_used(tmp_path):
    port = free_port()
    elsewhere = f"http://localhost:{port}"
    urls = {"external_http_url": elsewhere, "external_callback_url": f"{elsewhere}/"}
    with Site(tmp_path, provisioning={"port": port}, deploy=urls) as site:
        server, node = enrol(site, media=True, calls_home=False)
        cleaning(node)
        assert eventually(lambda: server.agent).kernel_arguments["ipa-api-url"] == elsewhere
        assert server.cdrom.startswith(f"{elsewhere}/images/")


def test_a_node_has_its_own_external_url(site):
    elsewhere = site.service.provisioning_url.replace("127.0.0.1", "localhost")
    server, node = enrol(site, media=True, info={"external_http_url": f"{elsewhere}/"}, calls_home=False)
    cleaning(node)
    assert eventually(lambda: server.agent).kernel_arguments["ipa-api-url"] == site.service.provisioning_url
    assert server.cdrom.startswith(f"{elsewhere}/images/")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("external_http_url", "ftp://localhost"),
        ("external_http_url", "http://localhost/?a"),
        ("force_persistent_boot_device", "sometimes"),
        ("kernel_append_params", "it's"),
    ],
)
def test_validation_names_the_field(site, key, value):
    _, node = enrol(site, media=True, info={key: value})
    assert key in site.api.get(f"{node.path}/validate")["boot"]["reason"]


def test_a_server_boots_although_ipxe_starts_on_another_nic(site):
    server, node = site.enrol(first_nic="52:54:02:00:00:01")
    node.make_available()
    assert "finished clean erase_devices_metadata" in server.events


def test_a_port_without_pxe_enabled_gets_no_ramdisk(site):
    server, node = site.enrol(calls_home=False)
    site.api.post("/ports", {"node_uuid": node.uuid, "address": "52:54:02:00:00:02", "pxe_enabled": False})
    cleaning(node)
    eventually(lambda: server.agent)
    assert "\nkernel " in script(site, server.mac)
    assert "\nkernel " not in script(site, "52:54:02:00:00:02")


@pytest.mark.parametrize(("choice", "ramdisk", "disk"), [("Always", True, True), ("Never", False, False)])
def test_persistence_can_be_forced(site, choice, ramdisk, disk):
    server, node = site.enrol(fields=NO_CLEANING)
    node.patch(driver_info=server.driver_info | {"force_persistent_boot_device": choice})
    chosen = []
    server.console_readers.append(
        lambda line: line.startswith(b"power on") and chosen.append((server.boot_device, server.boot_persistent))
    )
    node.make_active()
    assert chosen == [("pxe", ramdisk), ("disk", disk)]


def test_a_lenovo_disk_is_left_to_the_boot_order_under_uefi(site):
    server, node = site.enrol(fields=NO_CLEANING | {"properties": {"vendor": "Lenovo"}})
    node.make_active()
    eventually(lambda: server.running == "disk")
    assert "boot device disk" not in server.events


@pytest.mark.parametrize("media", [False, True], ids=["ipxe", "virtual media"])
def test_kernel_parameters_arrive_whole(site, media):
    info = {part: site.origin.url(part) for part in ("kernel", "ramdisk")} | {"kernel_append_params": f"{SEED} a=b"}
    server, node = enrol(site, media=media, fields=NO_CLEANING | {"deploy_interface": "ramdisk", "instance_info": info})
    node.make_active()
    arguments = eventually(lambda: server.agent).kernel_arguments
    assert (arguments["ds"], arguments["a"]) == (SEED.removeprefix("ds="), "b")


@pytest.mark.parametrize("boot", ["ipxe", "redfish-virtual-media"])
def test_a_live_iso_boots_as_it_is(site, tmp_path, boot):
    (part := tmp_path / "part").write_bytes(b"part" * 1000)
    iso.write(tmp_path / "live.iso", part, part, "live=yes", esp=part, isolinux=None)
    info = {"boot_iso": site.origin.add(f"{boot}.iso", (tmp_path / "live.iso").read_bytes())}
    fields = NO_CLEANING | {"deploy_interface": "ramdisk", "boot_interface": boot, "instance_info": info}
    server, node = enrol(site, fields=fields)
    node.make_active()
    assert eventually(lambda: server.agent).kernel_arguments == {"live": "yes"}
    node.go("deleted", "available")
    assert server.cdrom is None


def secure_at_each_power_on(server):
    seen = []
    server.console_readers.append(
        lambda line: line.startswith(b"power on") and seen.append(server.bmc.system.secure_boot)
    )
    return seen


def test_secure_boot_is_on_for_the_instance_alone(site):
    server, node = enrol(site, uefi=False, fields={"instance_info": site.image | SECURE})
    node.make_available()
    seen = secure_at_each_power_on(server)
    assert node.go("active", "active")["secure_boot"] is True
    assert server.uefi
    # What the deployment turned on is turned off, whatever instance_info says by then.
    node.patch(instance_info=site.image)
    assert node.go("deleted", "available")["secure_boot"] is False
    assert seen == [False, True, False]


def test_secure_boot_for_an_instance_that_runs_from_a_ramdisk(site):
    info = {part: site.origin.url(part) for part in ("kernel", "ramdisk")} | SECURE
    server, node = enrol(site, media=True, fields=NO_CLEANING | {"deploy_interface": "ramdisk", "instance_info": info})
    seen = secure_at_each_power_on(server)
    node.make_active()
    node.go("deleted", "available")
    assert (seen, server.bmc.system.secure_boot) == ([True], False)


def test_a_deployment_waits_for_firmware_that_applies_secure_boot_at_its_start(site):
    server, node = enrol(site, fields=NO_CLEANING | {"instance_info": site.image | SECURE})
    node.make_available()
    # The request is taken, but shows only later.
    server.console_readers.append(
        lambda line: line.startswith(b"power on") and setattr(server.bmc.system, "secure_boot", False)
    )
    node.send("active")
    eventually(lambda: server.running == "disk")
    assert node["provision_state"] != "active"
    server.bmc.system.secure_boot = True
    assert node.reaches("active")["secure_boot"] is True
    assert server.events.count("power on") == 2


def test_secure_boot_that_cannot_be_had_is_refused_before_anything_is_touched(site):
    wanted = NO_CLEANING | {"instance_info": site.image | SECURE}
    for server, node in (
        site.enrol(fields=wanted),
        enrol(site, fields=wanted | {"properties": {"capabilities": "boot_mode:bios"}}),
    ):
        node.make_available()
        assert "ecure boot" in node.refuses(400, "active")
        assert server.events == []

    server, node = enrol(site, fields=wanted)
    node.make_available()
    server.bmc.system.secure_boot = None
    assert "secure boot" in node.go("active", "deploy failed")["last_error"]
    assert server.events == []


def test_a_server_that_is_merely_able_to_boot_securely_is_deployed(site):
    _, node = site.enrol(fields=NO_CLEANING | {"properties": {"capabilities": "secure_boot:true"}})
    node.make_active()
