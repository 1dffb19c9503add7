"""The simulator, driven by ipmitool, qemu-img and a minimal control plane."""

import base64
import gzip
import hashlib
import http.server
import io
import json
import os
import pty
import random
import select
import subprocess
import tarfile
import threading
import time
from urllib.parse import urlsplit

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st
from oslo_utils.imageutils import format_inspector

from ironic_lite import errors
from ironic_lite.simulator import Fleet, Step
from ironic_lite.simulator.disk import GIB, MIB, Disk, build_qcow2
from tests import programs

TOKEN = "t" * 43
NODE = {"uuid": "1be26c0b-03f2-4d2e-ae87-c02d7f33c123", "properties": {}, "instance_info": {}}
CONTENT = random.Random(0).randbytes(100_000) + bytes(200_000) + b"text" * 500_000


class ControlPlane(http.server.ThreadingHTTPServer):
    """Serves `files` and the three routes that an agent calls."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.down = False
        self.seen = []
        lookup = {"node": NODE, "config": {"heartbeat_timeout": 300, "agent_token": TOKEN}}
        self.files = {
            "/": b'{"default_version": {"version": "1.115"}}',
            "/v1/lookup": json.dumps(lookup).encode(),
            "/v1/continue_inspection": json.dumps({"uuid": NODE["uuid"]}).encode(),
            f"/v1/heartbeat/{NODE['uuid']}": b"",
        }

    def calls(self, prefix):
        return [call for call in self.seen if call["target"].startswith(prefix)]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.files.get(urlsplit(self.path).path)
        status = 503 if self.server.down else 404 if reply is None else 202 if body else 200
        version = self.headers["X-OpenStack-Ironic-API-Version"]
        self.server.seen.append({"target": self.path, "version": version, "body": body and json.loads(body)})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply or b"")

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def plane():
    with ControlPlane() as plane:
        threading.Thread(target=plane.serve_forever, args=[0.01]).start()
        yield plane
        plane.shutdown()


@pytest.fixture
def fleet(tmp_path, plane):
    with Fleet(tmp_path, api_url=plane.url) as fleet:
        yield fleet
    assert not [event for server in fleet.servers for event in server.events if event.startswith("crash")]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def netboot(server):
    server.set_boot_device("pxe")
    server.power_on()
    return server


def head(path, length):
    with path.open("rb") as file:
        return file.read(length)


class Client:
    """Talks to an agent with only what its last heartbeat said."""

    def __init__(self, server, plane):
        eventually(lambda: server.agent and server.agent.heartbeats)
        heartbeat = plane.calls("/v1/heartbeat")[-1]["body"]
        self.url = heartbeat["callback_url"]
        self.certificate = server.directory / "pinned.pem"
        self.certificate.write_text(heartbeat["agent_verify_ca"])

    def request(self, path, body=None, token=TOKEN, wait=True):
        with requests.Session() as http:
            http.trust_env = False
            query = {"agent_token": token, "wait": wait}
            method = "POST" if body else "GET"
            return http.request(method, self.url + path, params=query, json=body, verify=str(self.certificate))

    def post(self, name, wait=True, **params):
        return self.request("/v1/commands/", {"name": name, "params": params}, wait=wait)

    def step(self, flow, name, args=None, node=NODE, **params):
        step = {"step": name, "args": args}
        return self.post(f"{flow}.execute_{flow}_step", step=step, node=node, ports=[], **params).json()


def ipmitool_arguments(server, suite="3"):
    programs.require("ipmitool")
    address, port, user, password = map(str, server.driver_info.values())
    return ["ipmitool", "-I", "lanplus", "-C", suite, "-H", address, "-p", port, "-U", user, "-P", password]


@pytest.mark.parametrize("suite", ["3", "17"])
def test_ipmitool(fleet, suite):
    server = fleet.add(uefi=False)

    def ipmitool(command):
        return subprocess.check_output(ipmitool_arguments(server, suite) + command.split(), text=True)

    assert "2.0" in ipmitool("mc info")
    assert "is off" in ipmitool("power status")
    ipmitool("chassis bootdev pxe options=efiboot")
    flags = ipmitool("chassis bootparam get 5")
    assert all(text in flags for text in ("Force PXE", "only next boot", "EFI boot"))
    ipmitool("power on")
    eventually(lambda: server.running == "agent")
    assert (server.uefi, server.boot_device) == (True, "disk")
    assert "5400 RPM" in ipmitool("sdr")
    ipmitool("chassis bootdev pxe options=persistent")
    server.events.clear()
    for action in ("cycle", "reset", "diag", "soft"):
        ipmitool(f"power {action}")
    expected = ["power off", "power on", "reset", "diagnostic interrupt", "soft off", "power off"]
    assert [event for event in server.events if event in expected] == expected
    assert (server.boot_device, server.running, server.bmc.open_sessions) == ("pxe", "off", 0)


def test_serial_over_lan(fleet):
    server = fleet.add()
    arguments = [*ipmitool_arguments(server), "sol", "activate"]
    terminal, device = pty.openpty()
    screen = bytearray()

    def shows(text):
        if select.select([terminal], [], [], 0)[0]:
            screen.extend(os.read(terminal, 4096))
        return text in screen

    with subprocess.Popen(arguments, stdin=device, stdout=device, stderr=device) as process:
        try:
            eventually(lambda: server.console_readers)
            server.power_on()
            eventually(lambda: shows(b"power on\r\nno bootable disk"))
            os.write(terminal, b"hello\r")
            eventually(lambda: shows(b"hello"))
            os.write(terminal, b"~.")
            eventually(lambda: not server.console_readers)
        finally:
            process.kill()
            os.close(terminal)
            os.close(device)


def test_a_bmc_listens_only_on_loopback(fleet):
    with pytest.raises(errors.Invalid, match="only on loopback"):
        fleet.add(bmc_address="0.0.0.0")


def test_ipxe_inspection_lookup_and_heartbeat(fleet, plane):
    server = fleet.add(inventory={"hostname": "changed"})
    fleet.boot_url = f"{plane.url}/boot.ipxe"
    plane.files |= {
        "/boot.ipxe": b"#!ipxe\nchain missing || goto mine\nexit 1\n:mine\nchain n/${netX/mac:hexhyp}\n",
        f"/n/{server.mac.replace(':', '-')}": f"""#!ipxe
            imgfree
            echo ${{platform}} # a comment
            kernel ../kernel BOOTIF=${{mac}} ipa-api-url={plane.url} \\
                ipa-inspection-callback-url={plane.url}/v1/continue_inspection || exit 1
            initrd --name ramdisk /ramdisk
            boot""".encode(),
        "/kernel": b"kernel",
        "/ramdisk": b"ramdisk",
    }
    Client(netboot(server), plane)
    assert [(call["target"].split("?")[0], call["version"]) for call in plane.seen[3:]] == [
        ("/kernel", None),
        ("/ramdisk", None),
        ("/v1/continue_inspection", None),
        ("/", None),
        ("/v1/lookup", "1.62"),
        (f"/v1/heartbeat/{NODE['uuid']}", "1.68"),
    ]
    assert "efi" in server.console
    assert server.agent.kernel_arguments["BOOTIF"] == server.mac
    found = plane.calls("/v1/continue")[0]["body"]["inventory"]
    assert (found["bmc_address"], found["hostname"]) == (server.driver_info["ipmi_address"], "changed")
    assert NODE["uuid"] in plane.calls("/v1/lookup")[0]["target"]
    heartbeat = plane.seen[-1]["body"]
    assert (heartbeat["agent_token"], heartbeat["agent_version"]) == (TOKEN, "13.0.0")


@pytest.mark.parametrize("script", ["exit", "sanboot --no-describe --drive 0x80", "kernel missing\nboot"])
def test_ipxe_falls_back_to_the_disk(fleet, plane, script):
    fleet.boot_url = f"{plane.url}/boot.ipxe"
    plane.files["/boot.ipxe"] = f"#!ipxe\n{script}".encode()
    blank, installed = fleet.add(), fleet.add()
    with installed.disk.open("r+b") as file:
        file.write(b"boot sector")
    netboot(blank), netboot(installed)
    eventually(lambda: installed.running == "disk" and len(blank.events) > 2)
    assert blank.running == "firmware"


def test_the_agent_retries_while_the_service_is_down(fleet, plane):
    plane.down = True
    server = netboot(fleet.add())
    eventually(lambda: len(plane.calls("/v1/lookup")) >= 2)
    plane.down = False
    client = Client(server, plane)
    plane.down = True
    client.step("clean", "erase_pstore")
    eventually(lambda: len(plane.calls("/v1/heartbeat")) >= 3)
    assert server.agent.heartbeats == 1
    plane.down = False
    eventually(lambda: server.agent.heartbeats == 2)


def test_an_agent_without_its_token_locks_down(fleet, plane):
    plane.files["/v1/lookup"] = plane.files["/v1/lookup"].replace(TOKEN.encode(), b"******")
    mute, server = netboot(fleet.add(calls_home=False)), netboot(fleet.add())
    eventually(lambda: "agent locked down" in server.events)
    assert (mute.running, len(plane.calls("/v1/lookup")), plane.calls("/v1/heartbeat")) == ("agent", 1, [])


def test_command_api(fleet, plane):
    server = netboot(fleet.add(extra_steps=[Step("flash", priority=50, reboot_requested=True)]))
    client = Client(server, plane)
    assert client.request("/v1/status", token=None).json()["version"] == "13.0.0"
    assert client.request("/v1/commands/", token="wrong").status_code == 401
    assert [client.post(name).status_code for name in ("clean", "clean.nope", "nope.nope")] == [400, 400, 404]
    offered = client.post("clean.get_clean_steps", node=NODE, ports=[]).json()["command_result"]
    steps = [step for manager in offered["clean_steps"].values() for step in manager]
    priorities = {step["step"]: step["priority"] for step in steps if step["priority"]}
    assert priorities == {"erase_devices_metadata": 99, "flash": 50, "erase_devices": 10}

    gate = server.gate("flash")
    running = client.step("clean", "flash", wait=False, clean_version=offered["hardware_manager_version"])
    assert running["command_status"] == "RUNNING"
    assert client.post("standby.sync").status_code == 409
    gate.set()
    assert client.request(f"/v1/commands/{running['id']}").json()["command_status"] == "SUCCEEDED"

    server.options.failing_steps = {"flash"}
    assert client.step("clean", "flash")["command_error"]["type"] == "CleaningError"
    server.options.hardware_manager_version = "2"
    client.step("clean", "flash", clean_version=offered["hardware_manager_version"])
    statuses = [command["command_status"] for command in client.request("/v1/commands/").json()["commands"]]
    assert statuses == ["SUCCEEDED", "SUCCEEDED", "FAILED", "CLEAN_VERSION_MISMATCH"]
    assert server.events.count("step clean flash") == 2

    logs = client.post("log.collect_system_logs").json()["command_result"]["system_logs"]
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(logs))) as tar:
        assert b"simulated failure of flash" in tar.extractfile("journal").read()
    assert client.post("rescue.finalize_rescue", rescue_password="x").json()["command_status"] == "SUCCEEDED"
    with pytest.raises(requests.ConnectionError):
        client.request("/v1/status")


@pytest.mark.parametrize(("version", "status"), [(None, 404), ("9.6.0", 404), ("9.7.1.dev3", 200)])
def test_old_agents_lack_the_service_commands(fleet, plane, version, status):
    client = Client(netboot(fleet.add(agent_version=version)), plane)
    assert plane.seen[-1]["body"].get("agent_version") == version
    assert client.post("service.get_service_steps", node=NODE, ports=[]).status_code == status


def test_power_off_ends_a_running_step(fleet, plane):
    server = netboot(fleet.add())
    client, gate = Client(server, plane), server.gate("erase_devices")
    client.step("clean", "erase_devices", wait=False)
    server.power_off()
    gate.set()
    with pytest.raises(requests.ConnectionError):
        client.request("/v1/status")
    Client(netboot(server), plane).step("clean", "erase_pstore")
    assert "finished clean erase_devices" not in server.events


def publish(plane, image):
    plane.files["/image"] = image
    return {"id": "image", "urls": [f"{plane.url}/image"], "checksum": hashlib.sha256(image).hexdigest()}


def test_deploy_boot_and_erase(fleet, plane, tmp_path):
    build_qcow2(tmp_path / "image", CONTENT)
    image = publish(plane, (tmp_path / "image").read_bytes())
    server = netboot(fleet.add())
    client = Client(server, plane)
    for change, error in [
        ({"checksum": "0" * 64}, "ImageChecksumError"),
        ({"os_hash_algo": "sha512", "os_hash_value": "0" * 128}, "ImageChecksumError"),
        ({"urls": [f"{plane.url}/missing"]}, "ImageDownloadError"),
    ]:
        result = client.step("deploy", "write_image", {"image_info": image | change})
        assert (result["command_error"]["type"], server.bootable) == (error, False)
    configdrive = base64.b64encode(gzip.compress(b"an ISO")).decode()
    client.step("deploy", "write_image", {"image_info": image, "configdrive": configdrive})
    assert (head(server.disk, len(CONTENT)), server.configdrive) == (CONTENT, b"an ISO")
    assert client.post("image.install_bootloader", root_uuid=None).json()["command_status"] == "SUCCEEDED"
    assert client.post("standby.power_off", wait=False).status_code == 200
    eventually(lambda: not server.power)
    server.power_on()
    eventually(lambda: server.running == "disk")

    server.power_off()
    client = Client(netboot(server), plane)
    client.step("clean", "erase_devices_metadata")
    assert head(server.disk, len(CONTENT)) == bytes(MIB) + CONTENT[MIB:]
    client.step("clean", "erase_devices")
    assert not any(head(server.disk, len(CONTENT)))


@pytest.mark.parametrize(
    ("hints", "written"),
    [
        ({"size": "> 8"}, [False, True]),
        ({"size": 8, "rotational": False}, [True, False]),
        ({"name": "s== /dev/sdb"}, [False, True]),
        ({"model": "<in> hdd"}, [False, True]),
        ({"name": "<or> /dev/sdc <or> /dev/sdb"}, [False, True]),
        ({"serial": "other"}, [False, False]),
    ],
)
def test_root_device_hints(fleet, plane, hints, written):
    server = netboot(fleet.add())
    node = NODE | {"properties": {"root_device": hints}}
    result = Client(server, plane).step("deploy", "write_image", {"image_info": publish(plane, b"raw")}, node)
    assert [head(disk.path, 3) == b"raw" for disk in server.disks] == written
    assert result["command_status"] == ("SUCCEEDED" if any(written) else "FAILED")


def written_over_old_data(directory, image, length):
    (directory / "disk").write_bytes(b"\xff" * length)
    disk = Disk(directory / "disk", "/dev/sda", GIB, "serial", rotational=False)
    list(disk.write(image))
    return head(disk.path, length)


def test_qemu_and_oslo_accept_our_qcow2(tmp_path):
    programs.require("qemu-img")
    image, raw = tmp_path / "image", tmp_path / "raw"
    build_qcow2(image, CONTENT)
    inspector = format_inspector.detect_file_format(str(image))
    inspector.safety_check()
    assert str(inspector) == "qcow2"
    subprocess.run(["qemu-img", "check", "-q", image], check=True)
    subprocess.run(["qemu-img", "convert", "-O", "raw", image, raw], check=True)
    assert raw.read_bytes().rstrip(b"\0") == CONTENT


@pytest.mark.parametrize("options", ["", "-c", "-o compat=0.10", "-c -o cluster_size=4096"])
def test_we_read_qemus_qcow2(tmp_path, options):
    programs.require("qemu-img")
    image, raw = tmp_path / "image", tmp_path / "raw"
    raw.write_bytes(CONTENT)
    subprocess.run(["qemu-img", "convert", "-O", "qcow2", *options.split(), raw, image], check=True)
    assert written_over_old_data(tmp_path, image, len(CONTENT)) == CONTENT
    os.truncate(image, image.stat().st_size // 2)
    with pytest.raises(errors.ImageError):
        written_over_old_data(tmp_path, image, 0)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.binary(max_size=3), st.integers(0, 70_000)), max_size=4))
def test_qcow2_round_trip(tmp_path_factory, runs):
    content = b"".join(pattern * count for pattern, count in runs)
    directory = tmp_path_factory.mktemp("qcow2")
    build_qcow2(directory / "image", content)
    assert written_over_old_data(directory, directory / "image", len(content)) == content
