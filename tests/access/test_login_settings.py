"""A login that is half configured is completed or refused. It never means that nobody is asked."""

import os

import pytest

from tests.service import Service, free_port


def keystone_login(**changes):
    """Nothing listens there: a caller without a token is refused before Keystone is asked."""
    url = f"http://127.0.0.1:{free_port()}/v3"
    return {"auth_url": url, "www_authenticate_uri": url, "username": "ironic", "password": "pw"} | changes


@pytest.mark.parametrize("name", ["auth_type", "auth_plugin"])
def test_keystones_section_without_auth_strategy_means_keystone(tmp_path, name):
    options = {"keystone_authtoken": keystone_login(**{name: "password"}), "oslo_policy": {"policy_file": "absent"}}
    with Service(tmp_path, **options) as service:
        response = service.api.request("GET", "/nodes")
    assert (response.status_code, response.headers["WWW-Authenticate"][:8]) == (401, "Keystone")
    assert "the default rules apply" in service.log


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"keystone_authtoken": {"username": "ironic"}}, "auth_type"),
        ({"env": os.environ | {"OS_KEYSTONE_AUTHTOKEN__USERNAME": "ironic"}}, "auth_type"),
        ({"DEFAULT": {"http_basic_auth_user_file": "/etc/users"}}, "http_basic_auth_user_file"),
        ({"DEFAULT": {"auth_strategy": "noauth", "http_basic_roles_file": "/etc/roles"}}, "http_basic_roles_file"),
        ({"api": {"auth_strategy": "keystone"}}, "[api] auth_strategy"),
        ({"default": {"auth_strategy": "keystone"}}, "[default] auth_strategy"),
        ({"api": {"middleware": "site_login"}}, "middleware"),
        ({"oslo_policy": {"policy_file": "policy.yaml"}}, "policy_file"),
    ],
)
def test_half_a_login_refuses_to_start(tmp_path, options, named):
    service = Service(tmp_path, **options)
    assert service.run_to_end() == 1
    assert named in service.log.splitlines()[-1] and "Traceback" not in service.log


def test_noauth_that_was_chosen_stands_and_the_unused_logins_are_named(tmp_path):
    options = {"DEFAULT": {"auth_strategy": "noauth"}, "keystone_authtoken": keystone_login(), "nova": keystone_login()}
    options["oslo_policy"] = {"policy_file": "policy.yaml"}
    with Service(tmp_path, **options) as service:
        assert service.api.get("/nodes") == {"nodes": []}
    warnings = "".join(line for line in service.log.splitlines() if "WARNING" in line)
    assert "[keystone_authtoken]" in warnings and "[nova]" in warnings and "policy_file" in warnings
