"""Renders Bifrost's and Kolla's own templates, each with its own Ansible and its own defaults."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.namespace import UNSHARE
from tests.programs import require
from tests.service import free_port

_TOP = Path(__file__).parents[2]
# Kolla takes no loopback address, so this one stands in for it.
_ADDRESS = "192.0.2.10"


def relocated(text, directory):
    """The same settings, with the deployer's directories below `directory` and its address on loopback."""
    moved = re.sub(r"(?<== )/(?=(etc|var|run|shared|certs|conf)/)", f"{directory}/", text)
    return moved.replace(_ADDRESS, "127.0.0.1")


def _play(name, directory, inventory, play, variables, env):
    """Only the tasks of `play` run: an installer's own would change this machine."""
    program = _TOP / f".venv-{name}/bin/ansible-playbook"
    if not program.exists():
        pytest.skip(f"needs {name} in .venv-{name}: make peers")
    require("unshare")
    (directory / "play.yaml").write_text(json.dumps([play | {"gather_facts": False, "connection": "local"}]))
    (directory / "inventory").write_text(inventory)
    variables = variables | {"ansible_python_interpreter": str(program.with_name("python"))}
    done = subprocess.run(
        [*UNSHARE, program, "-i", directory / "inventory", "-e", json.dumps(variables), directory / "play.yaml"],
        env={"PATH": "/usr/bin:/bin", "HOME": str(directory), "LC_ALL": "C.UTF-8"}
        | {"ANSIBLE_REMOTE_TMP": str(directory / "tmp"), **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def _render(name, directory, inventory, play, template, variables, variants, env):
    """A file for each variant, which is a set of further variables."""
    files = {variant: directory / f"{variant}.conf" for variant in variants}
    tasks = [
        {"template": {"src": str(template), "dest": str(files[variant])}, "vars": more}
        for variant, more in variants.items()
    ]
    _play(name, directory, inventory, play | {"tasks": tasks}, variables, env)
    for path in files.values():
        path.write_text(relocated(path.read_text(), directory))
    return files


def bifrost(directory, database_url, variants):
    role = _TOP / ".venv-bifrost/source/playbooks/roles/bifrost-ironic-install"
    database = sa.make_url(database_url)
    login = {"username": database.username, "password": "", "name": database.database}
    variables = {
        "internal_ip": _ADDRESS,
        "file_url_port": free_port(),
        "admin_password": "secret",
        # The installer's own tasks would find these on the host.
        "efi_distro": "debian",
        "isolinux_bin_path": "/usr/lib/ISOLINUX/isolinux.bin",
        "dnsmasq_leases_file": "/var/lib/misc/dnsmasq.leases",
        "ironic": {"database": login | {"host": f"{database.host}:{database.port}"}},
    }
    _use_as_defaults(directory, [role / "defaults/main.yml"])
    template = role / "templates/ironic.conf.j2"
    return _render("bifrost", directory, "localhost\n", {"hosts": "all"}, template, variables, variants, {})


def kolla(directory, database_url, broker_port, variants):
    ansible = _TOP / ".venv-kolla/share/kolla-ansible/ansible"
    database = sa.make_url(database_url)
    _use_as_defaults(directory, [*ansible.glob("group_vars/all/*.yml"), ansible / "roles/ironic/defaults/main.yml"])
    variables = {
        "kolla_internal_vip_address": _ADDRESS,
        "kolla_same_external_internal_vip": True,
        "enable_ironic": True,
        "database_port": database.port,
        "ironic_database_name": database.database,
        "ironic_database_user": database.username,
        "ironic_database_password": "",
        "ironic_keystone_password": "secret",
        "memcache_secret_key": "secret",
        "rabbitmq_port": broker_port,
        "rabbitmq_user": "guest",
        "rabbitmq_password": "guest",
        # Nothing listens on these.
        **{name: free_port() for name in ("keystone_internal_port", "memcached_port", "ironic_http_port")},
    }
    network = {"set_fact": {"eth0": {"ipv4": {"address": _ADDRESS}}, "cacheable": True}}
    return _render(
        "kolla",
        directory,
        "[memcached]\nlocalhost\n[rabbitmq]\nlocalhost\n",
        {"hosts": "all", "pre_tasks": [network]},
        ansible / "roles/ironic/templates/ironic.conf.j2",
        variables,
        variants,
        {"ANSIBLE_FILTER_PLUGINS": str(ansible / "filter_plugins")},
    )


def _use_as_defaults(directory, files):
    """As files of the inventory, they give way to each variant."""
    (defaults := directory / "group_vars/all").mkdir(parents=True)
    for number, path in enumerate(files):
        (defaults / f"{number:03}.yml").symlink_to(path)
