"""Which service a command talks to."""

import os
import subprocess

import bcrypt
import pytest
import yaml

from tests.service import BIN, Service, free_port


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cloud")
    (directory / "users").write_text(f"admin:{bcrypt.hashpw(b'hunter2', bcrypt.gensalt(4)).decode()}\n")
    options = {"auth_strategy": "http_basic", "http_basic_auth_user_file": directory / "users"}
    with Service(directory, DEFAULT=options) as service:
        yield {"auth_type": "http_basic", "auth": {"endpoint": service.url, "username": "admin", "password": "hunter2"}}


def write(directory, clouds):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "clouds.yaml").write_text(yaml.safe_dump({"clouds": clouds}))


def count_nodes(home, *arguments, **variables):
    env = {"HOME": str(home), "PATH": os.defpath, **variables}
    command = [BIN / "ironic-lite", "nodes", "--count", "--json", *arguments]
    done = subprocess.run(command, cwd=home, env=env, capture_output=True, text=True)
    assert "hunter2" not in done.stderr
    return done.returncode, done.stdout


def test_the_cloud_that_init_writes_needs_no_flag_and_gives_way_to_one(cloud, tmp_path):
    write(tmp_path, {"ironic-lite": cloud})
    assert count_nodes(tmp_path) == (0, "0\n")
    # The login is not sent to an --endpoint, even if that is the same service.
    assert count_nodes(tmp_path, "--endpoint", cloud["auth"]["endpoint"]) == (1, "")
    assert count_nodes(tmp_path, OS_AUTH_TYPE="none", OS_ENDPOINT=f"http://127.0.0.1:{free_port()}") == (1, "")


def test_a_file_about_other_clouds_does_not_hide_it(cloud, tmp_path):
    write(tmp_path, {"other": {"auth_type": "none"}})
    write(tmp_path / ".config/openstack", {"ironic-lite": cloud})
    assert count_nodes(tmp_path) == (0, "0\n")


def test_a_broken_file_is_not_quoted(tmp_path):
    (tmp_path / "clouds.yaml").write_text("clouds: {password: hunter2: [")
    assert count_nodes(tmp_path) == (1, "")
