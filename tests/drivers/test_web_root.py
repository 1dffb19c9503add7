"""Booting from a web server and a dnsmasq that someone else runs, set up as Bifrost and Metal3 do it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from tests.drivers.test_dnsmasq import NETWORK
from tests.drivers.test_redfish import enrol
from tests.programs import require
from tests.service import Service, eventually, free_port
from tests.site import Site, holds_image

NO_CLEANING = {"automated_clean": False}
# Like theirs, it keeps BMCs' files off the plain port, and lists directories. Under root, it reads as another user.
NGINX = """
daemon off; pid {home}/pid; error_log stderr; events {{}}
http {{
    access_log off; root {root}; autoindex on;
    client_body_temp_path {home}; proxy_temp_path {home}; fastcgi_temp_path {home};
    uwsgi_temp_path {home}; scgi_temp_path {home};
    server {{ listen 127.0.0.1:{port}; location /redfish/ {{ deny all; }} }}
    server {{ listen 127.0.0.1:{bmc_port}; location / {{ deny all; }} location /redfish/ {{}} }}
}}
"""
TEMPLATE = """#!ipxe
set i:int32 0
goto deploy
:deploy
kernel {% if pxe_options.ipxe_timeout > 0 %}--timeout {{ pxe_options.ipxe_timeout }} {% endif %}\
{{ pxe_options.deployment_aki_path }} part=deploy {{ pxe_options.pxe_append_params|default("", true) }}
initrd {{ pxe_options.deployment_ari_path }}
boot
:boot_ramdisk
kernel {{ pxe_options.aki_path }} part=ramdisk {{ pxe_options.pxe_append_params }}
initrd {{ pxe_options.ari_path }}
boot
:boot_whole_disk
echo the template boots the disk
sanboot --no-describe || exit 0"""
# Asks as UEFI firmware does. It prints the boot file, the next server and the vendor class of the offer.
DHCP_CLIENT = """
import json, socket, sys
mac, is_ipxe = bytes.fromhex(sys.argv[1].replace(":", "")), sys.argv[2] == "ipxe"
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"server")
    udp.bind(("", 68))
    udp.settimeout(5)
    head = bytes([1, 1, 6, 0, 1, 2, 3, 4, 0, 0, 128, 0]) + bytes(16) + mac.ljust(208, b"\\0")
    options = bytes([53, 1, 1, 55, 3, 60, 66, 67]) + (bytes([175, 1, 0]) if is_ipxe else b"")
    udp.sendto(head + bytes([99, 130, 83, 99]) + options + b"\\xff", ("255.255.255.255", 67))
    reply = udp.recv(1500)
found, at = {}, 240
while reply[at] != 255:
    found[reply[at]], at = reply[at + 2 : at + 2 + reply[at + 1]].rstrip(b"\\0"), at + 2 + reply[at + 1]
