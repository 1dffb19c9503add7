"""`ironic-lite doctor`, on installations with one kind of fault each."""

import os
import re
import socket
from pathlib import Path

import pytest

from tests.peers import PostgreSQL, RabbitMQ
from tests.programs import require
from tests.service import BIN, Service, free_port

DOCTOR = ("ironic-lite", "doctor")


def faults(directory, command=DOCTOR, **options):
    """Each fault with its advice, and all that was printed."""
    doctor = Service(directory, command, **options)
    (directory / "log").unlink(missing_ok=True)
    status = doctor.run_to_end()
    found = [" ".join(text.split()) for text in re.findall(r"^FAULT +(.*(?:\n {9}.*)?)", doctor.log, re.MULTILINE)]
    assert status == bool(found), doctor.log
    assert "Traceback" not in doctor.log
    return found, doctor.log


def test_a_new_installation_is_sound_and_stays_untouched(tmp_path):
    found, printed = faults(tmp_path)
    assert not found
    assert "will be created" in printed
    assert not (tmp_path / "state").exists()


def test_a_running_service_is_not_mistaken_for_a_rival(site):
    options = site.service.options
    found, printed = faults(site.service.directory / "doctor", **options)
    assert not found
    assert printed.count("ironic-lite answers on") == 2
    assert printed.count(" is there.") == 2
    assert "Conductors that run: test." in printed


def test_every_strange_option_and_wrong_value_is_named(tmp_path):
    found, printed = faults(
        tmp_path,
        DEFAULT={"deploy_kernel": "file:///k", "log_dir": tmp_path, "colour": "red"},
        conductor={"automated_claen": False, "heartbeat_timeout": "soon"},
        agent={"require_tls": "perhaps"},
        dchp={"router": "192.0.2.1"},
        default={"debug": True},
        glance={"auth_type": "password", "username": "me", "pasword": "hunter2", "region_name": "one"},
        keystone_authtoken={"www_authenticate_uri": "http://127.0.0.1:1/"},
        oslo_messaging_rabbit={"amqp_durable_queues": True},
        oslo_policy={"policy_file": "policy.yaml"},
    )
    expected = [
        "has no option deploy_kernel. Move it to [conductor].",
        "has no option colour. Remove it",
        "has no option automated_claen. Write automated_clean.",
        "[conductor] heartbeat_timeout has a wrong value: could not convert",
        "[agent] require_tls has a wrong value",
        "the section [dchp]. Write [dhcp].",
        "the section [default]. Write [DEFAULT].",
        "has no option pasword. Write password.",
    ]
    assert [words for words in expected if not any(words in fault for fault in found)] == []
    assert len(found) == len(expected), found
    assert "hunter2" not in printed


def test_no_option_of_the_sample_is_unknown(tmp_path):
    sample = (Path(__file__).parents[2] / "etc/ironic-lite.conf.sample").read_text()
    # Comments have a space after their mark.
    options = re.sub(r"^#(?=\w+ =)", "", sample, flags=re.MULTILINE).replace(
        "auth_type = <None>", "auth_type = password"
    )
    (tmp_path / "sample.conf").write_text(re.sub(r"^(?!auth_type)(\w+) =.*", r"\1 =", options, flags=re.MULTILINE))
    check = "import sys; from ironic_lite.runtime import unknown_options as s; s.CONF(sys.argv[1:3]); print(*s.find())"
    reader = Service(tmp_path, ("python", "-c", check, "--config-file", tmp_path / "sample.conf"))
    assert (reader.run_to_end(), reader.log) == (0, "\n")


def test_what_would_stop_the_service_from_starting(tmp_path):
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as rival:
        found, _ = faults(
            tmp_path,
            DEFAULT={"state_path": tmp_path / "file/state", "enabled_hardware_types": "ipmy", "my_ip": "192.0.2.1"},
            api={"port": rival.getsockname()[1]},
            conductor={"deploy_kernel": f"file://{tmp_path}/absent"},
        )
    expected = [
        ("configuration", "ipmy"),
        ("database", "can write to"),
        ("ports", "Stop the program"),
        ("ports", "Use an address"),
        ("boot files", "only as a pair"),
        ("boot files", "correct [conductor] deploy_kernel"),
        ("disk", "change state_path"),
    ]
    for fault, (subject, words) in zip(found, expected, strict=True):
        assert fault.startswith(subject)
        assert words in fault


def test_a_damaged_database_and_a_small_disk(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/ironic-lite.db").write_text("not a database " * 100)
    (fault,), printed = faults(tmp_path, image_cache={"max_size_mib": 2**40})
    assert "restore a backup" in fault
    assert "Lower [image_cache] max_size_mib" in printed


def test_a_database_server_and_a_broker(tmp_path):
    def cluster(database_url, broker_url):
        return {"DEFAULT": {"transport_url": broker_url}, "database": {"connection": database_url}}

    with PostgreSQL() as database, RabbitMQ() as broker:
        found, printed = faults(tmp_path, **cluster(database.url, broker.url))
        assert not found
        assert "takes messages" in printed
        assert "ironic-lite-dbsync upgrade" in printed

        absent = f"postgresql+psycopg://me:hunter2@127.0.0.1:{free_port()}/ironic"
        found, printed = faults(tmp_path, **cluster(absent, broker.url.replace(":guest@", ":hunter2@")))
    assert [fault.split()[0] for fault in found] == ["database", "broker"]
    assert "ACCESS_REFUSED" in found[1]
    assert "hunter2" not in printed


def test_dnsmasq(tmp_path):
    require("dnsmasq", "unshare", "ip")
    if os.geteuid() != 0:
        pytest.skip("needs root")

    def in_namespace(first="pass"):
        start = f"import os, socket, sys; os.system('ip link set lo up'); {first}; os.execv(sys.argv[1], sys.argv[1:])"
        return ("/usr/bin/unshare", "--net", BIN / "python", "-c", start, BIN / DOCTOR[0], DOCTOR[1])

    dhcp = {"dhcp_provider": "dnsmasq", "dhcp_range": "127.0.0.50,127.0.0.60", "ipxe_paths": tmp_path}
    (fault,), _ = faults(tmp_path, in_namespace(), dhcp=dhcp)
    assert "Install iPXE" in fault

    (tmp_path / "undionly.kpxe").touch()
    tftp = "s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('127.0.0.1', 69)); s.set_inheritable(True)"
    (fault,), printed = faults(tmp_path, in_namespace(tftp), dhcp=dhcp)
    assert "UDP port 69" in fault
    assert "iPXE for UEFI is missing" in printed

    (tmp_path / "snponly.efi").touch()
    found, printed = faults(tmp_path, in_namespace(), dhcp=dhcp)
    assert not found
    assert "hands out 127.0.0.50 to 127.0.0.60" in printed
