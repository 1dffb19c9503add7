"""The Redfish driver against simulated BMCs: life cycles, and the ways in which BMCs misbehave."""

import datetime
import ipaddress
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ironic_lite.simulator import Quirk
from ironic_lite.simulator.redfish.protocol import SYSTEM, Reply
from tests.service import eventually, free_port
from tests.site import Site, holds_image


def enrol(site, *, media=False, port=True, info=None, fields=None, **options):
    server = site.fleet.add(bmc="redfish", **options)
    info, fields = server.driver_info | (info or {}), {"instance_info": site.image} | (fields or {})
    if media:
        site.origin.add("esp", b"esp" * 1000)
        info["bootloader"], fields["boot_interface"] = site.origin.url("esp"), "redfish-virtual-media"
    node = site.api.create_node(server.driver, driver_info=info, **fields)
    if port:
        site.api.post("/ports", {"node_uuid": node.uuid, "address": server.mac})
    return server, node


def boot_device(node):
    return node.api.get(f"{node.path}/management/boot_device")


def failure(node, status=502):
    return node.api.refused(status, "GET", f"{node.path}/management/boot_device")


@pytest.mark.parametrize("media", [False, True], ids=["ipxe", "virtual media"])
def test_a_server_goes_through_its_whole_life(site, media):
    server, node = enrol(site, media=media, port=False)
    managed = node.go("manage", "manageable")
    assert (managed["power_state"], managed["boot_mode"], managed["secure_boot"]) == ("power off", "uefi", False)
    assert managed["boot_interface"] == ("redfish-virtual-media" if media else "ipxe")

    properties = node.go("inspect", "manageable")["properties"]
    assert properties == {"cpus": 16, "cpu_arch": "x86_64", "memory_mb": 65536, "local_gb": 7, "vendor": "ironic-lite"}
    assert server.events == []

    node.go("provide", "available")
    assert "finished clean erase_devices_metadata" in server.events
    node.go("active", "active")
    assert holds_image(server.disk)
    assert (server.cdrom, "insert cdrom" in server.events) == (None, media)
    eventually(lambda: server.running == "disk")

    node.go("deleted", "available")
    assert not holds_image(server.disk)
    assert (server.power, server.cdrom, server.bmc.logins) == (False, None, 1)


def test_the_iso_carries_the_token_and_no_reply_leads_to_it(site):
    server, node = enrol(site, media=True)
    gate = server.gate("erase_devices_metadata")
    node.go("manage", "manageable")
    node.send("provide")
    eventually(lambda: server.agent and server.agent.heartbeats)
    token, grant = server.agent.kernel_arguments["ipa-agent-token"], server.cdrom.split("/")[-2]
    assert server.agent.kernel_arguments["boot_method"] == "vmedia"
    assert server.agent.config["agent_token"] == "******"
    shown = str([node.show(), node.history(), site.api.get(f"{node.path}/vmedia"), site.service.log])
    assert token not in shown
    assert grant not in shown
    site.api.refused(409, "DELETE", f"{node.path}/vmedia")
    gate.set()
    node.until(lambda found: found["provision_state"] == "available")


def test_the_agent_inspects_from_virtual_media(site):
    server, node = enrol(site, media=True, port=False, fields={"inspect_interface": "agent"})
    node.go("manage", "manageable")
    assert node.go("inspect", "manageable")["properties"]["local_gb"] == 7
    assert "inspection" in server.events
    assert server.cdrom is None


def test_an_instance_runs_from_an_iso_at_every_boot(site):
    files = {part: site.origin.url(part) for part in ("kernel", "ramdisk")}
    fields = {"deploy_interface": "ramdisk", "instance_info": files | {"kernel_append_params": "role=web"}}
    server, node = enrol(site, media=True, fields=fields | {"automated_clean": False})
    node.make_active()
    node.power("rebooting")
    assert eventually(lambda: server.agent).kernel_arguments == {"role": "web"}
    node.go("deleted", "available")
    assert server.cdrom is None


