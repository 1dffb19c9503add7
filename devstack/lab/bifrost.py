"""Bifrost's own configuration, dnsmasq, web server and playbooks, around ironic-lite. See doc/lab.md."""

import base64
import json
import os
import secrets
import shutil
import subprocess
import uuid
from pathlib import Path
from typing import Any

import bcrypt
from guests import Guest
from scenario import TIMEOUT, Scenario
from testbed import ADDRESS, API_PORT, KERNEL_ARGUMENTS, PROGRAMS, LabError, Testbed

ENVIRONMENT = Path(__file__).resolve().parents[2] / ".venv-bifrost"
PLAYBOOKS = ENVIRONMENT / "source/playbooks"
PACKAGES = ("genisoimage", "nginx-light")
PHASES = ["enroll", "deploy", "boot"]
# Not 8080, where the lab's own images are.
_FILE_PORT = 8081
_USER, _PASSWORD = "admin", secrets.token_hex(8)
_INSTALLER = PLAYBOOKS / "roles/bifrost-ironic-install"
# Ansible finds interfaces in /sys, which shows those of the network namespace in which it was mounted.
_WITH_OWN_SYSFS = ("unshare", "--mount", "sh", "-c", 'mount -t sysfs sysfs /sys && exec "$@"', "sh")
# What the installer would make with systemd, MariaDB and system users.
_OWN_OPTIONS = """\
[DEFAULT]
state_path = {directory}/state
http_basic_auth_user_file = {directory}/htpasswd

[database]
connection = sqlite:///{directory}/state/ironic.db
"""
_NGINX = """\
daemon off;
user root;
pid {directory}/nginx.pid;
events {{}}
http {{
    access_log /dev/stdout;
    include {directory}/httpboot.conf;
}}
"""


def _variables(directory: Path) -> dict[str, Any]:
    """What an operator would pass to Bifrost: the network, the folders and the guests' console."""
    return {
        "network_interface": "lab",
        "admin_username": _USER,
        "admin_password": _PASSWORD,
        "ansible_python_interpreter": str(ENVIRONMENT / "bin/python"),
        "bifrost_venv_dir": str(ENVIRONMENT),
        "file_url_port": _FILE_PORT,
        "http_boot_folder": f"{directory}/httpboot",
        "tftp_boot_folder": f"{directory}/tftpboot",
        "ironic_tftp_master_path": f"{directory}/master_images",
        "ironic_agent_deploy_logs_local_path": f"{directory}/deploy_logs",
        "dnsmasq_dhcp_hostsdir": f"{directory}/dhcp-hosts",
        "dnsmasq_dhcp_optsdir": f"{directory}/dhcp-options",
        "dnsmasq_leases_file": f"{directory}/leases",
        "isolinux_bin_path": "/usr/lib/ISOLINUX/isolinux.bin",
        "efi_distro": "debian",
        "dhcp_pool_start": "10.77.0.100",
        "dhcp_pool_end": "10.77.0.150",
        "extra_kernel_options": KERNEL_ARGUMENTS,
        "provision_state_retry_interval": 2,
        "available_state_wait_retries": TIMEOUT // 2,
    }


def _play(directory: Path, playbook: Path, inventory: Path, **more: Any) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OS_")} | {
        "PATH": f"{ENVIRONMENT / 'bin'}:{os.environ['PATH']}",
        "HOME": str(directory),
        "LC_ALL": "C.UTF-8",
        "BIFROST_INVENTORY_SOURCE": str(directory / "inventory.json"),
    }
    variables = json.dumps(_variables(directory) | more)
    command = [*_WITH_OWN_SYSFS, ENVIRONMENT / "bin/ansible-playbook", "-i", inventory, "-e", variables, playbook]
    with (directory / f"{playbook.stem}.log").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        if subprocess.run(command, env=environment, timeout=2 * TIMEOUT, **streams).returncode:
            raise LabError(f"the playbook {playbook.name} failed")


