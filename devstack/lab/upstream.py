"""Upstream Ironic in place of ironic-lite, with the servers that it leaves to its operator."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from testbed import ADDRESS, API_PORT, API_URL, KERNEL_ARGUMENTS, Testbed

PROGRAMS = Path(__file__).resolve().parents[2] / ".venv-ironic" / "bin"
BOOT_PORT = 8081
BOOT_URL = f"http://{ADDRESS}:{BOOT_PORT}"
# Without this, each ipmitool call spends 10 s on asking ipmi_sim for its ciphers.
DRIVER_INFO = {"ipmi_cipher_suite": 3}
CONFIGURATION = """\
[DEFAULT]
my_ip = {address}
auth_strategy = noauth
rpc_transport = none
enabled_network_interfaces = noop
enabled_inspect_interfaces = agent,no-inspect
state_path = {state}
tempdir = {state}

[json_rpc]
host_ip = 127.0.0.1

[database]
connection = sqlite:///{state}/ironic.db

[oslo_concurrency]
lock_path = {state}

[service_catalog]
endpoint_override = http://{address}:{api_port}

[dhcp]
dhcp_provider = none

[conductor]
deploy_kernel = file://{artifacts.kernel}
deploy_ramdisk = file://{artifacts.ramdisk}
file_url_allowed_paths = {artifacts.kernel.parent},{artifacts.ramdisk.parent}

[agent]
certificates_path = {state}/certificates
deploy_logs_local_path = {state}/deploy-logs

[pxe]
tftp_root = {state}/tftp
tftp_master_path = {state}/tftp-master
images_path = {state}/images
instance_master_path = {state}/master
kernel_append_params = {kernel_arguments}

[deploy]
http_root = {state}/http
http_url = {boot_url}
erase_devices_priority = 0
"""
DNSMASQ = (
    *("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--interface=lab", "--bind-interfaces"),
    *("--no-ping", "--leasefile-ro", "--dhcp-range=10.77.0.100,10.77.0.150", "--dhcp-option=option:router"),
    *("--enable-tftp", "--dhcp-userclass=set:ipxe,iPXE", "--dhcp-boot=tag:!ipxe,snponly.efi"),
    f"--dhcp-boot=tag:ipxe,{BOOT_URL}/boot.ipxe",
)


def start(testbed: Testbed, gap: int | None) -> None:
    for guest in testbed.guests:
        guest.extra_driver_info |= DRIVER_INFO
    state, configuration = testbed.directory / "state", testbed.directory / "ironic.conf"
    for root in ("tftp", "http"):
        (state / root).mkdir(parents=True)
    shutil.copy("/usr/lib/ipxe/snponly.efi", state / "tftp")
    testbed.spawn(testbed.directory / "dnsmasq.log", [*DNSMASQ, f"--tftp-root={state}/tftp"])
    server = ["http.server", "-b", ADDRESS, "-d", str(state / "http"), str(BOOT_PORT)]
    testbed.spawn(testbed.directory / "boot-files.log", [sys.executable, "-m", *server])

    settings = CONFIGURATION.format(
        state=state,
        address=ADDRESS,
        api_port=API_PORT,
        boot_url=BOOT_URL,
        artifacts=testbed.artifacts,
        kernel_arguments=KERNEL_ARGUMENTS,
    )
    configuration.write_text(settings + (f"\n[ipmi]\nmin_command_interval = {gap}\n" if gap else ""))
    subprocess.run([PROGRAMS / "ironic-dbsync", "--config-file", configuration, "create_schema"], check=True)
    testbed.spawn(testbed.directory / "service.log", [PROGRAMS / "ironic", "--config-file", configuration])
    testbed.wait_for("upstream's conductor", _lists_drivers, 120)


def _lists_drivers() -> bool:
    try:
        with urlopen(f"{API_URL}/v1/drivers", timeout=60) as reply:
            return bool(json.load(reply)["drivers"])
    except OSError:
        return False