@pytest.mark.parametrize(
    "quirk",
    [Quirk.MEDIA_NEEDS_PROTOCOL, Quirk.MEDIA_REFUSES_FLAGS, Quirk.MEDIA_EJECT_FAILS_IF_EMPTY, Quirk.MEDIA_UNDER_SYSTEM],
)
def test_media_go_in_and_out(site, quirk):
    server, node = enrol(site, quirks={quirk})
    path = f"{node.path}/vmedia"
    for url in (site.origin.url("kernel"), site.origin.url("ramdisk")):
        site.api.post(path, {"device_type": "cdrom", "image_url": url, "image_download_source": "http"})
        assert site.api.get(path) == [{"media_types": ["CD", "DVD"], "inserted": True, "image": url}]
    for _ in range(2):
        site.api.delete(f"{path}?device_types=cdrom")
        assert server.cdrom is None


def test_attached_media_pass_through_the_cache(site):
    server, node = enrol(site)
    site.api.post(f"{node.path}/vmedia", {"device_type": "cdrom", "image_url": site.origin.url("kernel")})
    assert site.api.session.get(eventually(lambda: server.cdrom)).content == b"kernel" * 1000
    assert server.cdrom.startswith(site.service.provisioning_url)
    site.api.post(f"{node.path}/vmedia", {"device_type": "cdrom", "image_url": site.origin.url("none.iso")})
    assert "404" in eventually(lambda: node["last_error"])


@pytest.mark.parametrize(
    ("quirk", "sent"),
    [(Quirk.WEAK_ETAG, ['W/"', '"']), (Quirk.USELESS_ETAG, ['W/"', '"', None]), (Quirk.EMPTY_ETAG, [None])],
)
def test_an_etag_is_sent_as_given_then_strong_then_not_at_all(site, quirk, sent):
    server, node = enrol(site, quirks={quirk})
    site.api.put(f"{node.path}/management/boot_device", {"boot_device": "pxe", "persistent": True})
    assert boot_device(node) == {"boot_device": "pxe", "persistent": True}
    assert [tag and tag[: tag.index('"') + 1] for _, _, tag in server.bmc.changes] == sent


def test_a_busy_bmc_is_asked_again(site):
    server, node = enrol(site, quirks={Quirk.BUSY_AFTER_POWER})
    node.power("power on")
    assert node.power("power off")["last_error"] is None
    assert (server.power, len(server.bmc.changes)) == (False, 3)


def test_management(site):
    server, node = enrol(site)
    api = site.api
    node.power("power on")
    api.put(f"{node.path}/management/inject_nmi", {})
    node.power("soft power off")
    assert [event for event in server.events if event in ("nmi", "soft off")] == ["nmi", "soft off"]
    assert api.get(f"{node.path}/management/sensors")["sensors"]["Temperature"]["0@1"]["reading_celsius"] == 22
    api.put(f"{node.path}/management/indicators/1@system", {"state": "blinking"})
    assert server.bmc.system.light == "Blinking"
    assert api.get(f"{node.path}/management/indicators/1@system") == {"state": "blinking"}
    api.put(f"{node.path}/states/boot_mode", {"target": "bios"})
    assert not server.uefi
    assert "needs UEFI" in api.refused(400, "PUT", f"{node.path}/states/secure_boot", {"target": True})
    api.put(f"{node.path}/states/boot_mode", {"target": "uefi"})
    api.put(f"{node.path}/states/secure_boot", {"target": True})
    assert (server.uefi, server.bmc.system.secure_boot) == (True, True)


def test_inspection_over_ipv6_skips_a_blank_mac_and_failing_resources(site):
    kept = {"root_device": {"name": "/dev/sda"}, "local_gb": 99}
    server, node = enrol(site, port=False, bmc_address="::1", quirks={Quirk.BLANK_MAC}, fields={"properties": kept})
    server.bmc.overrides = {f"{SYSTEM}/Storage": Reply(500), f"{SYSTEM}/Processors/CPU1": Reply(404)}
    node.go("manage", "manageable")
    assert node.go("inspect", "manageable")["properties"] == kept | {"memory_mb": 65536, "vendor": "ironic-lite"}
    assert [port["address"] for port in site.api.get(f"{node.path}/ports")["ports"]] == [server.mac]
    assert len(site.api.get(f"{node.path}/inventory")["plugin_data"]["unread"]) == 2


def test_a_dead_session_is_replaced_even_after_a_failed_login(site):
    server, node = enrol(site, info={"redfish_system_id": ""})
    boot_device(node)
    server.bmc.drop_sessions()
    server.bmc.failing_logins = 1
    assert "refused the login" in failure(node)
    assert boot_device(node)["boot_device"] == "disk"
    assert (server.bmc.logins, server.bmc.open_sessions) == (2, 1)