def _render_templates(directory: Path) -> None:
    """With the installer's defaults, but none of its tasks, which would change this machine."""
    templates = {
        "ironic.conf.j2": "ironic.conf",
        "dnsmasq.conf.j2": "dnsmasq.conf",
        "nginx_conf.d_bifrost-httpboot.conf.j2": "httpboot.conf",
    }
    tasks = [
        {"template": {"src": str(_INSTALLER / "templates" / source), "dest": str(directory / target)}}
        for source, target in templates.items()
    ]
    playbook = directory / "render.yaml"
    defaults = str(_INSTALLER / "defaults/main.yml")
    playbook.write_text(json.dumps([{"hosts": "target", "vars_files": [defaults], "tasks": tasks}]))
    _play(directory, playbook, PLAYBOOKS / "inventory/target")


def _write_login(directory: Path) -> None:
    (directory / "htpasswd").write_text(f"{_USER}:{bcrypt.hashpw(_PASSWORD.encode(), bcrypt.gensalt(5)).decode()}\n")
    login = {"username": _USER, "password": _PASSWORD, "endpoint": f"http://{ADDRESS}:{API_PORT}"}
    cloud = {"auth_type": "http_basic", "auth": login}
    clouds = directory / ".config/openstack/clouds.yaml"
    clouds.parent.mkdir(parents=True)
    clouds.write_text(json.dumps({"clouds": {"bifrost": cloud}}))


def start(testbed: Testbed) -> None:
    directory, built = testbed.directory, testbed.artifacts
    for name in ("state", "httpboot", "tftpboot", "dhcp-hosts", "dhcp-options"):
        (directory / name).mkdir()
    files = {
        "httpboot/ipa.kernel": built.kernel,
        "httpboot/ipa.initramfs": built.ramdisk,
        "httpboot/esp.img": built.esp,
        "httpboot/deployment_image.qcow2": built.http_root / "user.qcow2",
        "tftpboot/snponly.efi": Path("/usr/lib/ipxe/snponly.efi"),
    }
    for name, source in files.items():
        shutil.copy(source, directory / name)
    _render_templates(directory)
    _write_login(directory)

    (directory / "nginx.conf").write_text(_NGINX.format(directory=directory))
    testbed.spawn(directory / "nginx.log", ["nginx", "-e", "stderr", "-c", directory / "nginx.conf"])
    # The machine's own folder of dnsmasq settings has no place in the lab.
    settings = directory / "dnsmasq.conf"
    settings.write_text(settings.read_text().replace("conf-dir=/etc/dnsmasq.d", ""))
    leases = f"--dhcp-leasefile={directory}/leases"
    testbed.spawn(directory / "dnsmasq.log", ["dnsmasq", "--no-daemon", "--log-dhcp", f"-C{settings}", leases])
    (directory / "own.conf").write_text(_OWN_OPTIONS.format(directory=directory))
    files_to_read = [f"--config-file={directory / name}" for name in ("ironic.conf", "own.conf")]
    testbed.spawn(directory / "service.log", [PROGRAMS / "ironic-lite", "serve", *files_to_read])
    testbed.wait_for_port("the API", ADDRESS, API_PORT)


class BifrostScenario(Scenario):
    def __init__(self, testbed: Testbed, guest: Guest) -> None:
        super().__init__(testbed, guest)
        self.headers["Authorization"] = "Basic " + base64.b64encode(f"{_USER}:{_PASSWORD}".encode()).decode()
        # The config drive must bring this key to the deployed image.
        self._secret = f"ssh-ed25519 {secrets.token_hex(16)}"

    def enroll(self) -> None:
        host = {
            "name": self.name,
            "uuid": str(uuid.uuid4()),
            "driver": self.guest.model.driver,
            "driver_info": self.guest.driver_info(),
            "nics": [{"mac": self.guest.mac}],
            "properties": {"cpu_arch": "x86_64"},
        }
        (self.testbed.directory / "inventory.json").write_text(json.dumps({self.name: host}))
        self._run_playbook("enroll-dynamic.yaml")
        self._reach("available")
        self.see_agent_complete("Clean", "erase_devices_metadata")

    def deploy(self) -> None:
        self.forget_console()
        key = self.testbed.directory / "key.pub"
        key.write_text(self._secret)
        self._run_playbook("deploy-dynamic.yaml", ssh_public_key_path=str(key))
        self._reach("active")

    def _run_playbook(self, name: str, **variables: Any) -> None:
        _play(self.testbed.directory, PLAYBOOKS / name, PLAYBOOKS / "inventory/bifrost_inventory.py", **variables)