print(json.dumps([found.get(67, b"").decode(), socket.inet_ntoa(reply[20:24]), found.get(60, b"").decode()]))
"""


@contextmanager
def deployment(directory, **options):
    """No my_ip, and so no provisioning listener."""
    require("nginx")
    port, bmc_port, api_port = free_port(), free_port(), free_port()
    # pytest's own directories are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        for part in ("http", "tftp", "hosts", "options", "nginx"):
            (home / part).mkdir()
            (home / part).chmod(0o755)
        settings = NGINX.format(home=home / "nginx", root=home / "http", port=port, bmc_port=bmc_port)
        (home / "nginx.conf").write_text(settings)
        for loader in ("iPXE", "GRUB"):
            (directory / loader).write_text(f"a stand-in for {loader}")
        defaults = {
            "DEFAULT": {"my_ip": None},
            "api": {"port": api_port},
            "service_catalog": {"endpoint_override": f"http://127.0.0.1:{api_port}"},
            "conductor": {"boot_files_interval": 0.3},
            "deploy": {
                "http_url": f"http://127.0.0.1:{port}/",
                "http_root": home / "http",
                "external_http_url": f"http://127.0.0.1:{bmc_port}/",
            },
            "pxe": {
                "tftp_server": "192.0.2.7",
                "tftp_root": home / "tftp",
                "loader_file_paths": f"snponly.efi:{directory / 'iPXE'},bootx64.efi:{directory / 'GRUB'}",
                "ipxe_fallback_script": "pxelinux.cfg/default",
                "enable_netboot_fallback": True,
            },
            "dhcp": {"dhcp_provider": "dnsmasq"},
            "dnsmasq": {"dhcp_hostsdir": home / "hosts", "dhcp_optsdir": home / "options"},
        }
        merged = {group: defaults.get(group, {}) | options.get(group, {}) for group in defaults | options}
        with subprocess.Popen(["nginx", "-e", "stderr", "-c", home / "nginx.conf"]) as nginx:
            try:
                with Site(directory, **merged) as site:
                    site.home, site.http_url = home, f"http://127.0.0.1:{port}"
                    site.fleet.boot_url = f"{site.http_url}/boot.ipxe"
                    (home / "http/pxelinux.cfg").mkdir()
                    (home / "http/pxelinux.cfg/default").write_text("#!ipxe\necho the fallback script\nexit 1\n")
                    eventually(lambda: (home / "nginx/pid").exists())
                    yield site
                    assert "Traceback" not in site.service.log
            finally:
                nginx.terminate()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with deployment(tmp_path_factory.mktemp("web"), DEFAULT={"my_ipv6": "2001:db8::7"}) as running:
        yield running


def files_of(site, server, node):
    names = (node.uuid, server.mac, server.mac.replace(":", "-"))
    found = (Path(folder, file) for folder, _, files in os.walk(site.home) for file in files)
    return [path for path in found if any(name in str(path) for name in names)]


def boot_from_network(server):
    server.console.clear()
    server.set_boot_device("pxe")
    server.reset() if server.power else server.power_on()


def test_a_server_goes_through_its_life(site):
    server, node = site.enrol(first_nic="52:54:02:00:01:01", fields={"inspect_interface": "agent"})
    node.go("manage", "manageable")
    node.go("inspect", "manageable")
    node.go("provide", "available")
    assert files_of(site, server, node) == []
    node.go("active", "active")
    assert holds_image(server.disk)
    assert list(site.home.glob("http/agent_images/*/image"))

    boot_from_network(server)
    eventually(lambda: server.running == "disk")
    assert "the fallback script" not in server.console

    node.go("deleted", "available")
    assert files_of(site, server, node) == []
    boot_from_network(server)
    eventually(lambda: "the fallback script" in list(server.console))
    server.power_off()


def test_loaders_are_copied_for_tftp(site):
    assert sorted(path.name for path in (site.home / "tftp").iterdir()) == ["bootx64.efi", "snponly.efi"]


def test_a_bmc_reads_its_iso_from_the_web_server_and_nobody_can_list_it(site):
    server, node = enrol(site, media=True)
    gate = server.gate("erase_devices_metadata")
    node.go("manage", "manageable")
    node.send("provide")
    eventually(lambda: server.agent)
    url = server.cdrom
    assert url.startswith(site.service.options["deploy"]["external_http_url"] + "redfish/")
    for above in (2, 3):
        listing = requests.get(url.rsplit("/", above)[0] + "/", timeout=60)
        assert (listing.status_code, listing.text) == (200, "")
    assert url.split("/")[-2] not in json.dumps([site.api.get(f"{node.path}/vmedia"), node.show(), node.history()])
    gate.set()
    node.reaches("available")
    assert requests.get(url, timeout=60).status_code == 404


@pytest.mark.parametrize("bmc", ["ipmi", "redfish"])
@pytest.mark.parametrize(("boot", "loader"), [("http", "bootx64.efi"), ("http-ipxe", "snponly.efi")])
def test_uefi_http_boot(site, bmc, boot, loader):
    fields = NO_CLEANING | {"boot_interface": boot}
    server, node = site.enrol(fields=fields) if bmc == "ipmi" else enrol(site, fields=fields)
    server.dhcp_http_url = f"{site.http_url}/{loader}"
    # Left from another way of booting, it would come before DHCP's.
    server.http_boot_uri = f"{site.http_url}/gone.iso"
    node.make_active()
    assert holds_image(server.disk)
    assert "http boot" in server.events
    assert ("boot device uefihttp" in server.events) == (bmc == "redfish")


@pytest.mark.parametrize(
    ("boot", "fields", "named"),
    [
        ("http-ipxe", {"properties": {"capabilities": "boot_mode:bios"}}, "UEFI"),
        ("http", {"deploy_interface": "ramdisk", "instance_info": {"boot_iso": "http://localhost/a.iso"}}, "ISO"),
    ],
)
def test_what_http_boot_cannot_do_is_refused(site, boot, fields, named):
    _, node = site.enrol(fields=fields | {"boot_interface": boot})
    assert named in site.api.get(f"{node.path}/validate")["boot"]["reason"]


def test_files_follow_an_adoption_a_changed_port_and_a_deletion(site):
    server, node = site.enrol()
    scripts = site.home / "http/pxelinux.cfg"
    node.go("manage", "manageable")
    node.go("adopt", "active")
    eventually((scripts / server.mac.replace(":", "-")).exists)
    port = site.api.get(f"{node.path}/ports")["ports"][0]["uuid"]
    site.api.put(f"{node.path}/maintenance", {})
    site.api.patch(f"/ports/{port}", address="52:54:02:00:01:02")
    eventually(lambda: not (scripts / server.mac.replace(":", "-")).exists())
    assert (scripts / "52-54-02-00-01-02").exists()
    site.api.delete(node.path)
    eventually(lambda: not (scripts / "52-54-02-00-01-02").exists() and not files_of(site, server, node))
    assert (scripts / "default").exists()


def test_a_running_dnsmasq_takes_the_files(site, tmp_path):
    require("dnsmasq", "unshare", "nsenter", "ip")
    if os.geteuid() != 0:
        pytest.skip("needs root")
    far_end, log = tmp_path / "far-end", tmp_path / "log"
    options = (
        "keep-in-foreground conf-file=/dev/null log-facility=- pid-file= port=0 no-ping leasefile-ro "
        f"dhcp-range=192.0.2.50,192.0.2.99 dhcp-match=set:ipxe,175 dhcp-hostsdir={site.home}/hosts "
        f"dhcp-optsdir={site.home}/options"
    )
    command = ["unshare", "--net", "sh", "-ec", NETWORK, "sh", far_end, "dnsmasq"]
    server, node = site.enrol(calls_home=False)

    def offer(client):
        inside = ["nsenter", "--net", "--target", far_end.read_text().strip(), sys.executable, "-c", DHCP_CLIENT]
        return json.loads(subprocess.run([*inside, server.mac, client], capture_output=True).stdout or "[]")

    def boots_by(interface):
        node.go("manage", "manageable")
        node.patch(boot_interface=interface)
        node.go("provide", "clean wait")

    with log.open("w") as output:
        dnsmasq = subprocess.Popen([*command, *(f"--{option}" for option in options.split())], stderr=output)
    try:
        eventually(lambda: "IP range" in log.read_text(), describe=log.read_text)
        assert eventually(lambda: offer("firmware"))[0] == ""
        boots_by("ipxe")
        eventually(lambda: offer("firmware") == ["snponly.efi", "192.0.2.7", ""], describe=log.read_text)
        assert offer("ipxe")[0] == site.fleet.boot_url
        node.go("abort", "clean failed")
        site.api.delete(f"{node.path}/maintenance")
        # dnsmasq still knows the first options, and must prefer these.
        boots_by("http-ipxe")
        by_http = [f"{site.http_url}/snponly.efi", "192.0.2.1", "HTTPClient"]
        eventually(lambda: offer("firmware") == by_http, describe=log.read_text)
        assert offer("ipxe")[0] == site.fleet.boot_url
        # This also covers the lines for DHCPv6.
        assert "option6:59" in (site.home / f"options/ironic-{node.uuid}.conf").read_text()
        assert not any(word in log.read_text() for word in ("bad ", " at line ", "duplicate"))
    finally:
        dnsmasq.terminate()
        dnsmasq.wait()
        os.kill(int(far_end.read_text()), signal.SIGKILL)


def test_a_template_and_files_that_were_lost_or_have_expired(tmp_path):
    (template := tmp_path / "template").write_bytes(b"\xef\xbb\xbf" + TEMPLATE.replace("\n", "\r\n").encode())
    with deployment(tmp_path, pxe={"ipxe_config_template": template, "ipxe_timeout": 30}) as site:
        on_disk, node = site.enrol(fields=NO_CLEANING)
        gate = on_disk.gate("write_image")
        node.make_available().send("active")
        assert eventually(lambda: on_disk.agent).kernel_arguments["part"] == "deploy"
        gate.set()
        node.reaches("active")
        info = {part: site.origin.url(part) for part in ("kernel", "ramdisk")} | {
            "ramdisk_kernel_arguments": "a={{7*7}}"
        }
        in_memory, node = site.enrol(fields=NO_CLEANING | {"deploy_interface": "ramdisk", "instance_info": info})
        node.make_active()

        site.service.kill()
        for directory in ("pxelinux.cfg", "netboot"):
            shutil.rmtree(site.home / "http" / directory)
        (current,) = site.home.glob("http/agent_images/*-*")
        (expired := current.with_name(f"{'0' * 64}-100-{'0' * 32}")).mkdir()
        site.service.start()
        eventually(lambda: len(list(site.home.glob("http/pxelinux.cfg/52-*"))) == 2)
        assert (current.exists(), expired.exists()) == (True, False)
        for server in (on_disk, in_memory):
            boot_from_network(server)
        eventually(lambda: "the template boots the disk" in list(on_disk.console))
        arguments = eventually(lambda: in_memory.agent).kernel_arguments
        assert (arguments["part"], arguments["a"]) == ("ramdisk", "{{7*7}}")

        template.write_text("{% if %}")
        assert "ipxe_config_template" in site.api.get(f"{node.path}/validate")["boot"]["reason"]

        site.service.kill()
        site.service.command += ("--paused",)
        site.service.start()
        assert list(site.home.glob("http/pxelinux.cfg/52-*")) == []


def test_a_configuration_whose_http_root_was_never_used_still_boots(tmp_path):
    unused = {"http_url": "http://127.0.0.1:1", "http_root": tmp_path / "missing"}
    stock = {"ipxe_config_template": "$pybasedir/drivers/modules/ipxe_config.template"}
    with Site(tmp_path, deploy=unused, pxe=stock) as site:
        site.enrol()[1].make_available()
        assert "http_root" in site.service.log


def test_dnsmasq_with_neither_a_range_nor_directories_is_refused(tmp_path):
    service = Service(tmp_path, dhcp={"dhcp_provider": "dnsmasq"}, dnsmasq={"dhcp_hostsdir": tmp_path / "missing"})
    assert service.run_to_end() != 0
    assert "dhcp_hostsdir" in service.log
    assert "dhcp_range" in service.log