def test_a_bmc_without_sessions_gets_basic_authentication(site):
    server, node = enrol(site, quirks={Quirk.NO_SESSIONS}, password="pässwörd €")
    assert boot_device(node)["boot_device"] == "disk"
    assert server.bmc.logins == 0


def test_a_wrong_password_and_a_closed_port_are_named(site):
    _, node = enrol(site, info={"redfish_password": "not-the-one"})
    assert "Check redfish_username and redfish_password" in node.go("manage", "enroll")["last_error"]
    assert "not-the-one" not in site.service.log
    _, node = enrol(site, info={"redfish_address": f"http://127.0.0.1:{free_port()}"})
    assert "Connection refused" in failure(node)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("redfish_address", "rack 4 bmc!"),
        ("redfish_address", "http://admin:hunter2@127.0.0.1"),
        ("redfish_address", "ftp://127.0.0.1"),
        ("redfish_system_id", "/redfish/v1/Systems/../AccountService"),
        ("redfish_system_id", "http://127.0.0.1/redfish/v1/Systems/1"),
        ("redfish_verify_ca", "/etc/hostname"),
        ("redfish_auth_type", "digest"),
        ("redfish_tls_minimum_version", "2.0"),
        ("redfish_tls_ciphers", "NO-SUCH-CIPHER"),
    ],
)
def test_validation_names_a_wrong_key(site, key, value):
    node = site.api.create_node("redfish", driver_info={"redfish_address": "127.0.0.1", key: value})
    verdict = site.api.get(f"{node.path}/validate")["power"]
    assert verdict["result"] is False
    assert key in verdict["reason"]


def test_credentials_do_not_follow_a_redirect_or_a_link_to_another_origin(site):
    (server, node), (other, _) = enrol(site), enrol(site)
    other.bmc.overrides[SYSTEM] = Reply(200, {"PowerState": "On"})
    server.bmc.overrides[SYSTEM] = Reply(307, headers={"Location": other.bmc.url + SYSTEM})
    assert "another address" in failure(node)
    server.bmc.overrides[SYSTEM] = Reply(200, {"Links": {"Chassis": [{"@odata.id": other.bmc.url + SYSTEM}]}})
    assert "another address" in site.api.refused(502, "GET", f"{node.path}/management/sensors")


def self_signed(directory):
    """A server's TLS context, whose certificate is in bmc.pem."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=bmc")
    now, day, pem = datetime.datetime.now(datetime.UTC), datetime.timedelta(1), serialization.Encoding.PEM
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).add_extension(address, False)
    directory.mkdir()
    (directory / "bmc.pem").write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem))
    (directory / "key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "bmc.pem", directory / "key")
    return context


@pytest.fixture
def strict_site(tmp_path):
    options = {"redfish": {"connection_cache_size": 2, "read_timeout": 2}}
    with Site(tmp_path, conductor={"file_url_allowed_paths": tmp_path / "cas"}, **options) as running:
        yield running


def test_tls_is_verified_and_sessions_are_bounded_and_closed(strict_site, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"Boot": {"BootSourceOverrideTarget": "Cd"}}')

    context = self_signed(tmp_path / "cas")
    with HTTPServer(("127.0.0.1", 0), Handler) as bmc:
        bmc.socket = context.wrap_socket(bmc.socket, server_side=True)
        threading.Thread(target=bmc.serve_forever, args=(0.05,), daemon=True).start()
        info = {"redfish_address": f"127.0.0.1:{bmc.server_port}", "redfish_system_id": "1"}
        node = strict_site.api.create_node("redfish", driver_info=info)
        assert "untrusted certificate" in failure(node)
        for verify in (str(tmp_path / "cas/bmc.pem"), "False"):
            node.patch(driver_info=info | {"redfish_verify_ca": verify})
            assert boot_device(node)["boot_device"] == "cdrom"
        bmc.shutdown()

    server, node = enrol(strict_site)
    server.bmc.silent = True
    assert "does not answer (timed out)" in failure(node)

    servers, nodes = zip(*(enrol(strict_site) for _ in range(3)), strict=True)
    for node in nodes:
        boot_device(node)
    assert [server.bmc.open_sessions for server in servers] == [0, 1, 1]
    strict_site.service.stop()
    assert [server.bmc.open_sessions for server in servers] == [0, 0, 0]
