"""Lookup, heartbeat and boot scripts, as an agent or an impostor on the provisioning network meets them."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.programs import require
from tests.service import Api, eventually


@pytest.fixture
def agents(site):
    return Api(site.service.provisioning_url, "1.68")


@pytest.fixture
def booted(site):
    """A node that waits for an agent which the test plays."""
    server, node = site.enrol(calls_home=False, fields={"properties": {"root_device": {"size": 8}, "note": "x"}})
    node.go("manage", "manageable")
    node.go("provide", "clean wait")
    return server, node


def heartbeat(token, **changes):
    return {"callback_url": "https://127.0.0.1:9", "agent_token": token, "agent_version": "13.0.0"} | changes


def test_lookup_is_refused_unless_an_agent_is_expected(site, agents):
    server, node = site.enrol()
    agents.refused(404, "GET", f"/lookup?addresses={server.mac}")
    agents.refused(404, "GET", f"/lookup?node_uuid={node.uuid}")
    agents.refused(400, "GET", "/lookup")


def test_the_token_is_issued_once_and_shown_nowhere(site, agents, booted):
    server, node = booted
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: agents.get("/lookup", addresses=f"nonsense,{server.mac.upper()}"), range(6)))
    (token,) = {reply["config"]["agent_token"] for reply in replies} - {"******"}
    assert sum(token in str(reply) for reply in replies) == 1
    assert replies[0]["node"]["properties"] == {"root_device": {"size": 8}}
    assert replies[0]["node"].keys() == {"uuid", "properties", "instance_info", "driver_internal_info", "links"}
    agents.post(f"/heartbeat/{node.uuid}", heartbeat(token))
    assert node["driver_internal_info"]["agent_version"] == "13.0.0"
    assert token not in str(node.show()) + str(node.history()) + site.service.log


def test_an_agent_whose_token_went_astray_is_booted_again(site, agents):
    (server, node), astray = site.enrol(), []
    server.after_post.append(lambda: astray or astray.append(agents.get("/lookup", addresses=server.mac)))
    node.go("manage", "manageable")
    node.go("provide", "available")
    assert (server.events.count("agent locked down"), server.events.count("boot agent")) == (1, 2)
    assert any("without a token" in line for line in node.history())


def test_a_heartbeat_needs_the_token_and_keeps_its_callback(agents, booted):
    server, node = booted
    path = f"/heartbeat/{node.uuid}"
    assert "token" in agents.refused(400, "POST", path, heartbeat("x" * 43))
    token = agents.get("/lookup", addresses=server.mac)["config"]["agent_token"]
    assert "token" in agents.refused(400, "POST", path, heartbeat(None))
    assert "token" in agents.refused(400, "POST", path, heartbeat("é" * 43))
    assert "https" in agents.refused(400, "POST", path, heartbeat(token, callback_url="http://127.0.0.1:9"))
    assert "PEM" in agents.refused(400, "POST", path, heartbeat(token, agent_verify_ca="junk"))
    agents.post(path, heartbeat(token))
    assert "cannot change" in agents.refused(400, "POST", path, heartbeat(token, callback_url="https://127.0.0.1:10"))

    node.go("abort", "clean failed")
    assert "token" in agents.refused(400, "POST", path, heartbeat(token))


def test_an_agent_with_another_certificate_is_not_trusted(site, agents, booted, tmp_path):
    require("openssl")
    other_server, other = site.enrol()
    other_server.gate("erase_devices")
    other.go("manage", "manageable")
    other.send("provide")
    eventually(lambda: "step clean erase_devices" in other_server.events)
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=agent -addext subjectAltName=IP:127.0.0.1 -keyout"
    certificate = subprocess.run(
        [*command.split(), tmp_path / "key"], capture_output=True, text=True, check=True
    ).stdout

    server, node = booted
    token = agents.get("/lookup", addresses=server.mac)["config"]["agent_token"]
    agents.post(
        f"/heartbeat/{node.uuid}", heartbeat(token, callback_url=other_server.agent.url, agent_verify_ca=certificate)
    )
    assert "certificate" in node.reaches("clean failed")["last_error"]
    other.go("abort", "clean failed")


def test_a_heartbeat_is_taken_while_the_node_is_locked(site):
    server, node = site.enrol()
    node.go("manage", "manageable")
    gate = server.gate("get_clean_steps")
    node.send("provide")
    before = node.until(lambda found: found["reservation"] and "command clean.get_clean_steps" in server.events)
    server.agent.heartbeat()
    node.until(lambda found: found["driver_internal_info"] != before["driver_internal_info"])
    gate.set()
    assert node.reaches("available")["last_error"] is None


def test_an_inventory_is_taken_only_during_inspection(site, agents):
    server, _ = site.enrol()
    report = {"inventory": {"interfaces": [{"mac_address": server.mac}]}}
    agents.at("1.1").refused(404, "POST", "/continue_inspection", report)
    assert "cpu.count" in agents.at("1.1").refused(
        400, "POST", "/continue_inspection", {"inventory": {"interfaces": [], "cpu": {"count": "1; DROP TABLE nodes"}}}
    )


@pytest.mark.parametrize(
    "parameters", ["quiet\nchain http://127.0.0.1:9/x", "a || shell", "${password}", 'x="open', "a\\"]
)
def test_kernel_parameters_cannot_add_to_the_boot_script(site, parameters):
    server, node = site.enrol()
    node.patch(driver_info=server.driver_info | {"kernel_append_params": parameters})
    node.go("manage", "manageable")
    assert "kernel_append_params" in node.refuses(400, "provide")


def test_the_boot_script_has_the_operators_parameters_and_not_the_tenants(site, agents, booted):
    server, node = booted
    node.go("abort", "clean failed")
    node.patch(
        driver_info=server.driver_info | {"kernel_append_params": '%default% sshkey="ssh-ed25519 AAAA+/="'},
        instance_info={"kernel_append_params": "init=/bin/sh"},
    )
    url = f"{site.service.provisioning_url}/boot/{server.mac.replace(':', '-')}.ipxe"
    assert "kernel" not in agents.request("GET", url).text
    node.go("manage", "manageable")
    node.go("provide", "clean wait")
    script = agents.request("GET", url).text
    assert f'nofb vga=normal sshkey="ssh-ed25519 AAAA+/=" ipa-api-url={site.service.provisioning_url} ' in script
    assert "init=" not in script
